"""One open trace: when to grade it again, when to raise each finding, and when to close each run."""

from math import inf

from msgspec import Struct

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.engine.tail import Tail
from cleanstretch.grading.engine.update import OpenRun, Update
from cleanstretch.grading.runs.run import RunGrading
from cleanstretch.grading.runs.trace import TraceGrading
from cleanstretch.model.events import Event
from cleanstretch_detectors.finding import Finding
from cleanstretch_detectors.rules.unfinished_write import USUAL_TIMEOUT

_ALWAYS_REBUILT = 64
"""A trace of up to this many events is graded again at once when a span comes out of order."""
_REBUILD_SECONDS_PER_EVENT = 0.0005
"""A larger trace waits until it has doubled, or for this long for each event, which is far more than grading
takes.
"""
_RAISED_WHILE_OPEN = 200
"""The most findings that an open run raises. The rest are raised when it closes."""
_PAST_BUDGET = 0.1
"""Seconds past a time budget before a run counts as over it, since using all of the budget is allowed."""
_CLEAN_TURN_WAIT, _DOUBTFUL_TURN_WAIT = 1.0, 10.0
"""Seconds past its grace that a turn waits for another engine's earlier turns, which could clear its findings."""


class Timing(Struct, frozen=True):
    """The engine's waiting times, in seconds."""

    close_grace: float = 2.0
    reorder_grace: float = 2.0
    idle_timeout: float = 300.0

    @property
    def resend_grace(self) -> float:
        """How long to wait for a refused request. Exporters retry for up to ten seconds, which this is by default."""
        return 5 * self.reorder_grace


class Loaded:
    """The part of an open trace that can be dropped, and made again from the journal."""

    __slots__ = ("findings", "grading", "tail", "trace", "weight")

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.weight = 0
        self.grading: TraceGrading | None = None
        self.tail: Tail | None = None
        self.findings: dict[str, list[Finding]] = {}
        """Each run's findings, by run id."""


