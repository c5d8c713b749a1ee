"""Storing and removing one receipt, with everything that follows from it."""

from msgspec.structs import replace

from cleanstretch.grading.runs.turns import edition_of, keys_of_turn
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table, time_key
from cleanstretch.ledger.tables import daily, facts, judgments, labels, run_index
from cleanstretch.ledger.tables.conversations import Conversations
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.run_counts import count_crash
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import RECEIPT
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.finding import path_verdict

_OTHER_ROWS_BYTES = 2500
"""About what a run takes in the indexes, its evidence and its trace's record, and what each finding adds."""


def key_for(receipt: Receipt) -> str:
    """A receipt's key, which sorts by start time.

    A run id begins with its trace's, or is a transcript's, of any length.
    """
    top = (
        receipt.run_id.removeprefix(receipt.trace_id) if receipt.run_id.startswith(receipt.trace_id) else "-"
    )
    return f"{time_key(receipt.start_ns)}{receipt.trace_id}{top}"


def stored_receipt(transaction: LedgerTransaction, key: str) -> Receipt | None:
    stored = transaction.rows.peek(Table.RECEIPTS, key)
    return RECEIPT.decode(stored) if stored else None


def held_receipt(transaction: LedgerTransaction, key: str) -> Receipt | None:
    """For a transaction that has not read the trace's record: its commit fails if the receipt changes first."""
    transaction.rows.prefetch(Table.RECEIPTS, [key])
    return stored_receipt(transaction, key)


def of_trace(transaction: LedgerTransaction, record: TraceRecord) -> list[Receipt]:
    return [receipt for run in record.runs.values() if (receipt := stored_receipt(transaction, run.key))]


def with_history(receipt: Receipt, record: TraceRecord) -> Receipt:
    """A copy that shows what only the ledger knows: reviews, findings that were withdrawn, and who resumed it."""
    if (stored := record.runs.get(receipt.run_id)) and stored.resumed_by:
        receipt = replace(receipt, resumed_by=list(stored.resumed_by))
    if not record.findings:
        return replace(receipt)
    findings = [
        replace(finding, review=raised.finding.review)
        if (raised := record.findings.get(finding.id))
        else finding
        for finding in receipt.findings
    ]
    withdrawn = [
        raised.finding
        for raised in record.findings.values()
        if raised.withdrawn_at and receipt.run_id in (raised.run_id, record.resolve(raised.run_id))
    ]
    return replace(
        receipt, findings=findings, withdrawn=withdrawn, path=path_verdict(findings, receipt.unchecked)
    ).combined()


def insert(transaction: LedgerTransaction, receipt: Receipt, key: str, *, recalls: bool) -> None:
    _put(transaction, key, None, receipt)
    count_crash(transaction, None, receipt)
    daily.count(transaction, receipt, 1)
    facts.replace_fact(transaction, key, None, facts.fact_of(transaction, receipt))
    if keys_of_turn(receipt):
        Conversations(transaction.rows).add(receipt, key, recalls=recalls)


def revise(
    transaction: LedgerTransaction, old: Receipt, new: Receipt, key: str, *, recalls: bool | None = None
) -> None:
    """Replaces a receipt, unless nothing changed. Leave out `recalls` for a change that later turns cannot see."""
    new = replace(new, revision=old.revision)
    if new == old:
        return
    new.revision += 1
    transaction.count(catalog.REVISIONS)
    _put(transaction, key, old, new)
    count_crash(transaction, old, new)
    daily.count(transaction, old, -1)
    daily.count(transaction, new, 1)
    facts.revise_fact(transaction, key, new)
    if recalls is not None and _as_turn(old) != _as_turn(new):
        conversations = Conversations(transaction.rows)
        if keys_of_turn(old) - keys_of_turn(new):
            conversations.remove(old, key)
        if keys_of_turn(new):
            conversations.add(new, key, recalls=recalls)


def remove(transaction: LedgerTransaction, receipt: Receipt, key: str, *, keep_fact: bool) -> None:
    """With its fact kept, the run still happened, so later turns are not graded again without it."""
    _put(transaction, key, receipt, None)
    if keys_of_turn(receipt):
        Conversations(transaction.rows).remove(receipt, key, regrade_later_turns=not keep_fact)
    judgments.drop(transaction, receipt.trace_id, receipt.run_id)
    if keep_fact:
        labels.drop_notes(transaction, receipt.trace_id)
    else:
        daily.count(transaction, receipt, -1)
        facts.replace_fact(transaction, key, facts.stored_fact(transaction, key), None)


def _put(transaction: LedgerTransaction, key: str, old: Receipt | None, new: Receipt | None) -> None:
    """Keeps the index, and the tally by which retention knows the ledger's size."""
    row = RECEIPT.encode(new) if new else None
    grown = _size(new, row) - (_size(old, transaction.rows.peek(Table.RECEIPTS, key)) if old else 0)
    transaction.count(catalog.STORED_BYTES, "runs", amount=grown)
    transaction.rows.put(Table.RECEIPTS, key, row)
    run_index.file(transaction, key, old, new)


def _size(receipt: Receipt | None, row: bytes | None) -> int:
    return len(row) + _OTHER_ROWS_BYTES * (1 + len(receipt.findings)) if receipt and row else 0


def _as_turn(receipt: Receipt) -> tuple[set[str], int] | None:
    return (keys, edition_of(receipt)) if (keys := keys_of_turn(receipt)) else None
