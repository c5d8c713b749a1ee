"""Adds newly arrived spans to a run's detectors without reading the run again."""

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.assembly.tree import Branch, Forest
from cleanstretch.grading.assembly.work import RunWork, collect_work, is_mirror
from cleanstretch.grading.runs.run import RunGrading
from cleanstretch.model.events import Context, Event, Kind

_CALLS = (Kind.MODEL, Kind.TOOL)
_RESHAPING = (Kind.AGENT, Kind.WORKFLOW, Kind.ADDENDUM)
_CONTEXTS_KEPT = 16


class Tail:
    """The growing end of a provisional run. It accepts only spans that change nothing already graded."""

    def __init__(self, trace: Trace, run: RunGrading) -> None:
        self._trace = trace
        self.run = run
        self.grown = False
        """Whether spans were added. The detectors have then seen spans that the rest of `run` has not."""
        self.sealed = not run.extensible
        """It takes no more spans."""
        self._children: dict[str, list[Event]] = {}
        self._contexts: list[Context | None] = [None]
        self._call_ends: dict[str, int] = {}
        self._latest_start = 0
        self._last_model: Event | None = None
        self._note(list(trace.spans.values()), run.work)

    def extend(self, news: list[Event]) -> bool:
        """False, with nothing changed, if the spans are out of order or could change whose run it is."""
        spans = {span.span_id: span for span in news}
        if self.sealed or not all(self._comes_after(span, spans) for span in news):
            return False
        # Database and HTTP spans may have come in a batch before their tool's.
        below = [
            child for span in news if span.kind in _CALLS for child in self._children.get(span.span_id, ())
        ]
        for span in below:
            if span.kind in _CALLS or span.kind in _RESHAPING:
                return False
            spans[span.span_id] = span
            below += self._children.get(span.span_id, ())
        forest = Forest(spans)
        work = collect_work(forest, [Branch(root) for root in forest.roots], self._trace.spans)
        self.run.extend(work)
        self._note(news, work)
        self.grown = True
        return True

    def _comes_after(self, span: Event, batch: dict[str, Event]) -> bool:
        if span.kind in _RESHAPING or not span.parent_id or span.remote_parent:
            return False
        if span.parent_id in self._trace.spans and span.parent_id not in batch:
            return False
        if span.kind not in _CALLS:
            context = span.context
            if span.approvals or span.paused or (span.guard and span.guard.decision == "deny"):
                return False
            return context in self._contexts and not (context and (context.approval or context.draft))
        if span.kind is Kind.MODEL and (self._last_model is None or is_mirror(self._last_model, span)):
            # The first input holds the earlier turns, which go before everything. A mirror has been played.
            return False
        if span.call and span.start < self._call_ends.get(span.call.id, 0):
            return False  # Another report of a call that has been played.
        return span.start > self._latest_start and span.context in self._contexts

    def _note(self, spans: list[Event], work: RunWork) -> None:
        for span in spans:
            self._children.setdefault(span.parent_id, []).append(span)
            if len(self._contexts) < _CONTEXTS_KEPT and span.context not in self._contexts:
                self._contexts.append(span.context)
            if span.kind in _CALLS or (span.guard and span.guard.decision == "deny"):
                self._latest_start = max(self._latest_start, span.start)
                if span.call and span.call.id:
                    self._call_ends[span.call.id] = span.end
        if work.models:
            self._last_model = work.models[-1].span
