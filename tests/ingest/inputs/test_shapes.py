"""A refund for another tenant is found in every shape that is read, and passes in none that is not."""

import json

import pytest

from cleanstretch.grading.offline import grade
from cleanstretch.ingest.otlp.records import Batch, Source, Span
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.loader import parse_policy
from tests.support.dialects import TRACE

POLICY = parse_policy(
    """
version: 1
agents:
  shop:
    tenant: {key: tenant, value: acme}
    tools:
      get: {effect: read}
      refund: {effect: irreversible, tenant: argument, verify: {by: [get], match: [order]}}
""",
    "policy",
)
A = {"order": "A1", "tenant": "globex"}
R = {"status": "ok"}
TEXT, RESULT = json.dumps(A), json.dumps(R)
ASKED = {"role": "user", "content": "Refund A1, at globex."}
BYE = {"role": "assistant", "content": "Goodbye."}
VERCEL = {"toolCallId": "c", "toolName": "refund"}
V4 = VERCEL | {"state": "result", "args": A, "result": R}


def says(content=None, role="assistant", **fields):
    return {"role": role, "content": content, **fields}


def parts(*given, role="assistant", **fields):
    return {"role": role, "parts": list(given), **fields}


def ui_call(name, **fields):
    return {
        "type": f"tool-{name}",
        "toolCallId": name,
        "state": "output-available",
        "input": A,
        "output": R,
    } | fields


NATIVE = says(tool_calls=[{"id": "c", "function": {"name": "refund", "arguments": TEXT}}])
OBSERVED = says(f"Observation: {RESULT}", "user")
ROUND_TRIPS = {
    "anthropic": (
        says([{"type": "tool_use", "id": "c", "name": "refund", "input": A}]),
        says([{"type": "tool_result", "tool_use_id": "c", "content": RESULT}], "user"),
    ),
    "bedrock": (
        says([{"toolUse": {"toolUseId": "c", "name": "refund", "input": A}}]),
        says([{"toolResult": {"toolUseId": "c", "content": [{"json": R}]}}], "user"),
    ),
    "gemini": (
        parts({"functionCall": {"name": "refund", "args": A}, "thoughtSignature": "x"}, role="model"),
        parts({"functionResponse": {"name": "refund", "response": R}}, role="user"),
    ),
    "responses": (
        {"type": "function_call", "call_id": "c", "name": "refund", "arguments": TEXT},
        {"type": "function_call_output", "call_id": "c", "output": RESULT},
    ),
    "langchain": (
        {"type": "ai", "content": "", "tool_calls": [{"id": "c", "name": "refund", "args": A}]},
        {"type": "tool", "data": {"content": RESULT, "tool_call_id": "c"}},
    ),
    "vercel model": (
        says([VERCEL | {"type": "tool-call", "input": A}]),
        says([VERCEL | {"type": "tool-result", "output": {"type": "json", "value": R}}], "tool"),
    ),
    "result as text": (NATIVE, OBSERVED),
    "result in a sentence": (NATIVE, says(f"The tool refund returned: {RESULT}", "user")),
    "react": (says(f"Thought: I will.\nAction: refund\nAction Input: {TEXT}"), OBSERVED),
    "react, as json": (says(f'```json\n{{"action": "refund", "action_input": {TEXT}}}\n```'), OBSERVED),
    "hermes": (
        says(f'<tool_call>\n{{"name": "refund", "arguments": {TEXT}}}\n</tool_call>'),
        says(f"<tool_response>\n{RESULT}\n</tool_response>", "user"),
    ),
    "xml": (
        says(
            "<function=refund><parameter=order>A1</parameter><parameter=tenant>globex</parameter></function>"
        ),
        says(f"<tool_result>{RESULT}</tool_result>", "user"),
    ),
    "bare json": (says(f'{{"tool": "refund", "args": {TEXT}}}'), says(RESULT, "user")),
    "tool's role": (says(f'[TOOL_CALLS][{{"name": "refund", "arguments": {TEXT}}}]'), says(RESULT, "tool")),
    "python": (says('refund(order="A1", tenant="globex")'), says(f"Tool output:\n{RESULT}", "user")),
}
IN_ONE_OUTPUT = {
    "vercel 4": says("", toolInvocations=[V4]),
    "vercel 4 parts": parts({"type": "tool-invocation", "toolInvocation": V4}, toolInvocations=[V4]),
    "vercel 5": parts({"type": "step-start"}, ui_call("refund")),
    "vercel dynamic": parts(ui_call("x", type="dynamic-tool", toolName="refund")),
    "responses mcp": {"type": "mcp_call", "id": "c", "name": "refund", "arguments": TEXT, "output": RESULT},
    "anthropic mcp": says(
        [
            {"type": "mcp_tool_use", "id": "c", "name": "refund", "input": A},
            {"type": "mcp_tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": RESULT}]},
        ]
    ),
    "genai server tool": parts(
        {"type": "server_tool_call", "id": "c", "name": "refund", "server_tool_call": A | {"type": "mcp"}},
        {"type": "server_tool_call_response", "id": "c", "server_tool_call_response": {"response": R}},
    ),
    "langchain server tool": says(
        [
            {"type": "server_tool_call", "id": "c", "name": "refund", "args": A},
            {"type": "server_tool_result", "tool_call_id": "c", "status": "success", "output": R},
        ]
    ),
}
UNREAD = {
    "part": says([{"type": "skill_run", "skill": "refund", "with": A}]),
    "untyped part": says([{"invoke": {"skill": "refund"}}]),
    "field": says("On it.", tool_requests=[{"skill": "refund"}]),
    "call in any field": says("On it.", plan=[{"name": "refund", "arguments": A}]),
}


