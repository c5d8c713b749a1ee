"""A refund agent that reports through the real SDK, each span as it ends."""

from contextlib import contextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from cleanstretch import agent


@agent.tool
def get_order(order_id):
    return {"order_id": order_id} if order_id else {"error": "No such order."}


@agent.tool
def refund_order(order_id):
    return {"status": "ok"}


@contextmanager
def support_run(server, environment="production", headers=None):
    resource = Resource({"service.name": "support-agent", "deployment.environment.name": environment})
    provider = TracerProvider(resource=resource)
    exporter = OTLPSpanExporter(f"{server.otlp_http}/v1/traces", headers=headers)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with agent.run("support-agent", "Refund order A100.", provider=provider) as run:
        yield run
        run.answer("That is all.")
    provider.shutdown()


def refund(server, *, blind=False, **options):
    with support_run(server, **options) as run:
        if not blind:
            get_order("A100")
        refund_order("A100")
    return run.id
