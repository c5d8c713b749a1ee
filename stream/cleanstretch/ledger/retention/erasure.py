"""Erasing a tenant's or a conversation's runs on request."""

from msgspec import Struct

from cleanstretch.grading.engine import Update
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.retention import removal
from cleanstretch.ledger.retention.subjects import Subject, SubjectKind
from cleanstretch.ledger.revisions.ledger import grade_stored
from cleanstretch.ledger.revisions.revision import apply_update
from cleanstretch.ledger.storage.store import Store, Table, key_of, time_key
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables import journal, queues
from cleanstretch.ledger.tables.queues import Queue
from cleanstretch.ledger.tables.receipts import of_trace
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec


class Erasure(Struct):
    """The record of a request. It does not hold the value that was erased."""

    kind: SubjectKind
    fingerprint: str
    """A keyed hash of the value, by which a later request for the same one finds this."""
    owner: str
    reason: str
    at: int
    runs: int = 0
    finished: bool = False


_ERASURE = Codec(Erasure)


def holds(transaction: LedgerTransaction, record: TraceRecord, subject: Subject) -> list[str] | None:
    """The subject's runs in a trace, or None if the trace has nothing of the subject's."""
    receipts = of_trace(transaction, record)
    if record.open:
        receipts += grade_stored(transaction, record).receipts()
    if runs := {receipt.run_id: None for receipt in receipts if subject.owns(receipt)}:
        return list(runs)
    if not receipts and any(map(subject.marks, journal.read(transaction.rows, record)[0])):
        return []
    return None


def erase_from(transaction: LedgerTransaction, record: TraceRecord, subject: Subject) -> int:
    """Returns how many runs it erased. The trace's other runs keep their receipts, and are frozen."""
    if record.open:
        # Closed as it stands, so that an erasure cannot keep a run out of the evidence.
        update = Update.final(record.trace_id, record.chunks, grade_stored(transaction, record))
        apply_update(transaction, record, update, backdated=True)
    receipts = of_trace(transaction, record)
    others = {receipt.run_id for receipt in receipts if not subject.owns(receipt)}
    removal.freeze(transaction, record)
    for receipt in receipts:
        if receipt.run_id not in others:
            removal.remove_receipt(transaction, record, receipt)
    removal.strip_findings(transaction, record, removal.ERASED, but_of_runs=others)
    if others:
        if transaction.rows.get(Queue.FRESH.value, journal.arrival_key(record)) is not None:
            queues.move(transaction, record, Queue.FROZEN)
        transaction.save(record)
    else:
        queues.move(transaction, record, None)
        removal.leave_evidence(transaction, record)
    transaction.count(catalog.REMOVED_RECEIPTS, "erasure", amount=len(receipts) - len(others))
    return len(receipts) - len(others)


def note(transaction: LedgerTransaction, erasure: Erasure, runs: int, *, finished: bool = False) -> None:
    """Adds to the record of a request. One that was cut short and is made again carries its record on."""
    stored = transaction.rows.get(Table.META, pending := key_of("erasing", erasure.fingerprint))
    key = stored.decode() if stored else key_of(time_key(erasure.at), erasure.fingerprint)
    so_far = transaction.rows.get(Table.ERASURES, key)
    noted = _ERASURE.decode(so_far or _ERASURE.encode(erasure))
    noted.runs, noted.finished = noted.runs + runs, finished
    transaction.rows.put(Table.ERASURES, key, _ERASURE.encode(noted))
    transaction.rows.put(Table.META, pending, None if finished else key.encode())


def erasures(store: Store) -> list[Erasure]:
    """Oldest first."""
    return [_ERASURE.decode(row) for _, row in scan_all(store, Table.ERASURES)]
