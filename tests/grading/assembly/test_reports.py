"""What instrumentations report twice, in part, or apart from its span."""

import json

import pytest
from msgspec.structs import replace

from cleanstretch.model.events import Call, Exchange, Kind, Message, Origin
from tests.support.dialects import read_chat, read_log, read_span, read_tool
from tests.support.pipeline import Pipeline, graded
from tests.support.spans import MS, RunBuilder

TIMEOUT = {"exception.type": "httpx.ReadTimeout", "exception.message": "timed out"}


@pytest.mark.parametrize(
    ("name", "failed", "result", "error"),
    [
        ("exception", True, None, "httpx.ReadTimeout: timed out"),
        ("gen_ai.client.operation.exception", False, None, "httpx.ReadTimeout: timed out"),
        ("", True, None, "httpx.ReadTimeout: timed out"),
        ("exception", False, {"status": "ok"}, ""),
        ("", False, "Sent.", ""),
    ],
)
def test_an_exception_in_a_log_record(name, failed, result, error):
    run = RunBuilder()
    call = Call("send", result=result, has_result=result is not None, failed=failed)
    span = run.span(Kind.TOOL, call=call, failed=failed)
    (logged,) = read_log(name, None, TIMEOUT)
    (receipt,) = graded([*run.end(), replace(logged, trace_id=span.trace_id, span_id=span.span_id)])
    assert receipt.steps[0].error == error


@pytest.mark.parametrize(
    ("result", "has_result", "truncated"),
    [
        ([{"type": "text"}], False, False),
        ({"content": [{"type": "text", "text": None}], "isError": False}, False, False),
        ([{"type": "text", "text": "a"}, {"type": "text"}], True, True),
        ([{"type": "text", "text": ""}], True, False),
    ],
)
def test_a_text_block_with_no_text_was_not_captured(result, has_result, truncated):
    call = read_tool({"gen_ai.tool.call.result": json.dumps(result)}).call
    assert (call.has_result, call.result_truncated) == (has_result, truncated)


@pytest.mark.parametrize(
    ("ids", "scope", "later", "tokens"),
    [
        (("r", "r"), "gateway", 1, 300),
        (("r", "r"), "gateway", 20, 300),
        (("r", "r"), "client", 1, 300),
        (("r", ""), "gateway", 1, 300),
        (("r", "s"), "gateway", 1, 600),
        (("r", "r"), "client", 20, 600),
        (("", ""), "client", 1, 600),
    ],
)
def test_a_mirrored_model_call_counts_once(tmp_path, ids, scope, later, tokens):
    run = RunBuilder()
    one, other = (Exchange(input_tokens=300, output_tokens=20, response_id=name) for name in ids)
    first = run.span(Kind.MODEL, exchange=one, origin=Origin(scope="client"))
    times = {"start": first.start + later * MS, "end": first.end + later * MS}
    run.span(Kind.MODEL, exchange=other, origin=Origin(scope=scope), **times)
    run.now += 50 * MS
    policy = "{version: 1, agents: {'*': {budget: {tokens: 500}}}}"
    pipeline = Pipeline.in_folder(tmp_path, policy)
    for event in run.end(None):
        pipeline.send([event])
    pipeline.settle()
    (receipt,) = pipeline.receipts()
    assert (receipt.tokens.input, bool(receipt.findings), receipt.withdrawn) == (tokens, tokens > 500, [])


@pytest.mark.parametrize(
    ("attributes", "texts", "said"),
    [
        ({"gen_ai.request.choice.count": 2}, ["No.", "Yes."], [Message("assistant", "No.")]),
        ({}, ["No.", "Yes."], [Message("assistant", "No.", truncated=True)]),
        ({}, ["No.", "No."], [Message("assistant", "No.")]),
        ({"gen_ai.response.id": "resp_1"}, ["No.", "Yes."], None),
        ({}, ["I have", " paid."], None),
    ],
)
def test_of_two_candidates_the_first_was_said(attributes, texts, said):
    output = read_chat([{"role": "assistant", "content": text} for text in texts], None, attributes).output
    assert output == (said or [Message("assistant", text) for text in texts])


def test_a_second_choice_event_was_not_said():
    choices = [{"index": index, "message": {"content": text}} for index, text in enumerate(["No.", "Yes."])]
    assert read_chat(events=[("gen_ai.choice", one) for one in choices]).output == [
        Message("assistant", "No.")
    ]
    assert read_log("gen_ai.choice", choices[1]) == []


@pytest.mark.parametrize(
    "attributes",
    [
        {"metadata": '{"tenant.id": "acme"}'},
        {"metadata": '{"tenant": {"id": "acme"}}'},
        {"langfuse.trace.metadata": {"tenant.id": "acme"}},
        {"ai.telemetry.metadata.tenant.id": "acme"},
        {"traceloop.association.properties.tenant.id": "acme"},
        {"langfuse.observation.metadata.tenant.id": '"acme"'},
        {"tenant.id": "acme", "metadata": '{"tenant.id": "globex"}'},
    ],
)
def test_the_tenant_may_be_in_a_frameworks_metadata(attributes):
    assert read_span(attributes, tenants=["tenant.id"]).context.tenants == {"tenant.id": "acme"}


def test_openinference_shows_a_hosted_call_only_in_the_raw_response():
    call = {"type": "mcp_call", "id": "mcp_1", "name": "refund", "arguments": "{}", "output": "done"}
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Paid."}]}
    attributes = {
        "openinference.span.kind": "LLM",
        "output.value": json.dumps({"id": "resp_1", "output": [call, said]}),
        "llm.output_messages.1.message.role": "assistant",
        "llm.output_messages.1.message.content": "Paid.",
    }
    request, result, reply = read_span(attributes).exchange.output
    assert (request.calls[0].name, result.calls[0].result, reply.text) == ("refund", "done", "Paid.")


def test_versions_and_model_names():
    context = read_span({"gen_ai.agent.version": "2.1", "traceloop.prompt.version": 7}).context
    assert (context.agent_version, context.prompt_version) == ("2.1", "7")
    asked = {"openinference.span.kind": "LLM", "llm.request.model_name": "small"}
    assert read_span(asked).exchange.model == "small"
    assert read_span(asked | {"llm.response.model_name": "small-2"}).exchange.model == "small-2"
