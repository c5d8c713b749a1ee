"""What one run of a trace with many runs needs to be graded again alone, when a check of its outcome arrives."""

from msgspec import Struct

from cleanstretch.grading.assembly.tree import Branch, Forest, RunTree
from cleanstretch.grading.assembly.work import collect_work
from cleanstretch.grading.runs.identity import identify
from cleanstretch.grading.runs.run import RunGrading, TraceContext
from cleanstretch.grading.runs.turns import unsaved_key
from cleanstretch.model.events import LOST_SPAN, CallDecision, Context, Event
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.run import Check

_BORROWED_SPANS = 16
"""A run whose inputs are pieced together from more of other runs' spans gets no excerpt."""


class Excerpt(Struct, omit_defaults=True):
    """The arguments with which its run was built and played, but for its checks."""

    top: str
    branches: list[tuple[str, Context | None]]
    spans: list[Event]
    has_hole: bool = False
    overflowed: bool = False
    approvals: list[CallDecision] = []
    occurrences: dict[str, int] = {}
    numbers: dict[str, int] = {}
    earlier_turns: list[str] = []
    """The receipt keys of the earlier turns that it was shown."""


def excerpt_of(run: RunGrading) -> Excerpt | None:
    """The excerpt of a finished run, or None if it cannot be graded alone."""
    tree, trace = run.tree, run.trace
    if tree.top is None:
        return None
    spans = {span.span_id: span for span in (tree.top, *run.work.spans)}
    own = len(spans)
    wanted = [LOST_SPAN, *(base for span in spans.values() for base in _bases(span))]
    for span_id in wanted:
        if span_id not in spans and (span := trace.spans.get(span_id)):
            spans[span_id] = span
            wanted += _bases(span)
            if len(spans) > own + _BORROWED_SPANS:
                return None
    occurrences: dict[str, int] = {}
    for step in run.calls:
        call, _, count = step.key.rpartition(":")
        occurrences.setdefault(call, int(count) - 1)
    return Excerpt(
        tree.top.span_id,
        [(branch.span.span_id, branch.inherited) for branch in tree.branches],
        list(spans.values()),
        tree.has_hole,
        trace.overflowed,
        run.approvals,
        occurrences,
        run.numbers,
        list(map(unsaved_key, run.earlier_turns)),
    )


def grade_excerpt(
    excerpt: Excerpt, policy: Policy, rungs: dict[str, str], earlier_turns: list[Receipt], checks: list[Check]
) -> Receipt | None:
    """None if its findings now differ in a way that renumbers those of the trace's other runs."""
    spans = {span.span_id: span for span in excerpt.spans}
    top = spans[excerpt.top]
    branches = [Branch(spans[span_id], inherited) for span_id, inherited in excerpt.branches]
    tree = RunTree(top, branches, has_hole=excerpt.has_hole)
    work = collect_work(Forest(spans), branches, spans)
    trace = TraceContext(
        top.trace_id, spans, excerpt.overflowed, rungs, dict(excerpt.occurrences), crowded=True
    )
    run = RunGrading(tree, work, identify(tree, work, policy, None), trace)
    trace.finders = {finding_id: {run.run_id: number} for finding_id, number in excerpt.numbers.items()}
    run.checks, run.approvals = checks, excerpt.approvals
    run.play(earlier_turns)
    receipt = run.finish()
    return receipt if run.numbers == excerpt.numbers else None


def _bases(span: Event) -> tuple[str, ...]:
    return (span.exchange.input_base, span.exchange.instructions_base) if span.exchange else ()
