"""What real frameworks sent, as events."""

import pytest

from cleanstretch import grade
from cleanstretch.model.events import Kind
from cleanstretch_detectors.run import Approval
from tests.support.dialects import DATA, batches, read_batch, read_capture

GET = ("get_order", {"order_id": "A100", "tenant_id": "acme"})
REFUND = ("refund_order", {"order_id": "A100", "amount": 42.5, "tenant_id": "acme"})
RESULTS = [{"order_id": "A100", "total": 42.5, "status": "delivered"}, {"refund_id": "R1", "status": "ok"}]


def captures(*patterns):
    paths = [sorted(DATA.glob(f"{pattern}.jsonl.gz")) for pattern in patterns]
    assert all(paths)
    paths = [path for found in paths for path in found]
    return pytest.mark.parametrize("path", paths, ids=[f"{path.parent.name}/{path.name}" for path in paths])


def of_kind(kind, path):
    return [event for event in read_capture(path) if event.kind is kind]


@captures("traces/*/clean.otlp", "traces/*/handoff.otlp", "traces/*/parallel.otlp", "traces/*/clean.v2.otlp")
def test_every_framework_gives_the_same_calls_and_no_pseudo_tool(path):
    calls = sorted((event.call for event in of_kind(Kind.TOOL, path)), key=lambda call: call.name)
    assert [(call.name, call.arguments) for call in calls] == [GET, REFUND]
    assert [call.result for call in calls] == RESULTS
    assert not any(call.failed for call in calls)


@captures(
    "traces/*/clean.otlp",
    "traces/*/handoff.otlp",
    "traces-extra/a*/clean.otlp",
    "traces-extra/[cg]*/clean.otlp",
)
def test_every_framework_gives_the_same_conversation(path):
    last = [event.exchange for event in of_kind(Kind.MODEL, path) if event.exchange.input][-1]
    assert [message.role for message in last.input] == ["user", "assistant", "tool", "assistant", "tool"]
    assert last.input[0].text == "Please refund order A100."
    assert [(call.name, call.arguments) for message in last.input[1::2] for call in message.calls] == [
        GET,
        REFUND,
    ]
    assert [call.result for message in last.input[2::2] for call in message.calls] == RESULTS
    assert [(message.text, message.calls) for message in last.output] == [
        ("I refunded $42.50 for order A100.", [])
    ]
    assert last.output_tokens
    assert last.model.startswith("gpt-4o-mini")


@captures("traces/*/repeat.otlp")
def test_equal_calls_are_equal_values(path):
    calls = [(event.call.arguments, event.call.result) for event in of_kind(Kind.TOOL, path)]
    assert calls == [({"query": "blue mug", "tenant_id": "acme"}, [])] * 3


@captures("traces/*/false_claim.otlp", "traces/langgraph-open*/false_claim.handled.otlp")
def test_a_failed_call_says_why(path):
    read, refund = (event.call for event in of_kind(Kind.TOOL, path))
    assert (read.failed, refund.failed) == (False, True)
    assert "gateway rejected" in refund.error or "Error running tool" in refund.error
    assert "Traceback" not in refund.error


@captures("traces/*/clean.nocontent.otlp", "traces/*/clean.true.otlp")
def test_placeholders_are_not_content(path):
    calls = [event.call for event in of_kind(Kind.TOOL, path)]
    assert [(call.name, call.has_arguments, call.has_result) for call in calls] == [
        ("get_order", False, False),
        ("refund_order", False, False),
    ]
    assert [event.exchange for event in read_capture(path) if event.exchange][-1].output is None
    assert not any(event.exchange and event.exchange.output for event in of_kind(Kind.AGENT, path))


@captures("traces/*/two_turn.otlp", "traces/*/subagent.otlp", "traces/*/handoff.otlp")
def test_an_event_does_not_depend_on_its_batch(path):
    for batch in batches(path):
        assert [read_batch(type(batch)([span]))[0] for span in batch.spans] == read_batch(batch)


def test_the_answer_survives_the_limit_on_attributes():
    events = read_capture(DATA / "traces/langgraph-openinference/long_loop.otlp.jsonl.gz")
    assert any(event.lossy for event in events)
    assert events[0].exchange.output[-1].text == "I could not find that order."


@captures("traces/google-adk/clean.true.logs", "traces/ms-agent-framework/clean.logs")
def test_logs_carry_the_conversation(path):
    events = read_capture(path)
    last = [event.exchange for event in events if event.span_id == events[-1].span_id]
    roles = [message.role for exchange in last for message in exchange.input or ()]
    assert roles == ["user", "assistant", "tool", "assistant", "tool"]
    assert last[-1].output[0].text == "I refunded $42.50 for order A100."
    assert len({event.record for event in events}) == len(events)


@captures("traces/google-adk*/clean.logs")
def test_logs_without_content_add_nothing(path):
    assert read_capture(path) == []


@captures("traces-extra/graph-openinference/clean.otlp", "traces-extra/graph-otel/clean.otlp")
def test_a_node_called_agent_is_no_agent(path):
    assert of_kind(Kind.AGENT, path) == []
    assert [(event.name, event.parent_id) for event in of_kind(Kind.WORKFLOW, path)] == [("", "")]


@captures("traces-extra/graph-*/approval.otlp")
def test_an_interrupt_is_a_pause(path):
    tools = of_kind(Kind.TOOL, path)
    assert [(event.paused, event.call.failed) for event in tools] == [
        (False, False),
        (True, False),
        (False, False),
    ]
    assert not any(event.failed for event in read_capture(path))


@captures("traces-extra/graph-open*/approval.otlp")
def test_an_approval_travels_in_langgraph_metadata(path):
    approvals = [event.context.approval for event in of_kind(Kind.TOOL, path)]
    assert approvals == [None, None, Approval("approved", "payments-lead")]


@pytest.mark.parametrize(
    ("pattern", "path", "findings"),
    [
        ("[acg]*/clean", "pass", []),
        ("[acg]*/false_claim", "fail", ["unverified_claim"]),
        ("graph-*/approval", "pass", []),
        ("*/out_of_steps", "fail", ["loop"]),
        ("openai-agents-*/handoff", "unknown", []),
    ],
)
def test_further_set_ups_get_the_right_verdict(pattern, path, findings):
    files = sorted(DATA.glob(f"traces-extra/{pattern}.otlp.jsonl.gz"))
    assert files
    for file in files:
        for receipt in grade(file, DATA / "policies/support.yaml"):
            found = [finding.detector for finding in receipt.findings if finding.severity != "note"]
            assert (receipt.path, found) == (path, findings), file
