"""When a run's top span arrives: whether what was graded without it can stand, so that it is not graded twice."""

from cleanstretch.grading.assembly.work import ModelWork, ToolWork, Work
from cleanstretch.grading.runs.run import RunGrading
from cleanstretch.model.events import Context
from cleanstretch.model.policy.policy import AgentPolicy


def continues(run: RunGrading, provisional: RunGrading) -> bool:
    """True only if playing `run` afresh would pass through the very state that `provisional` is in."""
    one, other = run.identity, provisional.identity
    played = provisional.timeline.played
    return (
        run.tree.top is not None
        and one.entry is other.entry
        and (one.environment, one.tenant, one.context.job)
        == (other.environment, other.tenant, other.context.job)
        and _start_is_immaterial(one.entry, run, provisional)
        and _same_opening(run, provisional)
        # What becomes of a call with no span depends on the spans around it.
        and not (provisional.work.agents or any(step.recovered for step in provisional.calls))
        and len(played) <= len(run.work.sequence)
        and all(map(_same_work, played, run.work.sequence))
    )


def _start_is_immaterial(entry: AgentPolicy, run: RunGrading, provisional: RunGrading) -> bool:
    """The top span moves the run's start, and may rename its agent. Users' own rules can see both."""
    if entry.rules or entry.detectors or entry.waivers or not (run.start and provisional.start):
        return False
    seconds = (max(span.end for span in run.work.spans) - min(run.start, provisional.start)) / 1e9
    budgets = (entry.budget, *(job.budget for job in entry.jobs.values()))
    return all(seconds <= budget.duration for budget in budgets if budget and budget.duration)


def _same_opening(run: RunGrading, provisional: RunGrading) -> bool:
    one, other = run.opening, provisional.opening
    return (
        (one.model and one.model.span) is (other.model and other.model.span)
        and (one.lost, len(one.moments)) == (other.lost, len(other.moments))
        and run.earlier_turns == provisional.earlier_turns
    )


def _same_work(one: Work, other: Work) -> bool:
    if one.span is not other.span or one.lane or other.lane or _marks(one.context) != _marks(other.context):
        return False
    if isinstance(one, ModelWork):
        return isinstance(other, ModelWork) and one.exchange == other.exchange
    return isinstance(other, ToolWork) and (one.call, one.queries, one.paused, one.delegates) == (
        other.call,
        other.queries,
        other.paused,
        other.delegates,
    )


def _marks(context: Context | None) -> object:
    return (context.draft, context.approval) if context and (context.draft or context.approval) else None
