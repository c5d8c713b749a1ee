"""Grading stored runs again under another policy, and telling what that changes."""

from msgspec import Struct

from cleanstretch.ledger.revisions.ledger import regrade
from cleanstretch.ledger.tables import journal, queues, receipts, stale
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.finding import Finding, Verdict


class Verdicts(Struct):
    agent: str
    path: Verdict
    outcome: Verdict


class Change(Struct):
    run_id: str
    before: Verdicts | None
    """None for a run that the trace did not have before."""
    after: Verdicts | None
    raised: list[Finding]
    cleared: list[Finding]
    """The findings that are gone. One whose severity changed is both cleared and raised."""


class Regraded(Struct):
    runs: int = 0
    """How many runs were graded again."""
    revised: int = 0
    """How many got a different receipt, if only in its rubric hash."""
    open: int = 0
    """How many traces were skipped because they are open, and so graded by the server."""
    changes: list[Change] = []
    """Runs whose verdicts or findings differ."""

    def add(self, other: "Regraded") -> None:
        self.runs += other.runs
        self.revised += other.revised
        self.open += other.open
        self.changes += other.changes


def regrade_traces(transaction: LedgerTransaction, positions: list[str], *, keep: bool) -> Regraded:
    """Without `keep`, it does all the same work and then drops its writes, so a preview cannot differ."""
    result = Regraded()
    transaction.prefetch_traces(map(queues.trace_at, positions))
    for position in positions:
        record = transaction.trace(queues.trace_at(position))
        if record and record.open:
            result.open += 1
        elif record and not record.frozen:
            result.runs += len(record.runs)
            _regrade(transaction, record, result)
            _settle_later_turns(transaction, position, result)
    if not keep:
        transaction.discard_writes()
    return result


def _regrade(transaction: LedgerTransaction, record: TraceRecord, result: Regraded) -> None:
    before = _receipts(transaction, record)
    if not before:
        return  # No policy makes a run of spans that hold no agent work.
    regrade(transaction, record, backdated=True)
    after = _receipts(transaction, record)
    for run_id in before | after:
        old, new = before.get(run_id), after.get(run_id)
        result.revised += old != new
        change = Change(run_id, _verdicts(old), _verdicts(new), _only_in(new, old), _only_in(old, new))
        if change.before != change.after or change.raised or change.cleared:
            result.changes.append(change)


def _settle_later_turns(transaction: LedgerTransaction, position: str, result: Regraded) -> None:
    """Regrades the later turns that depend on it now, since the server would treat their findings as new, and
    page.

    Those that arrived later are still ahead of the walk.
    """
    marks = stale.uncommitted(transaction)
    unsettled = {}
    while marks:
        trace_id, mark = marks.popitem()
        record = transaction.trace(trace_id)
        if record is None or record.open or mark is None:
            unsettled[trace_id] = mark
        elif journal.arrival_key(record) < position and not record.frozen:
            turn = Regraded()
            _regrade(transaction, record, turn)
            result.changes += turn.changes
    marks.update(unsettled)


def _receipts(transaction: LedgerTransaction, record: TraceRecord) -> dict[str, Receipt]:
    return {receipt.run_id: receipt for receipt in receipts.of_trace(transaction, record)}


def _verdicts(receipt: Receipt | None) -> Verdicts | None:
    return Verdicts(receipt.agent, receipt.path, receipt.outcome) if receipt else None


def _only_in(one: Receipt | None, other: Receipt | None) -> list[Finding]:
    known = {(finding.id, finding.severity) for finding in other.findings} if other else set()
    return [found for found in one.findings if (found.id, found.severity) not in known] if one else []
