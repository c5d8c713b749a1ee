"""Drawing runs at random for people to label. Only a label on a drawn run is evidence, so draws are recorded."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from cleanstretch.ledger.evidence.marks import Fact, Label
from cleanstretch.ledger.revisions.ledger import trace_id_of
from cleanstretch.ledger.tables import facts, labels, receipts
from cleanstretch.ledger.tables.labels import RunLabel
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.receipt import Receipt


def record_draw(transaction: LedgerTransaction, runs: Iterable[Receipt], action: str) -> None:
    """Records that runs were drawn. A draw for `*`, among all of an agent's runs, is fair for each action too."""
    for run in runs:
        key = receipts.key_for(run)
        fact = facts.stored_fact(transaction, key)
        if fact and action not in fact.drawn:
            label = _overall(labels.of_run(transaction.rows.store, run.trace_id, run.run_id))
            facts.replace_fact(
                transaction, key, fact, replace(fact, drawn=[*fact.drawn, action], label=label)
            )


def draw_unchecked(
    transaction: LedgerTransaction, run_ids: list[str], action: str, size: int
) -> list[Receipt]:
    """The first of these runs that nothing has checked, and that can still be read."""
    unchecked = (_if_unchecked(transaction, run_id, action) for run_id in run_ids)
    runs = list(islice(filter(None, unchecked), size))
    record_draw(transaction, runs, action)
    return runs


def _if_unchecked(transaction: LedgerTransaction, run_id: str, action: str) -> Receipt | None:
    record = transaction.trace(trace_id_of(transaction, run_id) or "")
    stored = record.runs.get(run_id) if record else None
    fact = facts.stored_fact(transaction, stored.key) if stored else None
    if stored is None or fact is None or _is_checked(fact, action):
        return None
    return receipts.stored_receipt(transaction, stored.key)


def _is_checked(fact: Fact, action: str) -> bool:
    return any(one.name == action and fact.is_checked(one) for one in fact.marked_actions)


def add_label(transaction: LedgerTransaction, label: RunLabel, run: Receipt) -> RunLabel:
    key = receipts.key_for(run)
    fact = facts.stored_fact(transaction, key)  # First, so that another reviewer's label conflicts over it.
    given = labels.of_run(transaction.rows.store, run.trace_id, run.run_id)
    label = labels.add(transaction, label, run)
    if fact:
        overall = _overall([label, *(one for one in given if one.owner != label.owner)])
        facts.replace_fact(transaction, key, fact, replace(fact, label=overall))
    return label


def _overall(given: list[RunLabel]) -> Label:
    """Where reviewers disagree, the run is bad."""
    said = {one.label for one in given}
    return "bad" if "bad" in said else "good" if "good" in said else "steps" if said else ""
