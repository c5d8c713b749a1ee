"""A run's fact: its row with no payload, which outlives its receipt and from which evidence is counted."""

from msgspec.structs import replace

from cleanstretch.ledger.evidence.actions import find_action
from cleanstretch.ledger.evidence.marks import FAILURES, ActionFact, Fact
from cleanstretch.ledger.evidence.tasks import task_of
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables.evidence.projection import SECOND, project
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.codec import Codec
from cleanstretch.model.receipt import Receipt, ReceiptStep

FACT = Codec(Fact)


def fact_of(transaction: LedgerTransaction, receipt: Receipt, earlier: Fact | None = None) -> Fact:
    """`earlier` is the run's fact so far. When it happened, its rungs and its labels stay as they were."""
    closed = earlier.closed_ns if earlier else transaction.now
    fact = Fact(
        receipt.run_id,
        *transaction.who(receipt.agent, receipt.environment),
        receipt.release,
        receipt.rubric_hash,
        receipt.start_ns if 0 < receipt.start_ns <= closed + limits.CLOCK_AHEAD_SECONDS * SECOND else closed,
        closed,
        receipt.outcome,
        _actions(transaction, receipt, earlier),
        unchecked=bool(receipt.unchecked),
        incomplete=not receipt.complete,
        crashed=receipt.crashed,
        sampled=receipt.sampled,
        waiting=any(step.waiting for step in receipt.proposals),
    )
    if earlier:
        fact.drawn, fact.label = earlier.drawn, earlier.label
        fact.before, fact.resumed_by = earlier.before, earlier.resumed_by
    for finding in receipt.findings:
        if finding.severity == "note":
            continue
        (fact.lines if finding.severity == "line" else fact.faults).append(finding.id)
        if not finding.fails_path:
            fact.dismissed.append(finding.id)
        if (
            finding.severity == "line"
            and not find_action(transaction.policy.for_agent(receipt.agent)[1], finding.tool).tool
        ):
            fact.shared_lines.append(finding.id)
    fact.dismissed.sort()
    return fact


def _actions(transaction: LedgerTransaction, receipt: Receipt, earlier: Fact | None) -> list[ActionFact]:
    """The actions that the run called or proposed, and those that a finding or a check is about, such as a false
    claim.
    """
    rules = transaction.policy.for_agent(receipt.agent)[1]
    rungs = {action.name: action.rung for action in earlier.actions} if earlier else {}
    actions: dict[str, ActionFact] = {}

    def action(name: str, tool: str, rung: str) -> ActionFact:
        name = name if tool in rules.tools else transaction.label("action", name, ())
        return actions.setdefault(name, ActionFact(name, rungs.get(name, rung)))

    writes = [step for step in (*receipt.steps, *receipt.proposals) if step.action]
    for step in writes:
        known = action(step.action, step.tool, step.rung)
        known.done |= _done(step, known.rung)
        known.overruled |= step.approval is not None and step.approval.decision != "approved"
    for step in receipt.steps:
        if step.action:
            _count_approval(action(step.action, step.tool, step.rung), step)
    for step in receipt.proposals:
        # An approved one is counted in the run that resumes it.
        if step.action and step.approval and step.approval.decision == "rejected":
            _count_approval(action(step.action, step.tool, step.rung), step)
    for name in {step.action for step in writes if step.approval} & actions.keys():
        actions[name].decided = was_decided(receipt, name)
    named = {finding.tool for finding in receipt.findings if finding.severity != "note"}
    named.update(check.tool for check in receipt.checks)
    for tool in sorted(named - {step.tool for step in writes}):
        if (found := find_action(rules, tool)).tool and rules.find_tool(tool)[0] == tool:
            action(tool, found.tool_name, found.rung(receipt.environment) or "")
    return list(actions.values())


def _count_approval(action: ActionFact, step: ReceiptStep) -> None:
    if step.approval:
        action.asked += 1
    elif action.rung in ("notify", "autonomous") and not step.draft and step.status == "ok":
        action.unasked += 1


