"""The files in deploy/collector/, in a real Collector."""

import random
import re
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from urllib.request import Request

import pytest
from aiokafka.partitioner import DefaultPartitioner
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from cleanstretch.ingest.otlp.decode import decode
from tests.stack.parts.collector import CONFIGS, Collector
from tests.stack.parts.receiver import Receiver
from tests.stack.parts.server import fetch, wait_until
from tests.support import leaks
from tests.support.captures import requests_in
from tests.support.exports import attributes
from tests.support.exports import spans_in as spans_of
from tests.support.otlp_requests import as_json

DATA = Path(__file__).parents[2] / "data"
CONTENT = "order 4471 of a customer"


@pytest.fixture
def vendor():
    with Receiver() as server:
        yield server


def with_add_on(folder, receiver, vendor, percentage, **env):
    return Collector(
        folder,
        [Path(__file__).with_name("users-collector.yaml"), CONFIGS / "add-on.yaml"],
        CLEANSTRETCH_OTLP_URL=receiver.url,
        VENDOR_URL=vendor.url,
        SAMPLING_PERCENTAGE=str(percentage),
        **env,
    )


@contextmanager
def tracer_for(collector):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{collector.http_url}/v1/traces")))
    yield provider.get_tracer("test")
    provider.shutdown()


def send_runs(collector, count, result=CONTENT):
    """Through the real SDK: each run is a trace of an agent span and a tool span."""
    call = {"gen_ai.tool.call.arguments": CONTENT, "gen_ai.tool.call.result": result}
    with tracer_for(collector) as tracer:
        for _ in range(count):
            with tracer.start_as_current_span("agent", attributes={"gen_ai.prompt.version": "7"}) as agent:
                agent.add_event("gen_ai.user.message", {"content": CONTENT})
                tracer.start_span("tool", attributes=call | {"gen_ai.tool.name": "get_order"}).end()


def send_capture(collector, file):
    """Returns how many spans or log records it holds."""
    signal = "logs" if ".logs." in file.name else "traces"
    records = 0
    for body, content_type in requests_in(file):
        post(collector, body, signal, content_type)
        batch = decode(body, signal, "json" if "json" in content_type else "protobuf")
        records += len(batch.spans) + len(batch.logs)
    return records


def post(collector, body, signal="traces", content_type="application/json"):
    fetch(Request(f"{collector.http_url}/v1/{signal}", body, {"Content-Type": content_type}))


def received(receiver):
    return b"".join(each.body for each in receiver.posts)


def spans_in(bodies):
    requests = map(ExportTraceServiceRequest.FromString, bodies)
    scopes = (
        scope for each in requests for resource in each.resource_spans for scope in resource.scope_spans
    )
    return [span for scope in scopes for span in scope.spans]


def logs_in(bodies):
    requests = map(ExportLogsServiceRequest.FromString, bodies)
    scopes = (scope for each in requests for resource in each.resource_logs for scope in resource.scope_logs)
    return [record for scope in scopes for record in scope.log_records]


def spans_at(receiver):
    return spans_in(receiver.bodies("/v1/traces"))


def records_at(receiver):
    return spans_at(receiver) + logs_in(receiver.bodies("/v1/logs"))


def test_the_configurations_are_valid(tmp_path, receiver, vendor):
    kafka = [CONFIGS / "base.yaml", CONFIGS / "kafka.yaml"]
    for collector in (
        Collector.direct(tmp_path, receiver.url),
        Collector(tmp_path, kafka, COLLECTOR_KAFKA_BROKER="127.0.0.1:9092"),
        with_add_on(tmp_path, receiver, vendor, 50),
    ):
        result = collector.validate()
        assert result.returncode == 0, result.stderr


def test_a_missing_destination_stops_the_collector_at_start(tmp_path):
    result = Collector.direct(tmp_path, "").validate()
    assert result.returncode != 0
    assert "endpoint" in result.stderr


def test_queued_spans_outlive_an_outage_and_a_kill(tmp_path, receiver):
    receiver.status = HTTPStatus.SERVICE_UNAVAILABLE
    with Collector.direct(tmp_path, receiver.url, CLEANSTRETCH_TOKEN="a-token") as collector:
        send_runs(collector, 50)
        metrics = fetch(f"http://{collector.metrics_address}/metrics").decode()
        assert re.search(
            r'^otelcol_exporter_queue_size\{.*exporter=".+/cleanstretch".*\} [1-9]', metrics, re.M
        )
        collector.kill()
        receiver.status = HTTPStatus.OK
        collector.start()
        wait_until(lambda: len({span.span_id for span in spans_at(receiver)}) == 100, "every span")
    assert receiver.posts[0].headers["Authorization"] == "Bearer a-token"


