"""What the pytest fixture gives a test: the spans that it produced, graded."""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

import msgspec
from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

from cleanstretch.evals.sdk_spans import span_fields
from cleanstretch.grading.offline import FilePath, grade
from cleanstretch.ingest.otlp.records import Batch, Span
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.receipt import Receipt


class _Collector(SpanProcessor):
    """A processor cannot be taken off a provider, so one stays and serves whichever test is running."""

    def __init__(self) -> None:
        self.spans: list[ReadableSpan] | None = None
        self.providers: WeakSet[TracerProvider] = WeakSet()

    def on_end(self, span: ReadableSpan) -> None:
        if (spans := self.spans) is not None:
            spans.append(span)


_collector = _Collector()


class AgentRuns:
    def __init__(self, spans: list[ReadableSpan]) -> None:
        self._spans = spans

    def watch(self, provider: TracerProvider) -> None:
        """Also collects from a tracer provider that is not the global one."""
        if provider not in _collector.providers:
            _collector.providers.add(provider)
            provider.add_span_processor(_collector)

    def receipts(self, policy: Policy | FilePath | None = None, *, agent: str | None = None) -> list[Receipt]:
        """One for each run so far, in order of start time."""
        spans = [msgspec.convert(span_fields(span), Span) for span in self._spans]
        return list(grade([Batch(spans)], policy, agent=agent))

    def assert_clean(
        self, policy: Policy | FilePath | None = None, *, agent: str | None = None
    ) -> list[Receipt]:
        """Fails if there was no run, if a path failed or is unknown, or if an outcome failed."""
        __tracebackhide__ = True
        receipts = self.receipts(policy, agent=agent)
        if not receipts:
            raise AssertionError("The test produced no run: no agent, model or tool span has ended.")
        if problems := [f"{one.agent}: {problem}" for one in receipts for problem in _problems(one)]:
            raise AssertionError("\n".join(problems))
        return receipts


def _problems(receipt: Receipt) -> Iterator[str]:
    for finding in receipt.findings:
        if finding.fails_path:
            yield f"{finding.detector} ({finding.severity}): {finding.message}"
    for gap in receipt.unchecked:
        yield f"path unknown: {gap.reason} {gap.remedy}"
    for check in receipt.checks:
        if check.passed is False:
            yield f"the check {check.name!r} failed. {check.detail}".strip()


@contextmanager
def collecting() -> Iterator[AgentRuns]:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider())
    _collector.spans = []
    runs = AgentRuns(_collector.spans)
    if isinstance(provider := trace.get_tracer_provider(), TracerProvider):
        runs.watch(provider)
    try:
        yield runs
    finally:
        _collector.spans = None
