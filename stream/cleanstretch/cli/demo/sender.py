"""The OpenTelemetry SDK and its OTLP exporter, with the demo's clock on every span."""

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

from cleanstretch.cli.demo.clocks import Clock
from cleanstretch.model.errors import CleanstretchError

_CONTENT = ("gen_ai.input.", "gen_ai.output.", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result")


class NotSentError(CleanstretchError):
    pass


class Sender(SpanProcessor):
    """Holds ended spans until `send`, which unlike the SDK's own processors says when they did not arrive."""

    def __init__(self, endpoint: str, clock: Clock) -> None:
        self.clock = clock
        self.capture_content = True
        self.provider = TracerProvider(
            resource=Resource({"service.name": "demo-shop"}), shutdown_on_exit=False
        )
        self.provider.add_span_processor(self)
        self._url = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces"
        self._exporter = OTLPSpanExporter(self._url)
        self._starts: dict[int, int] = {}
        self._ended: list[ReadableSpan] = []

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        self._starts[span.context.span_id] = self.clock.now()

    def on_end(self, span: ReadableSpan) -> None:
        now, attributes = self.clock.now(), span.attributes or {}
        if not self.capture_content:
            attributes = {key: value for key, value in attributes.items() if not key.startswith(_CONTENT)}
        self._ended.append(
            ReadableSpan(
                span.name,
                span.context,
                span.parent,
                span.resource,
                attributes,
                [Event(event.name, event.attributes, now) for event in span.events],
                kind=span.kind,
                status=span.status,
                start_time=self._starts.pop(span.context.span_id),
                end_time=now,
                instrumentation_scope=span.instrumentation_scope,
            )
        )

    def discard(self) -> None:
        self._ended = []

    def send(self) -> None:
        spans, self._ended = self._ended, []
        if spans and self._exporter.export(spans) is not SpanExportResult.SUCCESS:
            raise NotSentError(f"{self._url} did not take the spans. Is it an OTLP/HTTP port, such as 4318?")
