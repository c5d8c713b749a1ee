"""Keeps the open traces, their timers, and a bounded share of them in memory."""

from collections import OrderedDict
from heapq import heappop, heappush
from math import inf
from typing import Protocol

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.engine.open_trace import Loaded, OpenTrace, Timing
from cleanstretch.grading.engine.turn_order import TurnOrder
from cleanstretch.grading.engine.update import Update
from cleanstretch.grading.runs.trace import grade_trace
from cleanstretch.grading.runs.turns import EarlierTurns, TurnQuery, TurnSource, UnsavedTurns
from cleanstretch.model.errors import StorageError, UngradableError
from cleanstretch.model.events import Event
from cleanstretch.model.policy.policy import Policy

__all__ = ["Engine", "JournalReader", "Timing"]

WORKING_SET_BYTES = 192 << 20
_BYTES_PER_STORED_BYTE = 3
_BYTES_PER_EVENT = 2000
"""A trace in memory takes about this much for each event, plus a multiple of its stored size."""
_TIMERS_PER_ADVANCE = 500


class JournalReader(TurnSource, Protocol):
    def journalled(self, trace_id: str) -> tuple[Trace, int, int]:
        """A trace, the number of journal entries that hold it, and their size in bytes."""


class Engine:
    """Grades open traces. Not thread-safe. After an error from the journal, calling `advance` again is safe."""

    def __init__(
        self,
        policy: Policy,
        journal_reader: JournalReader,
        timing: Timing,
        share: float = 1,
        order: TurnOrder | None = None,
    ) -> None:
        """`share` is this engine's fraction of the memory budget. `order` is for an engine that is one of several."""
        self._order = order
        self._policy = policy
        self._journal_reader = journal_reader
        self._timing = timing
        self._room = self._working_set = int(WORKING_SET_BYTES * share)
        self._open: dict[str, OpenTrace] = {}
        self._weights: OrderedDict[str, int] = OrderedDict()
        """The estimated bytes of each loaded trace, least recently used first."""
        self._touched: dict[str, None] = {}
        self._timers: list[tuple[float, int, str]] = []
        self._updates: dict[str, Update] = {}
        self._resends_until = -inf
        self._unsaved = UnsavedTurns()
        """Finished turns that are not stored yet. Later turns see them here, and so need grading only once."""
        self._closed: list[str] = []

    def __len__(self) -> int:
        return len(self._open)

    def __contains__(self, trace_id: str) -> bool:
        return trace_id in self._open

    @property
    def held_bytes(self) -> int:
        """Roughly how much memory the loaded traces take."""
        return self._working_set - self._room

    @property
    def next_due(self) -> float:
        if self._touched or self._updates:
            return -inf
        return self._timers[0][0] if self._timers else inf

    def observe(self, trace_id: str, events: list[Event], chunk: int, size: int, now: float) -> None:
        """Takes a trace's journal entry number `chunk`, of `size` bytes. The work is done by `advance`."""
        trace = self._open.get(trace_id) or self._open.setdefault(trace_id, OpenTrace(trace_id, now))
        try:
            trace.take(events, chunk, now)
        except Exception:
            # `advance` grades it afresh from the journal, and reports the fault if it comes again.
            trace.loaded, trace.dirty = None, True
        self._touched[trace_id] = None
        if trace.loaded:
            trace.loaded.weight += _weight(len(events), size)

    def reload(self, trace_id: str, now: float, *, closing: bool = False) -> None:
        """Grades a trace again from the journal: after a restart, or when an update proved out of date.

        With `closing`, its runs have had their grace already.
        """
        trace = self._open.get(trace_id)
        if trace is None:
            trace = self._open[trace_id] = OpenTrace(trace_id, now)
            trace.overdue = closing
        self._unload(trace)
        trace.dirty = True
        self._schedule(trace, now)

    def wake(self, trace_id: str) -> None:
        """Tells a waiting trace that its earlier turns are now stored."""
        if trace_id in self._open:
            self._touched[trace_id] = None

    def expect_resends(self, now: float) -> None:
        """Delays findings that rest on an absence, because a request was refused or cut off and will be sent
        again.
        """
        self._resends_until = now + self._timing.resend_grace

    def use_policy(self, policy: Policy, now: float) -> None:
        self._policy = policy
        for trace_id in self._open:
            self.reload(trace_id, now)

    def advance(self, now: float, *, behind: bool = False) -> list[Update]:
        """Grades the traces with new events, and a bounded number whose timers are due.

        Set `behind` while input waits in a backlog, so that no trace is closed as idle. An UngradableError names
        a trace that the engine has dropped.
        """
        while self._closed:
            self._unsaved.forget(self._closed.pop())
        for _ in range(_TIMERS_PER_ADVANCE + 2 * len(self._touched)):
            if not self._timers or self._timers[0][0] > now:
                break
            due, _, trace_id = heappop(self._timers)
            if (trace := self._open.get(trace_id)) and trace.due == due:
                trace.due = inf
                self._touched[trace_id] = None
        for trace_id in sorted(self._touched, key=lambda name: self._open[name].start):
            trace = self._open[trace_id]
            if behind:
                trace.heard_at = now
            try:
                self._look(trace, now)
            except StorageError:
                raise
            except Exception as error:
                self._unload(trace)
                del self._open[trace_id], self._touched[trace_id]
                raise UngradableError(trace_id) from error
            del self._touched[trace_id]
            while self._room < 0 and len(self._weights) > 1:
                self._unload(self._open[next(iter(self._weights))])
        updates, self._updates = list(self._updates.values()), {}
        return updates

    def recall(self, query: TurnQuery, unsaved: UnsavedTurns | None = None) -> EarlierTurns:
        return self._journal_reader.recall(query, self._unsaved)

    def _look(self, trace: OpenTrace, now: float) -> None:
        if now >= trace.heard_at + self._timing.idle_timeout and trace.loaded and trace.loaded.tail:
            trace.dirty = trace.dirty or trace.loaded.tail.grown  # Its receipt is due, and needs every span.
        if trace.dirty and (allowed := trace.rebuild_due()) > now:
            self._weigh(trace)
            self._schedule(trace, allowed)
            return
        graded = trace.dirty or trace.loaded is None
        if graded:
            self._grade(trace, now)
        waiting = self._order.waiting(trace.trace_id) if self._order else {}
        update, due = trace.look(self._timing, now, self._resends_until, waiting)
        if update and not graded and self._rests_on_old_turns(update):
            trace.dirty = True
            self._look(trace, now)
            return
        if update:
            if update.closed is None and (undelivered := self._updates.get(trace.trace_id)):
                update.closed, update.members = undelivered.closed, undelivered.members
            self._updates[trace.trace_id] = update
        if due == inf:
            trace.loaded = None
            self._weigh(trace)
            self._closed.append(trace.trace_id)  # Its turns are in the ledger by the next `advance`.
            del self._open[trace.trace_id]
        else:
            self._weigh(trace)
            self._schedule(trace, due)

    def _grade(self, trace: OpenTrace, now: float) -> None:
        loaded = trace.loaded or self._load(trace)
        loaded.tail = None
        grading = grade_trace(loaded.trace, self._policy, self)
        trace.adopt(loaded, grading, now)
        self._unsaved.forget(trace.trace_id)
        for run in grading.runs:
            if run.tree.top:
                self._unsaved.add(run.finish())
        if self._order:
            self._order.graded(trace.trace_id, grading, now)

    def _rests_on_old_turns(self, update: Update) -> bool:
        """Whether an open trace was graded with earlier turns that have since changed.

        The ledger checks the last update.
        """
        has_verdict = update.open and (update.closed or any(run.raised for run in update.open))
        return bool(has_verdict) and any(
            self.recall(query).mark != mark for query, mark in update.recalled.items()
        )

    def _load(self, trace: OpenTrace) -> Loaded:
        stored, trace.chunks, size = self._journal_reader.journalled(trace.trace_id)
        loaded = Loaded(stored)
        loaded.weight = _weight(len(loaded.trace), size)
        return loaded

    def _schedule(self, trace: OpenTrace, due: float) -> None:
        # A timer that fires early costs one look, and saves a heap entry for every batch.
        if due < trace.due:
            trace.due = due
            heappush(self._timers, (due, trace.start, trace.trace_id))

    def _weigh(self, trace: OpenTrace) -> None:
        self._room += self._weights.pop(trace.trace_id, 0)
        if trace.loaded:
            self._weights[trace.trace_id] = trace.loaded.weight
            self._room -= trace.loaded.weight

    def _unload(self, trace: OpenTrace) -> None:
        trace.loaded = None
        self._weigh(trace)
        self._unsaved.forget(trace.trace_id)


def _weight(events: int, size: int) -> int:
    return events * _BYTES_PER_EVENT + size * _BYTES_PER_STORED_BYTE
