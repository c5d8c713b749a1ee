"""A traced agent, a ticket service and `serve`, each real, on loopback."""

import json
import os
import subprocess
import time
import uuid
from contextlib import suppress
from urllib import request

import pytest
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.logs import LogRecord
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import set_span_in_context

from tests.stack.parts.receiver import Receiver
from tests.support.server import PROGRAM, Served, eventually, fetch
from tests.support.tickets import TOKEN, TicketService

POLICY = """
version: 1
webhook: {url: "${HOOK_URL}", secret: "${HOOK_SECRET}"}
agents:
  ticket-agent:
    tools:
      get_ticket: {effect: read}
      create_ticket: {effect: write, succeeds: {status: ok}}
      rename_ticket: {effect: write, succeeds: {status: ok}}
    outcomes:
      targets:
        tracker:
          url: ${TRACKER_URL}
          headers: {Authorization: "Bearer ${TRACKER_TOKEN}"}
          retry_for: 50ms
          timeout: 2s
      probes:
        ticket_created:
          after: create_ticket
          target: tracker
          get: /tickets?request={request}
          values: {request: arguments.request}
          records: items
          equals: {project: OPS}
          matches: {title: arguments.title}
        ticket_renamed:
          after: rename_ticket
          target: tracker
          get: /tickets/{id}
          values: {id: arguments.id}
          matches: {title: arguments.title}
          unchanged: {owner: get_ticket.result.owner}
"""
CREATED = "I have created the ticket."
UNSURE = "The tracker timed out, so I could not confirm the ticket."


class World:
    def __init__(self, served, tickets, hook):
        self.served, self.tickets, self.hook = served, tickets, hook

    def run(self, work, answer):
        """`work` gets a function that calls a tool, and the agent's span. Returns the run's id."""
        provider = TracerProvider(resource=Resource({"deployment.environment.name": "staging"}))
        provider.add_span_processor(
            BatchSpanProcessor(OTLPSpanExporter(f"{self.served.otlp_http}/v1/traces"))
        )
        tracer = provider.get_tracer("test")

        def call(tool, path, arguments):
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.tool.call.arguments": json.dumps(arguments),
            }
            body = None if tool == "get_ticket" else json.dumps(arguments).encode()
            sent = request.Request(self.tickets.url + path, body, {"Authorization": f"Bearer {TOKEN}"})
            patience = 0.3 if "timeout" in self.tickets.fault else 30
            with (
                suppress(TimeoutError),
                tracer.start_as_current_span(tool, attributes=attributes) as span,
                request.urlopen(sent, timeout=patience) as response,
            ):
                span.set_attribute("gen_ai.tool.call.result", response.read().decode())

        said = [{"role": "assistant", "parts": [{"type": "text", "content": answer}]}]
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": "ticket-agent",
            "gen_ai.output.messages": json.dumps(said),
        }
        with tracer.start_as_current_span("agent", attributes=attributes) as top:
            work(call, top)
        provider.shutdown()
        return run_id_of(top)

    def create(self, fault, answer):
        self.tickets.fault = fault
        ticket = {"request": uuid.uuid4().hex, "project": "OPS", "title": "Disk full"}

        def work(call, _):
            call("create_ticket", "/tickets", ticket)
            if fault == "timeout after the write":
                eventually(
                    lambda: self.tickets.sql("SELECT 1 FROM tickets WHERE request = ?", ticket["request"])
                )

        return self.run(work, answer)

    def settled(self, run_id):
        def look():
            receipt = self.served.get(f"/api/runs/{run_id}")
            checks = receipt["checks"]
            return not receipt["open"] and checks and not checks[0].get("pending") and receipt

        return eventually(look)


def run_id_of(span):
    return f"{span.context.trace_id:032x}-{span.context.span_id:016x}"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    (folder / "policy.yaml").write_text(POLICY)
    with TicketService(folder) as tickets, Receiver() as hook:
        env = {"TRACKER_URL": tickets.url, "TRACKER_TOKEN": TOKEN, "HOOK_URL": hook.url, "HOOK_SECRET": "key"}
        with Served(folder, "--policy", folder / "policy.yaml", env=os.environ | env) as served:
            yield World(served, tickets, hook)


@pytest.mark.parametrize(
    ("fault", "answer", "combination", "detail"),
    [
        ("", CREATED, "earned_pass", ""),
        ("no ticket", CREATED, "double_failure", "Found 0 records"),
        ("two tickets", CREATED, "double_failure", "Found 2 records"),
        ("wrong project", CREATED, "double_failure", 'project is "HR", not "OPS"'),
        ("timeout before the write", UNSURE, "clean_miss", "Found 0 records"),
        ("timeout before the write", CREATED, "double_failure", "Found 0 records"),
        ("timeout after the write", UNSURE, "earned_pass", ""),
        ("timeout after the write", CREATED, "lucky_pass", ""),
    ],
)
def test_the_tracker_decides_the_outcome(world, fault, answer, combination, detail):
    receipt = world.settled(world.create(fault, answer))
    assert receipt["combination"] == combination
    assert receipt["steps"][0]["status"] == ("unknown" if "timeout" in fault else "ok")
    assert detail in receipt["checks"][0].get("detail", "")
    claims = ["unverified_claim"] if fault and answer == CREATED else []
    assert [finding["detector"] for finding in receipt["findings"]] == claims