def test_kafka_gets_each_trace_on_the_partition_that_the_gateway_would_choose(tmp_path, kafka):
    large = random.Random(0).randbytes(3 * 2**20).hex()
    with Collector.to_kafka(tmp_path / "collector", kafka) as collector:
        send_runs(collector, 40)
        send_runs(collector, 1, result=large)
        logs = send_capture(collector, DATA / "traces/google-adk/clean.logs.jsonl.gz")

        def values(topic):
            return [message.value for message in kafka.messages(topic)]

        wait_until(lambda: len(spans_in(values("otlp_spans"))) == 82, "every span")
        wait_until(lambda: len(logs_in(values("otlp_logs"))) == logs, "every log record")

    partitions = list(range(4))
    for topic, records_in in (("otlp_spans", spans_in), ("otlp_logs", logs_in)):
        for message in kafka.messages(topic):
            assert {record.trace_id.hex() for record in records_in([message.value])} == {message.key.decode()}
            assert message.partition == DefaultPartitioner()(message.key, partitions, partitions)


def test_the_add_on_branches_off_before_sampling_and_strips_the_rest(tmp_path, receiver, vendor):
    with with_add_on(tmp_path, receiver, vendor, 50) as collector:
        send_runs(collector, 200)
        wait_until(lambda: len(spans_at(receiver)) == 400, "every span")
        collector.stop()  # drains the vendor's queue

    assert all(CONTENT in str(span) for span in spans_at(receiver))
    sampled = spans_at(vendor)
    assert 0 < len(sampled) < 400
    assert not any(CONTENT in str(span) for span in sampled)
    assert {pair.key for span in sampled for pair in span.attributes} == {
        "gen_ai.prompt.version",
        "gen_ai.tool.name",
    }
    assert {event.name for span in sampled for event in span.events} == {"gen_ai.user.message"}


def test_the_add_on_strips_the_content_of_every_captured_framework(tmp_path, receiver, vendor):
    # An order, an address, a statement and two system prompts, as they appear in the captures.
    content = re.compile(rb"A100|@example\.|SELECT |You are (?:a support|an expert)")
    with with_add_on(tmp_path, receiver, vendor, 100) as collector:
        sent = sum(send_capture(collector, file) for file in sorted(DATA.glob("traces*/*/*.gz")))
        collector.stop()  # drains the vendor's queue

    assert len(records_at(vendor)) == sent > 1000
    assert len(set(content.findall(received(receiver)))) == 5
    assert content.findall(received(vendor)) == []
    spans = spans_at(vendor)
    assert "span" not in {span.name for span in spans}
    kept = {pair.key for span in spans for pair in span.attributes}
    assert {"gen_ai.usage.input_tokens", "llm.token_count.total", "ai.toolCall.name", "http.route"} <= kept


def test_the_add_on_passes_no_sensitive_value_from_any_place(tmp_path, receiver, vendor):
    with with_add_on(tmp_path, receiver, vendor, 100) as collector:
        post(collector, as_json(leaks.sensitive_spans()))
        post(collector, as_json(leaks.sensitive_logs()), "logs")
        wait_until(lambda: len(receiver.posts) == len(vendor.posts) == 2, "both requests")
    assert all(value.encode() in received(receiver) for value in leaks.VALUES)
    assert len(records_at(vendor)) == len(records_at(receiver))
    leaks.assert_free_of_them(received(vendor), "the other exporter")


def test_the_add_on_keeps_what_it_is_told_to(tmp_path, receiver, vendor):
    settings = {"COLLECTOR_PLAIN_SERVICES": "cart|shop", "COLLECTOR_KEEP_ATTRIBUTES": "team|app[.]plan"}
    with with_add_on(tmp_path, receiver, vendor, 100, **settings) as collector:
        for service in ("cart", "cart-agent"):
            request = leaks.sensitive_spans()
            request["resourceSpans"][0]["resource"]["attributes"] = attributes({"service.name": service})
            spans_of(request)[0]["attributes"] += attributes({"app.plan": "gold"})
            post(collector, as_json(request))
        wait_until(lambda: len(vendor.posts) == 2, "both requests")
    seen = {
        (b"cart-agent" in body, leaks.KEY.encode() in body, b"gold" in body)
        for body in vendor.bodies("/v1/traces")
    }
    assert seen == {(False, True, True), (True, False, True)}


def test_a_large_request_passes_and_a_dropped_one_is_counted_as_the_alert_expects(tmp_path, receiver):
    with Collector.direct(tmp_path, receiver.url) as collector:
        send_runs(collector, 1, result="x" * (25 << 20))
        wait_until(lambda: len(spans_at(receiver)) == 2, "a request past the default limit")
        receiver.status = HTTPStatus.UNAUTHORIZED
        send_runs(collector, 1)
        dropped = re.compile(
            rb'^otelcol_exporter_send_failed_spans\{.*exporter=".+/cleanstretch".*\} 2$', re.M
        )
        wait_until(lambda: dropped.search(fetch(f"http://{collector.metrics_address}/metrics")), "the count")