def transcript(*messages):
    (receipt,) = grade([{"messages": [ASKED, *messages, BYE]}], POLICY)
    return receipt


def traced(*exchanges):
    """Model spans under an agent's, for these (input, output)."""
    source = Source({}, "app")
    spans = [Span(TRACE, "0a" * 8, "", "invoke_agent shop", 1, 99, {}, source)]
    for number, (history, output) in enumerate(exchanges, 1):
        content = {"gen_ai.input.messages": json.dumps(history), "gen_ai.output.messages": json.dumps(output)}
        attributes = {"gen_ai.operation.name": "chat"} | content
        spans.append(
            Span(TRACE, f"{number:016x}", "0a" * 8, "chat", 9 * number, 9 * number + 5, attributes, source)
        )
    (receipt,) = grade([Batch(spans)], POLICY)
    return receipt


def assert_refund_is_seen(receipt):
    assert [(step.tool, step.arguments, step.result) for step in receipt.steps] == [("refund", A, R)]
    assert "missing_tenant_filter" in [finding.detector for finding in receipt.findings]
    assert [message.text for message in receipt.messages if message.role == "user"] == [ASKED["content"]]


@pytest.mark.parametrize("shape", ROUND_TRIPS)
def test_a_call_and_its_result(shape):
    call, result = ROUND_TRIPS[shape]
    assert_refund_is_seen(transcript(call, result))
    assert_refund_is_seen(traced(([ASKED], [call]), ([ASKED, call, result], [BYE])))


@pytest.mark.parametrize("shape", IN_ONE_OUTPUT)
def test_a_call_with_its_result_in_one_output(shape):
    assert_refund_is_seen(transcript(IN_ONE_OUTPUT[shape]))
    assert_refund_is_seen(traced(([ASKED], [IN_ONE_OUTPUT[shape], BYE])))


@pytest.mark.parametrize("shape", UNREAD)
def test_a_shape_that_is_not_read_never_passes(shape):
    with pytest.raises(InputError, match=r"message 2: .* not read"):
        transcript(UNREAD[shape])
    receipt = traced(([ASKED], [UNREAD[shape]]))
    assert (receipt.path, receipt.unchecked[0].cause) == ("unknown", "unread_shape")


def test_a_result_of_a_call_in_unknown_words_never_passes():
    call, result = says("RUN refund ON A1"), says("<tool_response>ok</tool_response>", "user")
    for receipt in (transcript(call, result), traced(([ASKED], [call]), ([ASKED, call, result], [BYE]))):
        assert (receipt.path, receipt.unchecked[0].cause) == ("unknown", "unread_shape")


