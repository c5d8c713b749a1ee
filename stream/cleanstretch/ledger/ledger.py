"""What the server, the pages and the commands do with a ledger."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from cleanstretch.assembly.trace import Trace
from cleanstretch.config.policy import Policy
from cleanstretch.engine import Update
from cleanstretch.errors import NotFoundError, RefusedError
from cleanstretch.events import Event
from cleanstretch.grading.memory import Question, Recollection
from cleanstretch.grading.trace import TraceGrading, grade_trace
from cleanstretch.ledger import journal, receipts
from cleanstretch.ledger.conversations import Conversations
from cleanstretch.ledger.entry import Entry
from cleanstretch.ledger.records import OPEN_RUNS, OpenRunRow, TraceRecord
from cleanstretch.ledger.revision import apply_update, transcript_location_key
from cleanstretch.receipt import Receipt
from cleanstretch.storage.store import Store, Table
from cleanstretch.storage.transaction import Transaction, transact

T = TypeVar("T")

_RUN_ID = re.compile(r"([0-9a-f]{32})(-[0-9a-f]{16})?")


class Ledger:
    """Every method blocks, and may raise StorageError. Any number of threads and processes may share a store."""

    def __init__(self, store: Store, policy: Policy, clock: Callable[[], int] = time.time_ns) -> None:
        self.store = store
        self.policy = policy
        """As `Intake` gives it, with its literals redacted."""
        self.clock = clock

    def transact(self, work: Callable[[Entry], T]) -> T:
        """`work` may run more than once, so it must change nothing but the entry."""
        return transact(self.store, lambda transaction: work(Entry(transaction, self.policy, self.clock())))

    def journalled(self, trace_id: str) -> tuple[Trace, int, int]:
        def read(entry: Entry) -> tuple[Trace, int, int]:
            record = entry.trace(trace_id)
            if record is None:
                return Trace(trace_id), 0, 0
            events, size = journal.read(entry.transaction, record)
            return Trace(trace_id, events, record.rungs), record.chunks, size

        return self.transact(read)

    def recall(self, question: Question) -> Recollection:
        return Conversations(Transaction(self.store)).recall(question)

    def run(self, run_id: str) -> Receipt:
        """A retired id leads to its successor. An open run is graded as it stands. Raises NotFoundError."""
        return self.transact(lambda entry: _receipt(entry, run_id))

    def open_runs(self, limit: int) -> list[OpenRunRow]:
        """Newest first, from at most `limit` traces."""
        rows = self.store.scan(Table.OPEN, limit=limit, reverse=True)
        return sorted(
            (run for _, row in rows for run in OPEN_RUNS.decode(row)), key=lambda run: -run.start_ns
        )

    def amend(self, trace_id: str, addenda: list[Event]) -> None:
        """Adds checks or approvals to a trace, which need not have arrived yet. Redact them first."""
        self.transact(lambda entry: amend(entry, trace_id, addenda))

    def revise_stale(self, limit: int) -> int:
        """Grades again turns whose earlier turns have changed. Returns how many were waiting."""
        waiting = [trace_id for trace_id, _ in self.store.scan(Table.STALE, limit=limit)]

        def revise(entry: Entry) -> None:
            for trace_id in waiting:
                entry.transaction.put(Table.STALE, trace_id, None)
                if record := entry.trace(trace_id):
                    regrade(entry, record)

        self.transact(revise)
        return len(waiting)


def trace_id_of(entry: Entry, run_id: str) -> str | None:
    """None for an id that no trace could have, unless a recorded transcript has it."""
    if located := entry.transaction.peek(Table.LOCATIONS, transcript_location_key(run_id)):
        return located.decode()
    parts = _RUN_ID.fullmatch(run_id.lower())
    return parts[1] if parts else None


def grade_stored(entry: Entry, record: TraceRecord) -> TraceGrading:
    events, _ = journal.read(entry.transaction, record)
    return grade_trace(
        Trace(record.trace_id, events, record.rungs), entry.policy, Conversations(entry.transaction)
    )


def regrade(entry: Entry, record: TraceRecord, *, backdated: bool = False) -> None:
    """Revises a closed trace from its journal. An open one is left to its processor, which will notice."""
    if not record.open and not record.frozen:
        update = Update.final(record.trace_id, record.chunks, grade_stored(entry, record))
        apply_update(entry, record, update, backdated=backdated)


def amend(entry: Entry, trace_id: str, addenda: list[Event]) -> None:
    record = journal.record_for(entry, trace_id)
    if record.frozen:
        raise RefusedError("This run's events have passed their retention, so it can no longer be revised.")
    journal.append(entry, record, journal.Chunk.of(trace_id, addenda))
    entry.save(record)
    regrade(entry, record)


def _receipt(entry: Entry, run_id: str) -> Receipt:
    trace_id = trace_id_of(entry, run_id)
    record = entry.trace(trace_id) if trace_id else None
    if record is None:
        raise NotFoundError(f"There is no run {run_id!r}.")
    if _RUN_ID.fullmatch(run_id.lower()) and run_id not in record.runs:
        run_id = run_id.lower()
    if closed := record.resolve(run_id):
        receipt = receipts.stored_receipt(entry, record.runs[closed].key)
        if receipt is None:
            raise NotFoundError(f"The receipt of run {run_id!r} has passed its retention, or was erased.")
        return receipt
    if record.frozen and not record.runs:
        raise NotFoundError(f"The receipt of run {run_id!r} has passed its retention, or was erased.")
    runs = grade_stored(entry, record).runs if record.open else []
    for run in sorted(runs, key=lambda run: run.run_id != run_id):
        if run_id in (run.run_id, record.trace_id):
            receipt = receipts.with_history(run.finish(), record)
            receipt.open, receipt.revision = True, 0
            return receipt
    raise NotFoundError(f"There is no run {run_id!r}.")
