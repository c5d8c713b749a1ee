"""Takes the spans of every tracer provider in the agent's process, in place of its own exporters."""

import secrets
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import SpanKind

from cleanstretch.agent.spans import SCOPE
from cleanstretch.evals.child.channel import Channel
from cleanstretch.evals.child.frameworks import answered
from cleanstretch.evals.child.undecorated import stop_unless_decorated
from cleanstretch.evals.sdk_spans import span_fields

_ANSWERED_SCOPES = (SCOPE, "pydantic-ai")
"""Every tool that these report is one that the sandbox reaches."""


class _UnseededIds(RandomIdGenerator):
    """The SDK's ids repeat when an agent seeds `random`, and one call would take another's place."""

    def generate_span_id(self) -> int:
        return secrets.randbits(64) or 1


class _Forwarder(SpanProcessor):
    def __init__(self, channel: Channel, guarded: list[str]) -> None:
        self._channel = channel
        self._guarded = guarded

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        """A framework opens a tool's span before it runs the tool, which is the last moment to stop it."""
        attributes = span.attributes
        operation, _, subject = span.name.partition(" ")
        if attributes.get("gen_ai.operation.name", "execute_tool") != "execute_tool":
            return
        declared = attributes.get("gen_ai.tool.name") or attributes.get("tool.name")
        name = str(declared or (subject if operation == "execute_tool" else ""))
        name = name or (span.name if span.name in self._guarded else "")
        # An MCP client's span comes before the patched call, and a server's would come only after it.
        is_mcp_client = span.kind == SpanKind.CLIENT and span.instrumentation_scope.name == "fastmcp"
        if name and not (
            name in answered or is_mcp_client or span.instrumentation_scope.name in _ANSWERED_SCOPES
        ):
            stop_unless_decorated(self._channel, name)

    def on_end(self, span: ReadableSpan) -> None:
        self._channel.tell("span", span_fields(span))


def capture_spans(channel: Channel, guarded: list[str]) -> None:
    """`guarded` are the known tools: a span that bears only the name of one is taken for its call.

    The SDK has no way to reach providers that others make, so its class is patched. Exporters are left out,
    or an injected fault would reach the production Collector. Processors that only enrich spans stay.
    """
    create, add = TracerProvider.__init__, TracerProvider.add_span_processor
    forwarder = _Forwarder(channel, guarded)

    def create_capturing(provider: TracerProvider, *args: Any, **kwargs: Any) -> None:
        create(provider, *args, **kwargs)
        provider.sampler, provider.id_generator = ALWAYS_ON, _UnseededIds()
        add(provider, forwarder)

    def add_unless_exporting(provider: TracerProvider, span_processor: SpanProcessor) -> None:
        if not isinstance(span_processor, BatchSpanProcessor | SimpleSpanProcessor):
            add(provider, span_processor)
            # Sent again after each one, so that the copy which `eval` keeps has all they added.
            add(provider, forwarder)

    TracerProvider.__init__ = create_capturing  # type: ignore[assignment,method-assign]
    TracerProvider.add_span_processor = add_unless_exporting  # type: ignore[assignment,method-assign]
