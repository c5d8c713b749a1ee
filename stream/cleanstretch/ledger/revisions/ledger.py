"""What the server, the pages and the commands do with a ledger."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.engine import Update
from cleanstretch.grading.runs.excerpts import grade_excerpt
from cleanstretch.grading.runs.trace import TraceGrading, grade_trace
from cleanstretch.grading.runs.turns import EarlierTurns, TurnQuery, UnsavedTurns
from cleanstretch.ledger.revisions.revision import apply_update, revise_run
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.storage.transaction import Transaction, transact
from cleanstretch.ledger.tables import journal, locations, receipts, stale
from cleanstretch.ledger.tables.conversations import Conversations
from cleanstretch.ledger.tables.records import OpenRunRow, TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import NotFoundError, RefusedError
from cleanstretch.model.events import Event
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.rules.call_budget import CallBudget
from cleanstretch_detectors.rules.unfinished_write import UnfinishedWrite

T = TypeVar("T")

_RUN_ID = re.compile(r"([0-9a-f]{32})(-[0-9a-f]{16})?")
_BY_THE_CLOCK = (CallBudget.name, UnfinishedWrite.name)


class Ledger:
    """A store and its policy.

    Every method blocks, and may raise StorageError. Threads and processes may share a store.
    """

    def __init__(self, store: Store, policy: Policy, clock: Callable[[], int] = time.time_ns) -> None:
        self.store = store
        self.policy = policy
        """The policy as `Intake` gives it, with its literals redacted."""
        self.clock = clock

    def transact(self, work: Callable[[LedgerTransaction], T]) -> T:
        """`work` may run more than once, so it must change nothing but the transaction."""
        return transact(
            self.store, lambda transaction: work(LedgerTransaction(transaction, self.policy, self.clock()))
        )

    def journalled(self, trace_id: str) -> tuple[Trace, int, int]:
        def read(transaction: LedgerTransaction) -> tuple[Trace, int, int]:
            record = transaction.trace(trace_id)
            if record is None:
                return Trace(trace_id), 0, 0
            events, size = journal.read(transaction.rows, record)
            return Trace(trace_id, events, record.rungs), record.chunks, size

        return self.transact(read)

    def recall(self, query: TurnQuery, unsaved: UnsavedTurns | None = None) -> EarlierTurns:
        return Conversations(Transaction(self.store)).recall(query, unsaved)

    def run(self, run_id: str) -> Receipt:
        """A retired id leads to its successor. An open run is graded as it stands. Raises NotFoundError."""
        return self.transact(lambda transaction: _receipt(transaction, run_id))

    def open_runs(self, limit: int) -> list[OpenRunRow]:
        """Newest first, from at most `limit` traces."""
        return sorted(journal.open_runs(self.store, limit), key=lambda run: -run.start_ns)

    def amend(self, trace_id: str, addenda: list[Event]) -> None:
        """Adds checks or approvals to a trace, which need not have arrived yet. Redact them first."""
        self.transact(lambda transaction: amend(transaction, trace_id, addenda))

    def revise_stale(self, limit: int) -> int:
        """Grades again turns whose earlier turns have changed. Returns how many were waiting."""
        waiting = stale.waiting(self.store, limit)

        def revise(transaction: LedgerTransaction) -> None:
            for trace_id in waiting:
                stale.clear(transaction, trace_id)
                if record := transaction.trace(trace_id):
                    regrade(transaction, record)

        self.transact(revise)
        return len(waiting)


def trace_id_of(transaction: LedgerTransaction, run_id: str) -> str | None:
    """None for an id that no trace could have, unless a recorded transcript has it."""
    if located := locations.trace_of(transaction, "run", run_id):
        return located
    parts = _RUN_ID.fullmatch(run_id.lower())
    return parts[1] if parts else None


def grade_stored(transaction: LedgerTransaction, record: TraceRecord) -> TraceGrading:
    events, _ = journal.read(transaction.rows, record)
    return grade_trace(
        Trace(record.trace_id, events, record.rungs), transaction.policy, Conversations(transaction.rows)
    )


def regrade(transaction: LedgerTransaction, record: TraceRecord, *, backdated: bool = False) -> None:
    """Revises a closed trace from its journal. An open one is left to its processor, which will notice."""
    if not record.open and not record.frozen:
        update = Update.final(record.trace_id, record.chunks, grade_stored(transaction, record))
        apply_update(transaction, record, update, backdated=backdated)


def amend(
    transaction: LedgerTransaction, trace_id: str, addenda: list[Event], record: TraceRecord | None = None
) -> None:
    """`record` is the trace's, if the caller has read it."""
    record = record or journal.record_for(transaction, trace_id)
    if record.frozen:
        raise RefusedError("This run's events have passed their retention, so it can no longer be revised.")
    journal.append(transaction, record, journal.Chunk.of(trace_id, addenda))
    revised = not record.open and all(_revise_alone(transaction, record, addendum) for addendum in addenda)
    transaction.save(record)
    if not revised:
        regrade(transaction, record)


