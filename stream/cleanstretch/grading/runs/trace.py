"""Grades the runs of one trace."""

from msgspec import Struct

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.assembly.tree import Forest
from cleanstretch.grading.assembly.work import collect_work
from cleanstretch.grading.runs.addressing import Addresses
from cleanstretch.grading.runs.identity import identify
from cleanstretch.grading.runs.recall import play_in_conversation
from cleanstretch.grading.runs.run import RunGrading, TraceContext
from cleanstretch.grading.runs.silence import is_silence
from cleanstretch.grading.runs.turns import TurnQuery, TurnSource, UnsavedTurns
from cleanstretch.model import limits
from cleanstretch.model.events import Event, Kind
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.receipt import Receipt


class TraceGrading(Struct):
    runs: list[RunGrading]
    """The runs, each graded as far as its spans go, and not yet finished."""
    recalled: dict[TurnQuery, tuple[int, ...]]
    """The queries for earlier turns, each with its answer's `mark`."""

    def receipts(self) -> list[Receipt]:
        return [run.finish() for run in self.runs]


def grade_trace(
    trace: Trace,
    policy: Policy,
    turn_source: TurnSource,
    agent: str | None = None,
) -> TraceGrading:
    """`agent` names the policy entry to use, whatever the spans say."""
    spans, loose_addenda = trace.amended()
    forest = Forest(spans)
    trace_context = TraceContext(trace.trace_id, spans, trace.overflowed, trace.rungs)
    trace_context.silences = list(filter(is_silence, loose_addenda))
    runs = []
    for tree in forest.runs():
        work = collect_work(forest, tree.branches, spans)
        runs.append(RunGrading(tree, work, identify(tree, work, policy, agent), trace_context))
    _share_outside_checks(runs, spans, loose_addenda)
    _share_outside_decisions(runs, trace)
    trace_context.crowded = len(runs) > limits.UNCROWDED_RUNS

    grading, here = TraceGrading(runs, {}), UnsavedTurns()
    for run in runs:
        grading.recalled |= play_in_conversation(run, turn_source, here)
        if run is not runs[-1]:
            here.add(run.finish())
    return grading


def _share_outside_checks(runs: list[RunGrading], spans: dict[str, Event], loose: list[Event]) -> None:
    """An event outside every run is about the trace's one run, or about all if it names no span.

    A check that was posted names one run, and reaches no other. So does one that names a response.
    """
    checked = [event for event in (*spans.values(), *loose) if event.checks]
    if not checked:
        return
    inside = {span.span_id for run in runs for span in run.work.spans}
    for run in runs:
        run.checks = [check for check in run.checks if not check.response_id]
    addresses = Addresses(runs, spans)
    for event in checked:
        for check in event.checks:
            if check.response_id:
                if owner := addresses.run_of_response(check.response_id, event.span_id):
                    owner.checks.append(check)
            elif event.span_id in inside:
                continue
            elif owner := addresses.run_at(event.span_id):
                owner.checks.append(check)
            elif check.source not in ("api", "probe") and (len(runs) == 1 or not event.span_id):
                for run in runs:
                    run.checks.append(check)


def _share_outside_decisions(runs: list[RunGrading], trace: Trace) -> None:
    """Those that were posted or logged, and those on a span beside the trace's one run."""
    deciding = [event for event in (*trace.spans.values(), *trace.addenda.values()) if event.approvals]
    if not deciding:
        return
    inside = {span.span_id for run in runs for span in run.work.spans}
    addresses = Addresses(runs, trace.spans)
    for event in sorted(deciding, key=lambda event: (event.start, event.span_id, event.record)):
        if (event.kind is Kind.ADDENDUM or event.span_id not in inside) and (
            owner := addresses.run_at(event.span_id)
        ):
            owner.approvals += event.approvals
