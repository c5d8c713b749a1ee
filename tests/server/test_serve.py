"""`cleanstretch serve` as a real process, fed by real captures and the real Python exporters."""

import json
import signal

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import cleanstretch
from tests.support.captures import CAPTURES, SUPPORT_POLICY, assert_expected, requests_in
from tests.support.pipeline import DATA
from tests.support.server import Served, eventually, fetch

BLIND = DATA / "traces" / "strands" / "blind_write.otlp.jsonl.gz"
EXPORTERS = {
    "http": lambda server: HttpExporter(f"{server.otlp_http}/v1/traces"),
    "http-gzip": lambda server: HttpExporter(f"{server.otlp_http}/v1/traces", compression=Compression.Gzip),
    "grpc": lambda server: GrpcExporter(server.otlp_grpc),
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("serve"), "--policy", SUPPORT_POLICY) as server:
        yield server


def send(server, capture):
    assert {server.export(*request) for request in requests_in(capture)} == {200}


def is_quiet(server):
    return server.metric("cleanstretch_open_traces") == 0


def test_every_capture_gets_its_expected_result(tmp_path):
    with Served(tmp_path, "--policy", SUPPORT_POLICY) as server:
        for capture in CAPTURES:
            send(server, capture)
        eventually(lambda: is_quiet(server))
        served = server.runs()
        assert server.metric("cleanstretch_runs_total") == len(served)
    for capture in CAPTURES:
        traces = {receipt.trace_id for receipt in cleanstretch.grade(capture)}
        assert_expected(capture, [receipt for receipt in served if receipt["trace_id"] in traces])


def test_content_that_arrives_as_logs_revises_the_run(shared):
    spans, logs = (
        DATA / "traces" / "google-adk" / f"clean.true.{kind}.jsonl.gz" for kind in ("otlp", "logs")
    )
    send(shared, spans)
    (alone,) = cleanstretch.grade(spans, SUPPORT_POLICY)
    (together,) = cleanstretch.grade([spans, logs], SUPPORT_POLICY)
    assert (alone.answer, bool(together.answer)) == (None, True)
    eventually(lambda: is_quiet(shared))
    assert {shared.export(*request, "/v1/logs") for request in requests_in(logs)} == {200}
    eventually(lambda: is_quiet(shared))
    receipt = shared.get(f"/api/runs/{alone.run_id}")
    assert (receipt["revision"], receipt["answer"], receipt["path"]) == (2, together.answer, together.path)


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_findings_show_in_the_metrics_before_the_root_span_is_sent(shared, exporter):
    resource = Resource({"service.name": "support-agent", "deployment.environment.name": exporter})
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(SimpleSpanProcessor(EXPORTERS[exporter](shared)))
    tracer = provider.get_tracer("test")

    def count(detector):
        return shared.metric("cleanstretch_findings_total", detector=detector, environment=exporter)

    root = tracer.start_span("invoke_agent", attributes={"gen_ai.operation.name": "invoke_agent"})
    for detector in ("missing_tenant_filter", "repeated_call", "loop"):
        assert count(detector) == 0
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "run_sql",
            "gen_ai.tool.call.arguments": json.dumps({"sql": "SELECT * FROM orders"}),
            "gen_ai.tool.call.result": "[]",
        }
        tracer.start_span("execute_tool", trace.set_span_in_context(root), attributes=attributes).end()
        assert eventually(lambda detector=detector: count(detector)) == 1
    assert shared.metric("cleanstretch_runs_total", environment=exporter) == 0
    root.end()
    provider.shutdown()

    (receipt,) = eventually(lambda: shared.get(f"/api/runs?environment={exporter}")["runs"])
    assert (receipt["path"], receipt["complete"], len(receipt["steps"])) == ("fail", True, 3)
    assert shared.get(f"/api/runs/{receipt['run_id']}")["steps"][0]["arguments"] == {
        "sql": "SELECT * FROM orders"
    }


def test_series_exist_before_the_first_crossing(shared):
    exposed = fetch(shared.web + "/metrics")[1].decode()
    labels = 'agent="support-agent",detector="write_before_verify",environment="staging",severity="line"'
    assert f"cleanstretch_findings_total{{{labels}}} 0.0" in exposed


@pytest.mark.parametrize(
    ("path", "status"),
    [("/healthz", 200), ("/readyz", 200), ("/api/runs/nothing", 404), ("/api/runs?limit=1001", 400)],
)
def test_routes(shared, path, status):
    assert fetch(shared.web + path)[0] == status


@pytest.mark.parametrize("end", [Served.kill, Served.terminate])
def test_what_was_acknowledged_survives_the_end_of_the_process(tmp_path, end):
    with Served(tmp_path, "--policy", SUPPORT_POLICY, grace="1h") as server:
        send(server, BLIND)
        assert end(server) in (None, 0)
    with Served(tmp_path, "--policy", SUPPORT_POLICY) as server:
        assert_expected(BLIND, eventually(server.runs))
        assert server.metric("cleanstretch_findings_total", severity="line") == 1


def test_sighup_takes_a_good_policy_and_keeps_the_old_one_for_a_bad_one(tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("version: 1")
    with Served(tmp_path, "--policy", policy) as server:
        policy.write_text(SUPPORT_POLICY.read_text())
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "was reloaded" in server.log.read_text())
        policy.write_text("version: 1\nagnets: {}")
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "agnets" in server.log.read_text())
        assert server.metric("cleanstretch_policy_reload_success") == 0
        send(server, BLIND)
        assert_expected(BLIND, eventually(server.runs))


def test_commands_reach_a_ledger_through_its_server(shared, command):
    send(shared, BLIND)
    (receipt,) = eventually(lambda: shared.get("/api/runs?detector=write_before_verify")["runs"])
    by_url = command("show", receipt["run_id"], "--url", shared.web, "--format", "json")
    assert by_url == command("show", receipt["run_id"], "--data", shared.data, "--format", "json")
    assert json.loads(by_url[1])["path"] == "fail"
