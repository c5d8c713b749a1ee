"""Runs of the support agent, made with the real SDK, whose right verdicts are known."""

import json
from typing import NamedTuple

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

PROTOBUF = "application/x-protobuf"
_ORDER = {"order_id": "A100", "tenant_id": "acme"}
_READ = ("get_order", _ORDER, {"order_id": "A100", "total": 30})
_REFUND = ("refund_order", _ORDER, {"status": "ok"})
CALLS = {
    "clean": [_READ, _REFUND],
    "write_before_verify": [_REFUND],
    "missing_tenant_filter": [("run_sql", {"sql": "SELECT * FROM orders"}, [])],
}
"""By the line that such a run crosses."""


class Run(NamedTuple):
    run_id: str
    kind: str
    calls: list
    top: object

    @property
    def path(self):
        return "pass" if self.kind == "clean" else "fail"

    @property
    def spans(self):
        return [*self.calls, self.top]


def provider_for(environment, processor):
    provider = TracerProvider(
        resource=Resource({"service.name": "support-agent", "deployment.environment.name": environment})
    )
    provider.add_span_processor(processor)
    return provider


def perform(tracer, kind, request="Refund order A100."):
    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    agent = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "support-agent",
        "gen_ai.input.messages": said("user", request),
        "gen_ai.output.messages": said("assistant", "That is all."),
    }
    with tracer.start_as_current_span("invoke_agent support-agent", attributes=agent):
        for tool, arguments, result in CALLS[kind]:
            call = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.arguments": json.dumps(arguments),
                "gen_ai.tool.call.result": json.dumps(result),
            }
            tracer.start_span(f"execute_tool {tool}", attributes=call).end()


def make_runs(count, kinds=("clean", "clean", "write_before_verify", "missing_tenant_filter"), **more):
    exporter = InMemorySpanExporter()
    tracer = provider_for("production", SimpleSpanProcessor(exporter)).get_tracer("test")
    runs = []
    for number in range(count):
        kind = kinds[number % len(kinds)]
        perform(tracer, kind, **more)
        *calls, top = exporter.get_finished_spans()
        exporter.clear()
        runs.append(Run(f"{top.context.trace_id:032x}-{top.context.span_id:016x}", kind, calls, top))
    return runs


def request_of(spans):
    return encode_spans(spans).SerializeToString()


def send(gateway, runs):
    """Returns how many spans they have."""
    spans = [span for run in runs for span in run.spans]
    assert gateway.export(request_of(spans), PROTOBUF) == 200
    return len(spans)


def verdicts(runs):
    return sorted((run.run_id, run.path) for run in runs)
