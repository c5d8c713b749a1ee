"""Our attributes for a decision, and each framework's own signs."""

import json

import pytest

from cleanstretch.model.events import CallDecision
from cleanstretch_detectors.run import Approval
from tests.support.dialects import read_chat, read_log, read_span, read_tool

NAMED = {
    "cleanstretch.approval.decision": "Approved",
    "cleanstretch.approval.by": "lee",
    "cleanstretch.approval.call_id": "c1",
    "cleanstretch.approval.tool": "pay",
    "cleanstretch.approval.arguments": '{"amount": 5}',
}
DECIDED = CallDecision("pay", Approval("approved", "lee"), "c1", 0, {"amount": 5})
ADK = "gcp.vertex.agent"
LANGCHAIN = "openinference.instrumentation.langchain"


def test_a_decision_that_names_its_call_is_read_from_a_span_an_event_a_log_record_or_metadata():
    events = [
        read_span(NAMED),
        read_span({}, events=[("cleanstretch.approval", NAMED)]),
        *read_log("cleanstretch.approval", attributes=NAMED),
        read_span({"metadata": json.dumps(NAMED)}),
    ]
    assert [(event.approvals, event.context) for event in events] == [([DECIDED], None)] * 4


def test_pending_names_a_call_that_waits_or_pauses_its_own_span():
    pending = {"cleanstretch.approval.decision": "pending"}
    assert read_span(NAMED | pending).approvals == [CallDecision("pay", None, "c1", 0, {"amount": 5})]
    assert read_tool(pending).paused


@pytest.mark.parametrize(
    ("error", "paused", "rejected"),
    [
        ("This tool call requires confirmation, please approve or reject.", True, False),
        ('error tool "pay" requires confirmation, please approve or reject', True, False),
        ("This tool call is rejected.", False, True),
        ('error tool "pay" call is rejected', False, True),
        ("The card is rejected.", False, False),
    ],
)
def test_the_gate_of_adk_in_python_and_in_go(error, paused, rejected):
    event = read_tool({f"{ADK}.tool_response": json.dumps({"error": error})}, scope=ADK)
    assert (event.paused, event.call.rejected) == (paused, rejected)


@pytest.mark.parametrize(
    ("result", "rejected"),
    [
        ("User rejected the tool call for `pay` with reason: timeout is too short", True),
        ("The tool call was denied.", True),
        ("Tool execution was not approved.", True),
        ("Error: Tool call invocation was rejected by user. Too risky", True),
        ({"type": "execution-denied", "reason": "No."}, True),
        ("The tool call was denied. That is what the ticket says.", False),
        ("The payment was rejected.", False),
    ],
)
def test_a_framework_s_words_for_a_rejection(result, rejected):
    part = {"type": "tool_call_response", "id": "c1", "response": result}
    (message,) = read_chat(history=[{"role": "tool", "parts": [part]}]).input
    assert message.calls[0].rejected is rejected


def test_the_notice_of_an_edit_is_no_part_of_the_result():
    notice = 'Note: a human reviewer replaced this tool call before it ran. Executed...\n\nTool response:\n{"ok": 1}'
    assert read_tool({"gen_ai.tool.call.result": notice}).call.result == {"ok": 1}


@pytest.mark.parametrize(
    ("resume", "answer"),
    [
        ({"decisions": [{"type": "reject"}, {"type": "approve"}]}, "approved"),
        ({"decisions": [{"type": "reject"}]}, "rejected"),
        ({"4f2a": {"decisions": [{"type": "edit"}]}}, "edited"),
        ({"4f2a": {"type": "approve"}}, "approved"),
        ([{"type": "accept"}], "approved"),
        ({"decisions": [{"type": "respond"}]}, None),
        ("yes", None),
    ],
)
def test_the_answer_with_which_a_graph_is_resumed(resume, answer):
    command = {"graph": None, "update": None, "resume": resume, "goto": []}
    inference = {"openinference.span.kind": "CHAIN", "input.value": json.dumps(command)}
    llmetry = {
        "gen_ai.operation.name": "invoke_agent",
        "traceloop.entity.input": json.dumps({"inputs": command}),
    }
    for attributes in (inference, llmetry):
        assert read_span(attributes, "LangGraph", LANGCHAIN).resumed_with == answer
