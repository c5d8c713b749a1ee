"""A tracer provider for a program that has none."""

import os

from opentelemetry import trace

_BATCH_MILLISECONDS = 200
"""The SDK's five seconds would be most of the time that an alert takes."""


def configure(
    service: str, *, environment: str | None = None, version: str | None = None, endpoint: str | None = None
) -> None:
    """Sends spans over OTLP/HTTP. Does nothing if the program has already set a tracer provider.

    `endpoint` is a base address such as http://localhost:4318. The OTEL_* variables apply as usual.
    """
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    given = {"service.name": service, "deployment.environment.name": environment, "service.version": version}
    provider = TracerProvider(resource=Resource.create({key: value for key, value in given.items() if value}))
    exporter = OTLPSpanExporter(f"{endpoint.rstrip('/')}/v1/traces" if endpoint else None)
    if "OTEL_BSP_SCHEDULE_DELAY" in os.environ:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    else:
        provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=_BATCH_MILLISECONDS))
    trace.set_tracer_provider(provider)