class OpenTrace:
    __slots__ = (
        "absent_since",
        "chunks",
        "dirty",
        "due",
        "heard",
        "heard_at",
        "loaded",
        "overdue",
        "rebuilt_at",
        "rebuilt_size",
        "reported",
        "size",
        "start",
        "top_seen",
        "trace_id",
    )

    def __init__(self, trace_id: str, now: float) -> None:
        self.trace_id = trace_id
        self.loaded: Loaded | None = None
        self.chunks = 0
        self.size = 0
        self.start = 0
        """The start of its first event. The turns of a conversation are graded and closed in this order."""
        self.dirty = True
        """Whether it has events that have not been graded."""
        self.heard = False
        """Whether this process has received any of its spans, and not only read them from the journal."""
        self.heard_at = now
        self.overdue = False
        """It was closed once, but from stale input, and is to be closed again without waiting."""
        self.due = inf
        self.rebuilt_at = now
        self.rebuilt_size = 0
        self.top_seen: dict[str, float] = {}
        self.absent_since: dict[str, float] = {}
        self.reported = -1
        """How many closed runs the ledger was last given; negative after a rebuild."""

    def take(self, events: list[Event], chunk: int, now: float) -> None:
        self.heard, self.heard_at, self.overdue = True, now, False
        if chunk != self.chunks:
            self.loaded = None  # Someone else has added to its journal.
        elif chunk == 0:
            self.loaded = Loaded(Trace(self.trace_id))
        self.chunks = chunk + 1
        self.size += len(events)
        self.start = self.start or (events[0].start if events else 0)
        loaded = self.loaded
        if loaded is None:
            self.dirty = True
        elif news := loaded.trace.add(events):
            self.dirty = self.dirty or loaded.tail is None or not loaded.tail.extend(news)

    def rebuild_due(self) -> float:
        if self.size <= _ALWAYS_REBUILT or self.size >= 2 * self.rebuilt_size:
            return -inf
        return self.rebuilt_at + self.size * _REBUILD_SECONDS_PER_EVENT

    def adopt(self, loaded: Loaded, grading: TraceGrading, now: float) -> None:
        self.loaded, self.dirty, self.reported = loaded, False, -1
        self.start = grading.runs[0].start if grading.runs else self.start
        self.rebuilt_at = now
        self.rebuilt_size = self.size = len(loaded.trace)
        loaded.grading = grading
        loaded.findings = {run.run_id: run.finish().findings if run.tree.top else [] for run in grading.runs}
        growing = len(grading.runs) == 1 and grading.runs[0].tree.top is None and not loaded.trace.addenda
        loaded.tail = Tail(loaded.trace, grading.runs[0]) if growing else None

    def look(
        self, timing: Timing, now: float, resends_until: float, waiting: dict[int, float]
    ) -> tuple[Update | None, float]:
        """The update to commit, if there is one, and when to look again: never, once every run has closed.

        `waiting` is what `TurnOrder.waiting` gives.
        """
        assert self.loaded is not None
        grading = self.loaded.grading
        assert grading is not None
        if not grading.runs:
            due = self.heard_at + timing.close_grace
            return (Update.final(self.trace_id, self.chunks, grading), inf) if due <= now else (None, due)

        due = inf
        closed, still_open = [], []
        for run in grading.runs:
            asked = waiting.get(run.start, -inf) + timing.close_grace
            if run.tree.settled:
                seen = self.top_seen.setdefault(run.run_id, now)
                closes = seen + timing.close_grace
                if seen < resends_until and any(found.rests_on_absence for found in run.finish().findings):
                    closes = max(closes, min(resends_until, seen + timing.resend_grace))
                if waiting:
                    clean = run.finish().path == "pass"
                    closes = max(closes, asked + (_CLEAN_TURN_WAIT if clean else _DOUBTFUL_TURN_WAIT))
            else:
                closes = self.heard_at + timing.idle_timeout
            if closes <= now or self.overdue:
                closed.append(run.finish())
                self.loaded.tail = None
            else:
                next_limit = self._watch_clock(self.loaded, run, now)
                open_run, next_finding = self._open_run(
                    self.loaded, run, timing, now, resends_until, asked + _DOUBTFUL_TURN_WAIT
                )
                open_run.clock_restarted = next_limit < inf and not self.heard
                still_open.append(open_run)
                due = min(due, closes, next_finding, next_limit)
        only_in_grace = all(run.tree.settled for run in grading.runs)
        if only_in_grace and not closed and not any(run.raised for run in still_open):
            return None, due

        if not still_open:
            update = Update.final(self.trace_id, self.chunks, grading)
            update.silences = self._silences(grading.runs[-1], timing)
            return update, inf
        update = Update(self.trace_id, self.chunks, grading.recalled, None, still_open)
        if len(closed) != self.reported:
            update.closed, self.reported = closed, len(closed)
            update.describe(grading)
        return update, due

    def _watch_clock(self, loaded: Loaded, run: RunGrading, now: float) -> float:
        """Tells the detectors when a silent run passes a time limit. Returns when it will pass the next."""
        moments = [self.heard_at + seconds for seconds in _silences_to_report(run)]
        if moments and moments[0] <= now:
            run.timeline.waited(run.activity.latest + int((now - self.heard_at) * 1e9), run.activity.begun)
            if loaded.tail:
                loaded.tail.sealed = True  # A late span may show that less time had passed.
        return next((moment for moment in moments if moment > now), inf)

    def _silences(self, run: RunGrading, timing: Timing) -> list[Event]:
        if not run.activity.may_hang:
            return []
        longer = (seconds for seconds in _silences_to_report(run) if seconds > timing.idle_timeout)
        lengths = [timing.idle_timeout, *longer]
        return [run.activity.silence(self.trace_id, seconds) for seconds in lengths]

    def _open_run(
        self,
        loaded: Loaded,
        run: RunGrading,
        timing: Timing,
        now: float,
        resends_until: float,
        turns_until: float,
    ) -> tuple[OpenRun, float]:
        findings = loaded.findings[run.run_id]
        if run.tree.top is None:
            findings += run.new_findings()
        identity, calls = run.identity, run.calls
        state = OpenRun(
            run.run_id,
            identity.agent,
            identity.environment,
            run.start,
            len(calls),
            calls[-1].tool if calls else "",
        )
        due = inf
        if len(findings) > _RAISED_WHILE_OPEN:
            # Lines go first, so that a flood of faults cannot keep one from being raised.
            findings.sort(key=lambda finding: finding.severity != "line")
            del findings[_RAISED_WHILE_OPEN:]
        for finding in findings:
            ripe = now
            if finding.rests_on_absence:
                since = self.absent_since.setdefault(finding.id, now)
                resent = min(resends_until, since + timing.resend_grace)
                ripe = max(since + timing.reorder_grace, resent, turns_until)
            if ripe <= now:
                state.raised.append(finding)
            else:
                state.waiting.append(finding.id)
                due = min(due, ripe)
        return state, due


def _silences_to_report(run: RunGrading) -> list[float]:
    """Those after which a run has passed its time budget, or a write its timeout. The shortest is first."""
    if not run.activity.may_hang:
        return []
    entry = run.identity.entry
    job = entry.jobs.get(run.identity.context.job)
    budget = (job.budget.duration if job and job.budget else None) or entry.budget.duration or inf
    latest = run.activity.latest
    left = budget - (latest - run.timeline.grader.run.start) / 1e9
    lengths = {left} if 0 <= left < inf else set()
    for span in run.activity.begun:
        tool = entry.find_tool(span.call.name)[1] if span.call else None
        lengths.add(max(((tool and tool.timeout) or USUAL_TIMEOUT) - (latest - span.start) / 1e9, 0))
    return [seconds + _PAST_BUDGET for seconds in sorted(lengths)]
