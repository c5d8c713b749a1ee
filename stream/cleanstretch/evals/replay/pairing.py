"""Makes one step of a call that both the decorator and a framework reported."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable

from cleanstretch.agent.spans import SCOPE
from cleanstretch.ingest.otlp.records import Span

_WORD = re.compile(r"\w+")
_SLACK = 1_000_000
"""Nanoseconds. Some instrumentations round their times."""


def nest_under_framework(spans: Iterable[Span]) -> None:
    """LangChain's instrumentation does not make its spans current, so the decorator's falls outside them.

    Each gets as its parent the framework's span for that tool which was open then, and of several the one
    that shares most of its arguments.
    """
    ours: dict[str, list[Span]] = defaultdict(list)
    theirs: dict[str, deque[Span]] = defaultdict(deque)
    for span in sorted(spans, key=lambda span: span.start):
        if name := span.attributes.get("gen_ai.tool.name") or span.attributes.get("tool.name"):
            (ours if span.source.scope == SCOPE else theirs)[str(name)].append(span)
    for name, calls in ours.items():
        parents = {call.parent_id for call in calls}
        reported = {span.span_id for span in theirs[name]}
        _pair(
            [call for call in calls if call.parent_id not in reported],
            deque(span for span in theirs[name] if span.span_id not in parents),
        )


def _pair(calls: list[Span], waiting: deque[Span]) -> None:
    running: list[tuple[Span, set[str]]] = []
    for call in calls:
        while waiting and waiting[0].start <= call.start + _SLACK:
            span = waiting.popleft()
            running.append((span, set(_WORD.findall(" ".join(map(str, span.attributes.values()))))))
        running = [entry for entry in running if entry[0].end + _SLACK >= call.start]
        sent = set(_WORD.findall(call.attributes.get("gen_ai.tool.call.arguments", "")))
        if running:
            shared = [len(sent & words) for _, words in running]
            call.parent_id = running.pop(shared.index(max(shared)))[0].span_id
