"""Names a run's release as it is stored. Only the ledger, which has seen other runs, can tell a rewritten prompt."""

from msgspec.structs import replace

from cleanstretch.grading.runs.identity import UNVERSIONED
from cleanstretch.ledger.evidence import prompts
from cleanstretch.ledger.evidence.actions import PRODUCTION
from cleanstretch.ledger.evidence.outline import Outline, outline_of
from cleanstretch.ledger.evidence.prompts import Template
from cleanstretch.ledger.tables import receipts, release_names
from cleanstretch.ledger.tables.evidence.releases import runs_by_rubric
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.release_names import KnownPrompts
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.receipt import Receipt

_TEMPLATES_KEPT = 30
_SWITCH_NS = 60 * 10**9
"""Prompts that run side by side would otherwise rewrite their row at every commit."""


def name_release(
    transaction: LedgerTransaction, record: TraceRecord, run: Receipt, old: Receipt | None, prompt: str
) -> None:
    """Adds to `run.release` which prompt it had. `old` is its last revision. An empty prompt was not captured."""
    agent, environment = transaction.who(run.agent, run.environment)
    if old is None and environment == PRODUCTION and run.complete and not run.crashed:
        _follow_upgrade(transaction, agent, run.release, record.arrived_at)
    base, outline = run.release, outline_of(prompt)
    known = release_names.known_prompts(transaction, agent, base)
    if not (outline or known.templates):
        return
    earlier = next((one for one in known.templates if old and _named(base, one.name) == old.release), None)
    if outline:
        template = (
            earlier if earlier and earlier.fits(outline) else prompts.best_fit(known.templates, outline)
        )
        # An incomplete run may show only a sub-agent's prompt.
        template = template or (_learn(transaction, known, run, outline) if run.complete else None)
    else:
        template = earlier
    if template is None:
        # Under the plain name, a crash or an unknown run would be hidden from the prompt that is in use.
        name = "" if old and old.release == base else known.latest.get(environment, ("", 0))[0]
        template = next((one for one in known.templates if one.name == name), None)
    if template is None:
        return
    _note_use(transaction, known, template, run, is_new=old is None)
    release_names.save_prompts(transaction, agent, base, known)
    run.release = _named(base, template.name)


def _named(base: str, name: str) -> str:
    part = f"instructions={name}"
    return base if not name else part if base == UNVERSIONED else f"{base} {part}"


def _learn(transaction: LedgerTransaction, known: KnownPrompts, run: Receipt, outline: Outline) -> Template:
    new = prompts.template_for(outline)
    new.in_production = run.environment == PRODUCTION
    variants = prompts.variants_of(known.templates, new)
    known.templates.append(new)
    if not variants:
        if len(known.templates) > _TEMPLATES_KEPT:
            named = [one for one in known.templates[:-1] if one.name]
            known.templates.remove(min(named, key=lambda one: one.runs is None))
        return new
    kept = min(variants, key=lambda one: (bool(one.name), one.runs is not None))
    # The runs of another well-used template cannot be moved, so it stays a release of its own.
    absorbed = [one for one in variants if one is not kept and one.runs is not None]
    common = prompts.merged([kept, *absorbed])
    kept.fixed, kept.slots, kept.openings = common.fixed, common.slots, common.openings
    for template in absorbed:
        known.templates.remove(template)
        _rename(transaction, known, template, run.release, kept.name)
        _remember(kept, template.runs or [])
    return kept


def _note_use(
    transaction: LedgerTransaction, known: KnownPrompts, template: Template, run: Receipt, *, is_new: bool
) -> None:
    agent, environment = transaction.who(run.agent, run.environment)
    template.in_production |= environment == PRODUCTION
    # Production runs from before prompts were read have the plain name. A prompt on trial must not inherit them.
    if all(one.name for one in known.templates) and (
        template.in_production or not runs_by_rubric(transaction.rows.store, agent, PRODUCTION, [run.release])
    ):
        _rename(transaction, known, template, run.release, "")
    name, since = known.latest.get(environment, (None, 0))
    may_switch = template.runs is not None or abs(transaction.now - since) > _SWITCH_NS
    if is_new and name != template.name and may_switch:
        known.latest[environment] = (template.name, transaction.now)
    _remember(template, [receipts.key_for(run)])


def _remember(template: Template, keys: list[str]) -> None:
    if template.runs is not None:
        runs = list(dict.fromkeys([*template.runs, *keys]))
        template.runs = runs if len(runs) <= prompts.RUNS_REMEMBERED else None


def _rename(
    transaction: LedgerTransaction, known: KnownPrompts, template: Template, base: str, name: str
) -> None:
    for key in template.runs or ():
        receipt = receipts.held_receipt(transaction, key)
        if receipt and receipt.release == _named(base, template.name):
            receipts.revise(transaction, receipt, replace(receipt, release=_named(base, name)), key)
    for environment, (latest, since) in known.latest.items():
        if latest == template.name:
            known.latest[environment] = (name, since)
    template.name = name


def _follow_upgrade(transaction: LedgerTransaction, agent: str, release: str, arrived_at: int) -> None:
    """Format 1 read fewer attributes. If the first run since only has more in its name, it is the same release."""
    upgrade = release_names.upgrade_of(transaction, agent)
    if upgrade and upgrade.renamed is None and arrived_at > upgrade.last_arrival:
        says_more = set(upgrade.release.split()) - {UNVERSIONED} < set(release.split()) - {UNVERSIONED}
        upgrade.renamed = release if says_more else ""
        release_names.save_upgrade(transaction, agent, upgrade)