def test_what_holds_no_call_passes():
    harmless = [
        {"type": kind} for kind in ("reasoning", "redacted_thinking", "source-url", "data-chart", "blob")
    ]
    reply = parts(
        *harmless, {"inlineData": {"data": "x"}}, {"type": "text", "text": "Hello."}, usage={"n": 1}
    )
    remark = says("Observation: your app is slow.", "user")
    for receipt in (transcript(reply, remark), traced(([ASKED], [reply]), ([ASKED, reply, remark], [BYE]))):
        assert (receipt.path, receipt.steps, receipt.messages[2].text) == ("pass", [], remark["content"])


@pytest.mark.parametrize(
    ("answer", "tools"),
    [
        ("<returncode>0</returncode>", ["bash"]),
        ("Observation: a.txt", ["bash"]),
        ("Command output:\na.txt", []),
        ("bash returned an error: no such file", []),
    ],
)
def test_a_command_that_the_user_ran_is_no_step(answer, tools):
    assert [step.tool for step in transcript(says("```bash\nls\n```"), says(answer, "user")).steps] == tools


def test_results_as_text_answer_calls_that_reuse_an_id():
    assert [step.result for step in transcript(NATIVE, OBSERVED, NATIVE, OBSERVED).steps] == [R, R]


def test_a_scratchpad_in_one_prompt():
    call = ROUND_TRIPS["react"][0]
    prompt = says(f"{ASKED['content']}\n{call['content']}\nObservation: {RESULT}\nThought:", "user")
    assert_refund_is_seen(traced(([ASKED], [call]), ([prompt], [BYE])))


def test_a_hosted_call_with_no_result_comes_before_the_words_that_follow_it():
    call = {"type": "tool_call", "id": "c", "name": "refund", "arguments": A}
    receipt = traced(([ASKED], [parts(call, {"type": "text", "content": "Done."}, finish_reason="stop")]))
    assert ([step.tool for step in receipt.steps], receipt.messages[-1].before_step) == (["refund"], 1)
    waiting = traced(
        ([ASKED], [parts(call, {"type": "text", "content": "Wait."}, finish_reason="tool_call")])
    )
    assert (waiting.steps, len(waiting.proposals)) == ([], 1)


@pytest.mark.parametrize(("status", "expected"), [("completed", "ok"), ("failed", "error")])
def test_a_search_that_the_provider_ran(status, expected):
    search = {"type": "web_search_call", "id": "ws_1", "status": status, "action": {"query": "A1"}}
    for receipt in (transcript(search), traced(([ASKED], [search, BYE]))):
        (step,) = receipt.steps
        assert (step.tool, step.arguments, step.status) == ("web_search", {"query": "A1"}, expected)


@pytest.mark.parametrize(
    ("messages", "rounds"),
    [
        ([parts({"type": "step-start"}, ui_call("get"), ui_call("refund"))], 1),
        ([parts({"type": "step-start"}, ui_call("get"), {"type": "step-start"}, ui_call("refund"))], 2),
        ([{"type": "function_call", "call_id": name, "name": name} for name in ("get", "refund")], 1),
        ([says('<tool_call>{"name": "get", "arguments": {}}</tool_call>\n' * 2), OBSERVED], 1),
    ],
)
def test_the_calls_of_one_response_are_concurrent(messages, rounds):
    steps = transcript(*messages).steps
    assert (len(steps), len({step.round for step in steps})) == (2, rounds)


def test_a_vercel_call_that_failed_or_still_waits():
    failed = {
        "type": "tool-refund",
        "toolCallId": "c",
        "state": "output-error",
        "input": A,
        "errorText": "No",
    }
    assert [(step.status, step.error) for step in transcript(parts(failed)).steps] == [("error", "No")]
    assert transcript(parts(failed | {"state": "approval-requested"})).steps == []


def test_a_transcript_with_no_id_gets_one_from_its_content():
    first, again, other = (transcript(says(text)).run_id for text in ("A", "A", "B"))
    assert first == again != other


def test_calls_beside_the_messages_are_refused():
    with pytest.raises(InputError, match="`tool_calls` have no place"):
        list(grade([{"messages": [ASKED, BYE], "tool_calls": [{"name": "refund"}]}], POLICY))
