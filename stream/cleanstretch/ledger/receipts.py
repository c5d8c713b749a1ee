"""Storing and removing one receipt, with everything that follows from it."""

from msgspec.structs import replace

from cleanstretch.ledger import facts, judgments, labels, run_index
from cleanstretch.ledger.conversations import Conversations
from cleanstretch.ledger.entry import Entry
from cleanstretch.ledger.records import TraceRecord
from cleanstretch.metrics import catalog
from cleanstretch.receipt import Receipt
from cleanstretch.storage.codec import RECEIPT
from cleanstretch.storage.store import Table, time_key
from cleanstretch_detectors.finding import path_verdict

_OTHER_ROWS_BYTES = 2500
"""About what a run takes in the indexes, its evidence and its trace's record, and what each finding adds."""


def key_for(receipt: Receipt) -> str:
    """Sorts by start time. A run id begins with its trace's, or is a transcript's, of any length."""
    top = (
        receipt.run_id.removeprefix(receipt.trace_id) if receipt.run_id.startswith(receipt.trace_id) else "-"
    )
    return f"{time_key(receipt.start_ns)}{receipt.trace_id}{top}"


def stored_receipt(entry: Entry, key: str) -> Receipt | None:
    stored = entry.transaction.peek(Table.RECEIPTS, key)
    return RECEIPT.decode(stored) if stored else None


def of_trace(entry: Entry, record: TraceRecord) -> list[Receipt]:
    return [receipt for run in record.runs.values() if (receipt := stored_receipt(entry, run.key))]


def with_history(receipt: Receipt, record: TraceRecord) -> Receipt:
    """A copy that shows what only the ledger knows: reviews, and findings that were withdrawn."""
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


def insert(entry: Entry, receipt: Receipt, key: str, *, recalls: bool) -> None:
    _put(entry, key, None, receipt)
    run_index.file(entry.transaction, receipt, key, present=True)
    facts.replace_fact(entry, key, None, facts.fact_of(entry, receipt))
    if receipt.conversation:
        Conversations(entry.transaction).add(receipt, key, recalls=recalls)


def revise(entry: Entry, old: Receipt, new: Receipt, key: str, *, recalls: bool | None = None) -> None:
    """Does nothing if they say the same. Leave out `recalls` for a change that later turns cannot see."""
    new = replace(new, revision=old.revision)
    if new == old:
        return
    new.revision += 1
    entry.count(catalog.REVISIONS)
    _put(entry, key, old, new)
    run_index.file(entry.transaction, old, key, present=False)
    run_index.file(entry.transaction, new, key, present=True)
    facts.revise_fact(entry, key, new)
    if recalls is not None and _as_turn(old) != _as_turn(new):
        conversations = Conversations(entry.transaction)
        if old.conversation:
            conversations.remove(old, key)
        if new.conversation:
            conversations.add(new, key, recalls=recalls)


def remove(entry: Entry, receipt: Receipt, key: str, *, keep_fact: bool) -> None:
    """With its fact kept, the run still happened, so later turns are not graded again without it."""
    _put(entry, key, receipt, None)
    run_index.file(entry.transaction, receipt, key, present=False)
    if receipt.conversation:
        Conversations(entry.transaction).remove(receipt, key, regrade_later_turns=not keep_fact)
    judgments.drop(entry, receipt.trace_id, receipt.run_id)
    if keep_fact:
        labels.drop_notes(entry, receipt.trace_id)
    else:
        facts.replace_fact(entry, key, facts.stored_fact(entry, key), None)


def _put(entry: Entry, key: str, old: Receipt | None, new: Receipt | None) -> None:
    """Keeps the tally by which retention knows the ledger's size."""
    row = RECEIPT.encode(new) if new else None
    grown = _size(new, row) - (_size(old, entry.transaction.peek(Table.RECEIPTS, key)) if old else 0)
    entry.count(catalog.STORED_BYTES, "runs", amount=grown)
    entry.transaction.put(Table.RECEIPTS, key, row)


def _size(receipt: Receipt | None, row: bytes | None) -> int:
    return len(row) + _OTHER_ROWS_BYTES * (1 + len(receipt.findings)) if receipt and row else 0


def _as_turn(receipt: Receipt) -> tuple[object, ...]:
    return (
        receipt.agent,
        receipt.environment,
        receipt.tenant,
        receipt.conversation,
        receipt.steps,
        receipt.proposals,
        receipt.messages,
    )