def was_decided(receipt: Receipt, action: str) -> bool:
    """A call that was only proposed may still be waiting, so it is passed over until it has a decision."""
    calls = [step for step in receipt.steps if step.action == action]
    calls += [step for step in receipt.proposals if step.action == action and step.approval]
    return bool(calls) and all(step.approval for step in calls)


def _done(step: ReceiptStep, rung: str) -> bool:
    if rung == "suggest":
        return step.draft and (step.stopped or step.status not in ("error", "denied"))
    return step.status == "ok" and not step.draft


def stored_fact(transaction: LedgerTransaction, key: str) -> Fact | None:
    stored = transaction.rows.get(Table.FACTS, key)
    return FACT.decode(stored) if stored else None


def put_fact(transaction: LedgerTransaction, key: str, fact: Fact | None) -> None:
    """Writes only the row. Prefer `replace_fact`, which keeps the evidence in step."""
    transaction.rows.put(Table.FACTS, key, FACT.encode(fact) if fact else None)


def revise_fact(transaction: LedgerTransaction, key: str, receipt: Receipt) -> None:
    old = stored_fact(transaction, key)
    replace_fact(transaction, key, old, fact_of(transaction, receipt, old))


def replace_fact(transaction: LedgerTransaction, key: str, old: Fact | None, new: Fact | None) -> None:
    """The one place that changes a fact, and so the evidence. The later runs of its task follow."""
    changes, seen = [(key, old, new and replace(new, failed_ns=_failed_at(transaction, old, new)))], {key}
    for at, was, now in changes:
        _replace_one(transaction, at, was, now)
        fact = now or was
        for later_key in fact.resumed_by if fact and was != now else ():
            if later_key not in seen and (later := stored_fact(transaction, later_key)):
                seen.add(later_key)
                changes.append((later_key, later, replace(later, before=now and task_of(now))))


def set_resumed(transaction: LedgerTransaction, paused_key: str, key: str, *, linked: bool) -> None:
    """Makes two runs one task, or parts them."""
    paused, later = stored_fact(transaction, paused_key), stored_fact(transaction, key)
    if paused:
        others = [one for one in paused.resumed_by if one != key]
        _replace_one(
            transaction,
            paused_key,
            paused,
            replace(paused, resumed_by=sorted([*others, key]) if linked else others),
        )
    if later:
        replace_fact(
            transaction, key, later, replace(later, before=task_of(paused) if paused and linked else None)
        )


def _replace_one(transaction: LedgerTransaction, key: str, old: Fact | None, new: Fact | None) -> None:
    if old == new:
        return
    put_fact(transaction, key, new)
    for fact, present in ((old, False), (new, True)):
        if fact:
            if not fact.resumed_by:
                project(transaction.rows, key, task_of(fact), present=present)
            verdicts = (fact.agent, fact.environment, fact.path, fact.outcome)
            transaction.count(catalog.RUN_VERDICTS, *verdicts, amount=1 if present else -1)
            for action in fact.actions:
                for metric, calls in (
                    (catalog.APPROVALS_ASKED, action.asked),
                    (catalog.APPROVALS_SAVED, action.unasked),
                ):
                    if calls:
                        labels = (fact.agent, fact.environment, action.name)
                        transaction.count(metric, *labels, amount=calls if present else -calls)


def _failed_at(transaction: LedgerTransaction, old: Fact | None, new: Fact) -> int:
    """When the run's failure became known.

    That moves if the failure gets worse, but not if only a new rubric finds it.
    """
    mark = new.mark(new.whole)
    if mark not in FAILURES:
        return 0
    if old and old.failed_ns and FAILURES.index(old.mark(old.whole)) <= FAILURES.index(mark):
        return old.failed_ns
    if old and old.rubric_hash != new.rubric_hash and mark in ("line", "fault"):
        return min(new.start_ns, transaction.now)
    return transaction.now
