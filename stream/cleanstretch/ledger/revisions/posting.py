"""Finds the run that a caller means, which need not have arrived, and adds to its trace."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.outcomes.verdict import standing_checks
from cleanstretch.grading.runs.addressing import Addresses, address_of
from cleanstretch.grading.runs.run import RunGrading
from cleanstretch.grading.runs.trace import grade_trace
from cleanstretch.ledger.revisions.ledger import amend, trace_id_of
from cleanstretch.ledger.tables import journal, receipts
from cleanstretch.ledger.tables.conversations import Conversations
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.errors import NotFoundError, RefusedError
from cleanstretch.model.events import Event, Kind
from cleanstretch_detectors.run import Check

_RUNS_NAMED = 5


class Recorded(Struct):
    run_id: str
    status: Literal["recorded", "unchanged", "waiting"]
    """`waiting` means that it is kept for spans that have not arrived."""


class Recipient(Struct):
    run_id: str
    trace_id: str
    span_id: str
    run: RunGrading | None = None
    addenda: list[Event] = []
    """What was sent to it before, oldest first."""
    record: TraceRecord | None = None
    closed_checks: list[Check] | None = None
    """The checks on the run's receipt, if it was found without grading its trace."""

    def add(self, transaction: LedgerTransaction, **content: Any) -> None:
        at = max([transaction.now, *(earlier.start + 1 for earlier in self.addenda)])
        name = f"api:{at}:{self.record.chunks if self.record else 0}"
        addendum = Event(self.trace_id, self.span_id, kind=Kind.ADDENDUM, start=at, record=name, **content)
        amend(transaction, self.trace_id, [addendum], self.record)

    def latest_check(self, name: str) -> Check | None:
        known = self.run.checks if self.run else [one for sent in self.addenda for one in sent.checks]
        return next(
            (check for check in standing_checks(self.closed_checks or known) if check.name == name), None
        )

    def has(self, check: Check) -> bool:
        """Whether the run already has this check.

        The receipt of an open trace lags behind the journal, so it cannot tell.
        """
        latest = self.latest_check(check.name)
        lags = self.closed_checks is not None and self.record is not None and self.record.open
        return latest is not None and replace(latest, at=0) == check and not lags

    def add_check(self, transaction: LedgerTransaction, check: Check) -> None:
        """Adds a check as the latest, even if an earlier one was dated by a clock that runs ahead."""
        latest = self.latest_check(check.name)
        self.add(
            transaction, checks=[replace(check, at=max(transaction.now, latest.at + 1 if latest else 0))]
        )

    def answer(self, *, repeated: bool) -> Recorded:
        arrived = self.run is not None or self.closed_checks is not None
        return Recorded(self.run_id, "waiting" if not arrived else "unchanged" if repeated else "recorded")


def recipient_of(transaction: LedgerTransaction, run_id: str, *, graded: bool = True) -> Recipient:
    """Takes a run's id, a retired id, a trace's id or a transcript's. Unless `graded`, `run` may be left out."""
    trace_id = trace_id_of(transaction, run_id)
    if trace_id is None or not trace_id.strip("0"):
        raise NotFoundError(
            f"There is no run {run_id!r}. For one that has not arrived yet, give its trace id, "
            "or <trace id>-<top span id>, in hex."
        )
    record = transaction.trace(trace_id)
    if run_id.lower().startswith(trace_id):
        run_id = run_id.lower()
    if record is None:
        return Recipient(run_id, trace_id, span_in(run_id, trace_id))
    if record.frozen:
        raise RefusedError("This run's events have passed their retention, so it can no longer be revised.")

    run_id = run_id if run_id in record.runs else record.retired.get(run_id, run_id)
    stored = None if graded else record.runs.get(run_id)
    if stored and (not record.open or len(record.runs) > limits.UNCROWDED_RUNS):
        receipt, top = receipts.stored_receipt(transaction, stored.key), span_in(run_id, trace_id)
        if receipt and top:
            return Recipient(run_id, trace_id, top, record=record, closed_checks=receipt.checks)

    trace = Trace(trace_id, journal.read(transaction.rows, record)[0])
    runs = grade_trace(trace, transaction.policy, Conversations(transaction.rows)).runs
    addresses = Addresses(runs, trace.spans)
    span_id = span_in(run_id, trace_id)
    run = next((run for run in runs if run.run_id == run_id), None) or addresses.run_at(span_id)
    if run is None and runs and (not span_id or span_id in trace.spans):
        names = ", ".join(run.run_id for run in runs[:_RUNS_NAMED])
        raise RefusedError(f"This trace has {len(runs)} runs. Give the id of one, such as: {names}.")

    addenda = sorted(trace.addenda.values(), key=lambda addendum: addendum.start)
    if run is None:
        return Recipient(
            run_id, trace_id, span_id, None, [one for one in addenda if one.span_id == span_id], record
        )
    own = [one for one in addenda if addresses.run_at(one.span_id) is run]
    # A top that is named but has not arrived says more than the provisional run, which may yet split.
    return Recipient(
        run.run_id,
        trace_id,
        address_of(run) if run.tree.top else span_id or address_of(run),
        run,
        own,
        record,
    )


def span_in(run_id: str, trace_id: str) -> str:
    return run_id[len(trace_id) + 1 :] if run_id.startswith(trace_id) else ""
