"""Records each decision as a span, so that it reaches the ledger with the run's own."""

from typing import Any

from opentelemetry import trace

from cleanstretch.agent.payloads import as_attribute, encodable
from cleanstretch.agent.spans import attributes_of, captures_content, enclosing
from cleanstretch.guard.decisions import GuardEvent
from cleanstretch.ingest.dialects import approvals, guard

SCOPE = "cleanstretch.guard"
_NAMELESS = ("*", "unknown")


class SpanRecorder:
    """A `Listener`. Its spans end at once, under the current one, so they leave before the call returns."""

    def __init__(self, provider: trace.TracerProvider | None = None) -> None:
        """By default the provider of the enclosing `agent.run`, or else the process's."""
        self._is_given = provider is not None
        self._tracer = trace.get_tracer(SCOPE, tracer_provider=provider)

    def __call__(self, event: GuardEvent) -> None:
        provider, inherited = enclosing.get() or (None, {})
        tracer = provider.get_tracer(SCOPE) if provider and not self._is_given else self._tracer
        span = tracer.start_span(encodable(f"guard {event.decision.tool or 'reply'}"))
        try:
            if span.is_recording():
                agent = None if event.subject.agent in _NAMELESS else event.subject.agent
                span.set_attributes(attributes_of({"gen_ai.agent.name": agent, **inherited, **_said(event)}))
        finally:
            span.end()


def _said(event: GuardEvent) -> dict[str, Any]:
    decision = event.decision
    said: dict[str, Any] = {
        guard.DECISION: decision.decision,
        guard.TOOL: decision.tool or None,
        guard.CALL_ID: decision.call_id or None,
        guard.CAUSE: decision.cause or None,
        guard.DETECTORS: ",".join(decision.detectors) or None,
        guard.OBSERVED: decision.observed,
        guard.WRITES: decision.writes or None,
    }
    if event.kind not in ("call", "reply"):
        said |= {approvals.DECISION: event.kind, approvals.BY: event.by or None}
    if captures_content():
        said[guard.REASON] = decision.reason or None
        # What was simply allowed is in the run's own spans, but for a write that never ends.
        if decision.tool and (decision.writes or decision.reason or event.kind != "call"):
            said[guard.ARGUMENTS] = as_attribute({} if decision.arguments is None else decision.arguments)
        elif not decision.tool and not decision.allowed:
            said[guard.TEXT] = event.text
    return said