def _revise_alone(transaction: LedgerTransaction, record: TraceRecord, addendum: Event) -> bool:
    """Adds checks to one run of a trace with many runs. False if the whole trace must be graded."""
    run_id = f"{record.trace_id}-{addendum.span_id}"
    if not addendum.checks or addendum.approvals or any(check.response_id for check in addendum.checks):
        return False
    excerpt = journal.read_excerpt(transaction, record, run_id)
    old = receipts.stored_receipt(transaction, record.runs[run_id].key) if excerpt else None
    if excerpt is None or old is None:
        return False
    turns = [turn for key in excerpt.earlier_turns if (turn := receipts.stored_receipt(transaction, key))]
    checks = [check for check in old.checks if not check.pending] + addendum.checks
    new = grade_excerpt(excerpt, transaction.policy, record.rungs, turns, checks)
    # Anything else that differs is a new policy's doing, which would reach the other runs too.
    if new is None or len(turns) < len(excerpt.earlier_turns) or _grounds(new) != _grounds(old):
        return False
    revise_run(transaction, record, old, new)
    return True


def _grounds(receipt: Receipt) -> tuple[object, ...]:
    return receipt.agent, receipt.environment, receipt.rubric_hash, receipt.steps, receipt.resumes


def _with_hangs(open_run: Receipt, record: TraceRecord) -> Receipt:
    """Adds the findings that only the server's clock shows, which are not journalled until the run closes."""
    known = {finding.id for finding in open_run.findings}
    hangs = [
        raised.finding
        for raised in record.findings.values()
        if raised.run_id == open_run.run_id
        and not raised.withdrawn_at
        and raised.finding.id not in known
        and raised.finding.detector in _BY_THE_CLOCK
    ]
    return replace(open_run, findings=[*open_run.findings, *hangs])


def _receipt(transaction: LedgerTransaction, run_id: str) -> Receipt:
    trace_id = trace_id_of(transaction, run_id)
    record = transaction.trace(trace_id) if trace_id else None
    if record is None:
        raise NotFoundError(f"There is no run {run_id!r}.")
    if _RUN_ID.fullmatch(run_id.lower()) and run_id not in record.runs:
        run_id = run_id.lower()
    if closed := record.resolve(run_id):
        receipt = receipts.stored_receipt(transaction, record.runs[closed].key)
        if receipt is None:
            raise NotFoundError(f"The receipt of run {run_id!r} has passed its retention, or was erased.")
        return receipt
    if record.frozen and not record.runs:
        raise NotFoundError(f"The receipt of run {run_id!r} has passed its retention, or was erased.")
    runs = grade_stored(transaction, record).runs if record.open else []
    for run in sorted(runs, key=lambda run: run.run_id != run_id):
        if run_id in (run.run_id, record.trace_id):
            receipt = receipts.with_history(_with_hangs(run.finish(), record), record)
            receipt.open, receipt.revision = True, 0
            return receipt
    raise NotFoundError(f"There is no run {run_id!r}.")
