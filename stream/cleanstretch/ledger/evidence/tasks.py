"""A task that pauses for approval is several runs, and leaves one mark: its last run's fact stands for all."""

from msgspec.structs import replace

from cleanstretch.grading.runs.identity import UNVERSIONED
from cleanstretch.ledger.evidence.marks import ActionFact, Fact


def task_of(fact: Fact) -> Fact:
    """The fact of the whole task, up to the end of this run."""
    before = fact.before
    if before is None:
        return replace(fact, resumed_by=[]) if fact.resumed_by else fact
    actions = {action.name: action for action in before.actions}
    for action in fact.actions:
        actions[action.name] = _joined(actions.get(action.name), action)
    outcomes = (fact.outcome, before.outcome)
    # It is the work of the release that proposed its calls, unless another went on with it and erred.
    erred = fact.release != UNVERSIONED and (fact.path == "fail" or fact.crashed)
    labelled = fact if fact.label or not before.label else before
    return replace(
        fact,
        release=fact.release if erred or before.release == UNVERSIONED else before.release,
        start_ns=min(before.start_ns, fact.start_ns),
        outcome="fail" if "fail" in outcomes else "pass" if "pass" in outcomes else "unknown",
        actions=list(actions.values()),
        unchecked=fact.unchecked or before.unchecked,
        incomplete=fact.incomplete or before.incomplete,
        crashed=fact.crashed or before.crashed,
        sampled=fact.sampled or before.sampled,
        lines=sorted({*before.lines, *fact.lines}),
        faults=sorted({*before.faults, *fact.faults}),
        shared_lines=sorted({*before.shared_lines, *fact.shared_lines}),
        dismissed=sorted({*before.dismissed, *fact.dismissed}),
        failed_ns=max(before.failed_ns, fact.failed_ns),
        drawn=labelled.drawn,
        label=labelled.label,
        before=None,
        resumed_by=[],
    )


def _joined(before: ActionFact | None, later: ActionFact) -> ActionFact:
    if before is None:
        return later
    undecided = any(one.done and not one.decided for one in (before, later))
    return replace(
        later,
        done=before.done or later.done,
        overruled=before.overruled or later.overruled,
        decided=(before.decided or later.decided) and not undecided,
    )
