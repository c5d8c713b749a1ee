"""Drives the engine from a journal to a ledger. Each worker of `serve` has one; a cluster's has one per partition."""

import logging
from collections.abc import Callable
from itertools import chain
from math import inf

from cleanstretch.grading.engine import Engine, Timing, TurnOrder, Update
from cleanstretch.ingest.intake import ByTrace
from cleanstretch.ledger.memory import HighWater
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions.ledger import Ledger, amend, grade_stored
from cleanstretch.ledger.revisions.revision import apply_update
from cleanstretch.ledger.tables import journal, responses, stale
from cleanstretch.ledger.tables.conversations import Conversations
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.errors import OverloadedError, StorageError, UngradableError
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.responses import waiting_traces
from cleanstretch_detectors.sql import statements  # noqa: F401 (so that no finding waits for sqlglot to load)

_STALE_PER_ADVANCE = 50
_DISCARDS_PER_ADVANCE = 1000
_CHORES_SECONDS = 0.5
_log = logging.getLogger("cleanstretch")


class Processor:
    """Blocks, and belongs to one thread. `now` is in seconds, on a clock that never goes back.

    A method that raises StorageError has lost nothing, and can be called again.
    """

    def __init__(
        self,
        ledger: Ledger,
        timing: Timing,
        now: float,
        shard: str = "",
        *,
        chores: bool = True,
        share: float = 1,
        owns: Callable[[str], bool] | None = None,
        order: TurnOrder | None = None,
    ) -> None:
        """Exactly one of a ledger's processors must do the `chores`. `share` is its fraction of the memory
        budget.

        Where several processors share a shard, each `owns` some of its traces, and they keep turns in `order`.
        """
        self.ledger = ledger
        self._shard = shard
        self._engine = Engine(ledger.policy, ledger, timing, share, order)
        self._order = order
        self._unsaved: list[Update] = []
        self._high_water = HighWater()
        self._chores_due = now if chores else inf
        for trace_id in filter(owns, journal.open_traces(ledger.store, shard)):
            self._engine.reload(trace_id, now)

    @property
    def next_due(self) -> float:
        """When `advance` next has work to do."""
        return -inf if self._unsaved else min(self._engine.next_due, self._chores_due)

    def require_room(self, batch: ByTrace, among: int = 1) -> None:
        """Raises OverloadedError if too many traces are open. The limit is divided `among` that many processors.

        Spans of traces that are open already are always let in, since they are what closes them.
        """
        if len(self._engine) * among >= limits.OPEN_TRACES and not any(
            trace_id in self._engine for trace_id in batch
        ):
            raise OverloadedError(f"{limits.OPEN_TRACES:,} traces are open, which is the limit.")

    def ingest(
        self, batches: list[ByTrace], now: float, also: Callable[[LedgerTransaction], None] | None = None
    ) -> None:
        """Journals the batches in one commit, with whatever `also` writes. They are durable on return."""
        merged: ByTrace = {}
        for trace_id, events in chain.from_iterable(batch.items() for batch in batches):
            merged.setdefault(trace_id, []).extend(events)
        chunks = [journal.Chunk.of(trace_id, events) for trace_id, events in merged.items()]

        def write(transaction: LedgerTransaction) -> list[int | None]:
            transaction.prefetch_traces(merged)
            numbers = []
            for chunk in chunks:
                record = journal.record_for(transaction, chunk.trace_id)
                numbers.append(journal.append(transaction, record, chunk))
                if not record.frozen:
                    journal.mark_open(transaction, record, self._shard)
                    transaction.save(record)
            if also:
                also(transaction)
            return numbers

        for chunk, number in zip(chunks, self.ledger.transact(write), strict=True):
            if number is not None:
                self._engine.observe(chunk.trace_id, chunk.events, number, len(chunk.plain), now)

    def advance(self, now: float, *, behind: bool = False) -> None:
        """Grades what is new, closes what is due, and commits the result. See `Engine.advance` for `behind`."""
        self._save(now)
        try:
            self._unsaved = self._engine.advance(now, behind=behind)
        except UngradableError as error:
            self._set_aside(error.trace_id)
        self._save(now)
        self._high_water.note(self._engine.held_bytes)
        if now >= self._chores_due:
            revised = self._revise_stale()
            discarded = self.ledger.transact(
                lambda transaction: journal.discard_workless(transaction, _DISCARDS_PER_ADVANCE)
            )
            self.ledger.transact(_extend_silences)
            more = revised == _STALE_PER_ADVANCE or discarded == _DISCARDS_PER_ADVANCE
            self._chores_due = now if more else now + _CHORES_SECONDS

    def expect_resends(self, now: float) -> None:
        """See `Engine.expect_resends`. With no trace open, no sender was in the middle of anything."""
        if len(self._engine):
            self._engine.expect_resends(now)

    def wake(self, trace_id: str) -> None:
        self._engine.wake(trace_id)

    def use_policy(self, policy: Policy, now: float) -> None:
        """Switches policy. Open runs are graded again, and closed ones keep their receipts until a regrade."""
        self.ledger.policy = policy
        self._engine.use_policy(policy, now)

    def _revise_stale(self, limit: int = _STALE_PER_ADVANCE) -> int:
        try:
            return self.ledger.revise_stale(limit)
        except StorageError:
            raise
        except Exception:
            if limit > 1:
                self._revise_stale(1)
            else:
                for trace_id in stale.waiting(self.ledger.store, 1):
                    self._set_aside(trace_id)
            return limit

    def _set_aside(self, trace_id: str) -> None:
        """Gives up on a trace that cannot be graded, or it would fail at every start.

        Its events stay in the journal.
        """

        def write(transaction: LedgerTransaction) -> None:
            stale.clear(transaction, trace_id)
            if record := transaction.trace(trace_id):
                journal.mark_closed(transaction, record)
                transaction.save(record)
                transaction.count(catalog.POISON_MESSAGES)

        _log.exception("The trace %s could not be graded, and is set aside. Please report this.", trace_id)
        self.ledger.transact(write)
        if self._order:
            self._order.forget(trace_id)

    def _save(self, now: float) -> None:
        if self._unsaved:
            # Earlier turns go first, so that a later one in the same commit finds them stored.
            self._save_or_set_aside(sorted(self._unsaved, key=_start_of), now)
            self._unsaved = []

    def _save_or_set_aside(self, updates: list[Update], now: float) -> None:
        try:
            self._commit(updates, now)
        except StorageError:
            raise
        except Exception:
            if len(updates) == 1:
                self._set_aside(updates[0].trace_id)
            else:
                for update in updates:
                    self._save_or_set_aside([update], now)

    def _commit(self, updates: list[Update], now: float) -> None:
        def write(transaction: LedgerTransaction) -> list[Update]:
            transaction.prefetch_traces(update.trace_id for update in updates)
            Conversations(transaction.rows).prefetch(asked for update in updates for asked in update.recalled)
            closing = (spans for update in updates if update.closed for spans in update.members.values())
            responses.prefetch(transaction, waiting_traces(chain.from_iterable(closing)))
            outdated = []
            for update in updates:
                record = transaction.trace(update.trace_id)
                if record is None or record.frozen:
                    continue  # It was erased while it was open.
                if record.chunks == update.chunks:
                    apply_update(transaction, record, _up_to_date(transaction, record, update))
                else:
                    outdated.append(update)
            return outdated

        outdated = {update.trace_id for update in self.ledger.transact(write)}
        for update in updates:
            if update.trace_id in outdated:
                self._engine.reload(update.trace_id, now, closing=not update.open)
            elif self._order:
                self._order.stored(update)


def _up_to_date(transaction: LedgerTransaction, record: TraceRecord, update: Update) -> Update:
    """A trace's last update is graded again if its run went silent, or if its earlier turns have changed."""
    if update.silences:
        so_far, *longer = update.silences
        journal.append(transaction, record, journal.Chunk.of(record.trace_id, [so_far]))
        for silence in longer:
            journal.put_silence(transaction, silence, transaction.now + silence.end - so_far.end)
    elif update.open or Conversations(transaction.rows).still_true(update.recalled):
        return update
    return Update.final(record.trace_id, record.chunks, grade_stored(transaction, record))


def _extend_silences(transaction: LedgerTransaction) -> None:
    """Records a longer silence for runs that closed as idle, and have since passed their time budget."""
    for silence in journal.take_silences(transaction, _STALE_PER_ADVANCE):
        record = transaction.trace(silence.trace_id)
        if record and not record.frozen and record.trace_id in record.runs:
            amend(transaction, record.trace_id, [silence], record)


def _start_of(update: Update) -> int:
    return update.closed[0].start_ns if update.closed else update.open[0].start_ns if update.open else 0