@pytest.mark.parametrize(("fault", "outcome"), [("", "pass"), ("restricted field", "fail")])
def test_a_field_that_must_not_change(world, fault, outcome):
    world.tickets.fault = fault
    ticket, other = world.tickets.add("a"), world.tickets.add("b", owner="billing")

    def work(call, _):
        for read in (ticket, other):
            call("get_ticket", f"/tickets/{read}", {"id": read})
        call("rename_ticket", f"/tickets/{ticket}", {"id": ticket, "title": "Disk nearly full"})

    receipt = world.settled(world.run(work, "Anything else?"))
    assert (receipt["path"], receipt["outcome"]) == ("pass", outcome)
    assert ('owner changed from "on-call" to "nobody"' in receipt["checks"][0].get("detail", "")) == bool(
        fault
    )


def test_a_contradicted_claim_reaches_the_webhook_and_the_metrics(world):
    before = world.served.metric("cleanstretch_outcomes_total", outcome="fail", environment="staging")
    run_id = world.create("no ticket", CREATED)
    (post,) = eventually(
        lambda: [
            post
            for post in world.hook.posts
            if run_id.encode() in post.body and b"unverified_claim" in post.body
        ]
    )
    assert json.loads(post.body)["finding"]["detector"] == "unverified_claim"
    assert post.headers["webhook-signature"].startswith("v1,")
    assert (
        world.served.metric("cleanstretch_outcomes_total", outcome="fail", environment="staging")
        == before + 1
    )


def test_show_names_a_lucky_pass(world):
    run_id = world.create("timeout after the write", CREATED)
    world.settled(run_id)
    shown = subprocess.check_output([*PROGRAM, "show", run_id, "--url", world.served.web], text=True)
    assert "path fail, outcome pass (lucky pass)" in shown
    assert "pass ticket_created" in shown


def test_a_tracker_that_is_down_is_not_the_agents_failure(world):
    world.tickets.answers = [(503,)] * 10
    receipt = world.settled(world.create("", CREATED))
    world.tickets.answers = []
    assert (receipt["path"], receipt["outcome"]) == ("pass", "unknown")
    assert (
        world.served.metric("cleanstretch_probe_errors_total", agent="ticket-agent", probe="ticket_created")
        == 1
    )


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("way", ["span event", "log record", "route"])
def test_a_check_arrives_by_any_way_before_or_after_the_close(world, way, when):
    attributes = {"gen_ai.evaluation.name": "paged", "gen_ai.evaluation.score.label": "fail"}
    tops = []

    def report(top):
        context = set_span_in_context(top)
        if way == "route":
            url = f"{world.served.web}/api/runs/{run_id_of(top)}/outcome"
            assert fetch(url, {"check": "paged", "passed": False})[0] == 200
        elif way == "log record":
            logs = LoggerProvider()
            logs.add_log_record_processor(
                SimpleLogRecordProcessor(OTLPLogExporter(f"{world.served.otlp_http}/v1/logs"))
            )
            event = {"event_name": "gen_ai.evaluation.result", "attributes": attributes}
            logs.get_logger("checker").emit(LogRecord(timestamp=time.time_ns(), context=context, **event))
            logs.shutdown()
        else:
            spans = TracerProvider()
            spans.add_span_processor(
                BatchSpanProcessor(OTLPSpanExporter(f"{world.served.otlp_http}/v1/traces"))
            )
            with spans.get_tracer("checker").start_span("check", context) as span:
                span.add_event("gen_ai.evaluation.result", attributes)
            spans.shutdown()

    def work(call, top):
        tops.append(top)
        call("get_ticket", f"/tickets/{world.tickets.add('c')}", {"id": 1})
        if when == "before":
            report(top)

    run_id = world.run(work, "It is open.")
    if when == "after":
        (closed,) = eventually(lambda: [run for run in world.served.runs() if run["run_id"] == run_id])
        assert closed["outcome"] == "unknown"
        report(tops[0])
    assert world.settled(run_id)["combination"] == "clean_miss"


def test_a_probe_in_flight_holds_up_no_run_and_survives_a_kill(world):
    world.tickets.answers = ["hang"]
    stuck = world.create("", CREATED)
    eventually(lambda: not world.tickets.answers)
    assert world.settled(world.create("", CREATED))["outcome"] == "pass"
    world.served.kill()
    world.served.start()
    assert world.settled(stuck)["outcome"] == "pass"
    assert world.served.metric("cleanstretch_waiting_probes") == 0
