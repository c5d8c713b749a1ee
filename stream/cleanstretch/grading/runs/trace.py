"""Grades the runs of one trace."""

from msgspec import Struct

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.assembly.tree import Forest
from cleanstretch.grading.assembly.work import collect_work
from cleanstretch.grading.outcomes.approvals import lacks_approval
from cleanstretch.grading.runs.addressing import Addresses
from cleanstretch.grading.runs.identity import conversation_key, identify
from cleanstretch.grading.runs.run import RunGrading, TraceContext
from cleanstretch.grading.runs.turns import TurnQuery, TurnSource
from cleanstretch.model import limits
from cleanstretch.model.events import Event
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.receipt import Receipt


class TraceGrading(Struct):
    runs: list[RunGrading]
    """Each played as far as its spans go, and not yet finished."""
    recalled: dict[TurnQuery, str]
    """What was asked of the memory, with the mark of each answer."""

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
    runs = []
    for tree in forest.runs():
        work = collect_work(forest, tree.branches, spans)
        runs.append(RunGrading(tree, work, identify(tree, work, policy, agent), trace_context))
    _share_outside_checks(runs, spans, loose_addenda)
    if trace.addenda:
        _share_approvals(runs, trace)

    grading = TraceGrading(runs, {})
    turns_here: dict[str, list[RunGrading]] = {}
    for run in runs:
        identity = run.identity
        if conversation := identity.context.conversation:
            key = conversation_key(identity.agent, identity.environment, identity.tenant or "", conversation)
            here = turns_here.setdefault(key, [])
            if not run.opening.shows_earlier_calls or lacks_approval(
                identity.entry, identity.environment, run.work
            ):
                query = TurnQuery(key, run.start, trace.trace_id)
                earlier_turns = turn_source.recall(query)
                grading.recalled[query] = earlier_turns.mark
                earlier = earlier_turns.turns + [turn.finish() for turn in here[-limits.REMEMBERED_TURNS :]]
                run.earlier_turns = sorted(earlier, key=lambda turn: turn.start_ns)
            here.append(run)
        run.play()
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


def _share_approvals(runs: list[RunGrading], trace: Trace) -> None:
    posted = [addendum for addendum in trace.addenda.values() if addendum.approvals]
    if not posted:
        return
    addresses = Addresses(runs, trace.spans)
    for addendum in sorted(posted, key=lambda addendum: addendum.start):
        if owner := addresses.run_at(addendum.span_id):
            owner.approvals += addendum.approvals
