"""Retention by age and by size."""

import asyncio
import logging
from collections.abc import Iterator
from functools import partial

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.retention import removal
from cleanstretch.ledger.retention.folding import fold_expired
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.tables import clock, counters, journal, queues
from cleanstretch.ledger.tables.queues import Queue
from cleanstretch.ledger.tables.receipts import of_trace
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction

_TRACES_PER_COMMIT = 100
_PAUSE_SECONDS = 2.0
_LEAST_SHARE_FOR_RUNS = 0.25
"""Failures stay in the evidence for good. Without this, they could in the end leave no room for any receipt."""
_log = logging.getLogger("cleanstretch")


async def apply_retention(context: LedgerContext) -> float:
    """A background job. It can be cancelled between any two commits."""
    commits = sweep(context.ledger)
    while await asyncio.to_thread(next, commits, False):
        pass
    return _PAUSE_SECONDS


def sweep(ledger: Ledger) -> Iterator[bool]:
    """Removes all that is due, and yields after each commit. Any number may run at once."""
    for queue in Queue:
        position = ""
        while due := queue.before(ledger.store, position, _cutoff(ledger, queue), limit=_TRACES_PER_COMMIT):
            ledger.transact(partial(_move_on, [(queue, one) for one in due], None))
            position = due[-1]
            yield True

    # Open traces are passed over, so the fresh queue is not read from its head each time.
    fresh = ""
    while (excess := _excess(ledger)) > 0 and (oldest := _most_overdue(ledger, fresh)):
        _look_at_clock(ledger)
        taken = ledger.transact(partial(_move_on, oldest, excess))
        fresh = max([fresh, *(position for queue, position in oldest[:taken] if queue is Queue.FRESH)])
        yield True
    yield from fold_expired(ledger)


def _ages(ledger: Ledger) -> dict[Queue, float]:
    return dict(zip(Queue, ledger.policy.retention.ages, strict=True))


def _cutoff(ledger: Ledger, queue: Queue) -> int:
    return _look_at_clock(ledger).cutoff(_ages(ledger)[queue])


def _look_at_clock(ledger: Ledger) -> clock.ClockReadings:
    timeline, step = ledger.transact(clock.watch)
    if step:
        _log.warning(
            "The clock reads %.1f hours %s than when this ledger last saw it. Whether that was downtime or a "
            "wrong clock, it does not count toward retention, so nothing is deleted early.",
            abs(step) / 3600e9,
            "later" if step > 0 else "earlier",
        )
    return timeline


def _excess(ledger: Ledger) -> float:
    stored = counters.series(ledger.store, catalog.STORED_BYTES)
    size = ledger.policy.retention.size
    room = max(size - stored.get(("evidence",), 0), size * _LEAST_SHARE_FOR_RUNS)
    return stored.get(("runs",), 0) - room


def _most_overdue(ledger: Ledger, fresh: str) -> list[tuple[Queue, str]]:
    """The next traces to remove, ranked by the share of their allowed age that they have used."""
    heads = [
        (queue, position)
        for queue in Queue
        for position in queue.after(
            ledger.store, fresh if queue is Queue.FRESH else "", limit=_TRACES_PER_COMMIT
        )
    ]
    now, ages = ledger.clock(), _ages(ledger)
    heads.sort(key=lambda head: (queues.arrival_of(head[1]) - now) / ages[head[0]])
    return heads[:_TRACES_PER_COMMIT]


def _move_on(due: list[tuple[Queue, str]], excess: float | None, transaction: LedgerTransaction) -> int:
    """Takes traces to their next stage of retention, until any `excess` bytes are freed. Returns how many it took."""
    transaction.prefetch_traces([queues.trace_at(position) for _, position in due])
    for queue in Queue:
        queue.prefetch(transaction, [position for within, position in due if within is queue])
    for taken, (queue, position) in enumerate(due, 1):
        record = transaction.trace(queues.trace_at(position))
        if record is None:
            queue.drop(transaction, position)
        elif not record.open and queue.holds(transaction, position):
            _next_stage(transaction, record, queue, "age" if excess is None else "size")
        if excess and -counters.uncommitted(transaction, catalog.STORED_BYTES, "runs") >= excess:
            return taken
    return len(due)


def _next_stage(transaction: LedgerTransaction, record: TraceRecord, queue: Queue, reason: str) -> None:
    if journal.is_workless(record):
        journal.forget(transaction, record)
        return
    receipts = of_trace(transaction, record)
    if queue is not Queue.FLAGGED and any("fail" in (run.path, run.outcome) for run in receipts):
        queues.move(transaction, record, Queue.FLAGGED)
        return
    removal.freeze(transaction, record)
    if queue is Queue.FRESH:
        queues.move(transaction, record, Queue.FROZEN)
        transaction.save(record)
        return
    for receipt in receipts:
        removal.remove_receipt(transaction, record, receipt)
    transaction.count(catalog.REMOVED_RECEIPTS, reason, amount=len(receipts))
    removal.strip_findings(transaction, record, removal.EXPIRED)
    queues.move(transaction, record, None)
    removal.leave_evidence(transaction, record)
