"""Erasing a tenant's or a conversation's runs on request."""

from msgspec import Struct

from cleanstretch.engine import Update
from cleanstretch.ledger import journal, queues
from cleanstretch.ledger.entry import Entry
from cleanstretch.ledger.ledger import grade_stored
from cleanstretch.ledger.queues import Queue
from cleanstretch.ledger.receipts import of_trace
from cleanstretch.ledger.records import TraceRecord
from cleanstretch.ledger.revision import apply_update
from cleanstretch.metrics import catalog
from cleanstretch.retention import removal
from cleanstretch.retention.subjects import Subject, SubjectKind
from cleanstretch.storage.codec import Codec
from cleanstretch.storage.store import Store, Table, key_of, time_key
from cleanstretch.storage.transaction import scan_all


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


def holds(entry: Entry, record: TraceRecord, subject: Subject) -> list[str] | None:
    """The subject's runs in a trace, or None if the trace has nothing of the subject's."""
    receipts = of_trace(entry, record)
    if record.open:
        receipts += grade_stored(entry, record).receipts()
    if runs := {receipt.run_id: None for receipt in receipts if subject.owns(receipt)}:
        return list(runs)
    if not receipts and any(map(subject.marks, journal.read(entry.transaction, record)[0])):
        return []
    return None


def erase_from(entry: Entry, record: TraceRecord, subject: Subject) -> int:
    """Returns how many runs it erased. The trace's other runs keep their receipts, and are frozen."""
    if record.open:
        # Closed as it stands, so that an erasure cannot keep a run out of the evidence.
        update = Update.final(record.trace_id, record.chunks, grade_stored(entry, record))
        apply_update(entry, record, update, backdated=True)
    receipts = of_trace(entry, record)
    others = {receipt.run_id for receipt in receipts if not subject.owns(receipt)}
    removal.freeze(entry, record)
    for receipt in receipts:
        if receipt.run_id not in others:
            removal.remove_receipt(entry, record, receipt)
    removal.strip_findings(entry, record, removal.ERASED, but_of_runs=others)
    if others:
        if entry.transaction.get(Queue.FRESH.value, journal.arrival_key(record)) is not None:
            queues.move(entry, record, Queue.FROZEN)
        entry.save(record)
    else:
        queues.move(entry, record, None)
        removal.leave_evidence(entry, record)
    entry.count(catalog.REMOVED_RECEIPTS, "erasure", amount=len(receipts) - len(others))
    return len(receipts) - len(others)


def note(entry: Entry, erasure: Erasure, runs: int, *, finished: bool = False) -> None:
    """Adds to the record of a request. One that was cut short and is made again carries its record on."""
    stored = entry.transaction.get(Table.META, pending := key_of("erasing", erasure.fingerprint))
    key = stored.decode() if stored else key_of(time_key(erasure.at), erasure.fingerprint)
    so_far = entry.transaction.get(Table.ERASURES, key)
    noted = _ERASURE.decode(so_far or _ERASURE.encode(erasure))
    noted.runs, noted.finished = noted.runs + runs, finished
    entry.transaction.put(Table.ERASURES, key, _ERASURE.encode(noted))
    entry.transaction.put(Table.META, pending, None if finished else key.encode())


def erasures(store: Store) -> list[Erasure]:
    """Oldest first."""
    return [_ERASURE.decode(row) for _, row in scan_all(store, Table.ERASURES)]
