"""Conventions and quirks that no capture shows."""

import json

import pytest

from cleanstretch.ingest.dialects.switches import switch_for
from cleanstretch.model.events import Kind, Message
from cleanstretch_detectors.run import Query
from tests.support.dialects import read_chat, read_span, read_tool

OPERATION = "gen_ai.operation.name"


def asking_for(name, arguments):
    return [
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": "c", "name": name, "arguments": arguments}],
        }
    ]


@pytest.mark.parametrize(
    ("name", "attributes", "kind"),
    [
        ("create_agent a", {OPERATION: "create_agent", "gen_ai.agent.name": "a"}, Kind.OTHER),
        ("embeddings", {OPERATION: "embeddings", "gen_ai.request.model": "m"}, Kind.OTHER),
        ("embed", {"openinference.span.kind": "EMBEDDING"}, Kind.OTHER),
        ("ai.embed.doEmbed", {"ai.operationId": "ai.embed.doEmbed"}, Kind.OTHER),
        ("tools/list", {"mcp.method.name": "tools/list"}, Kind.OTHER),
        ("POST", {"http.request.method": "POST"}, Kind.OTHER),
        ("GET", {"db.system": "redis", "db.statement": "GET a"}, Kind.OTHER),
        ("connect", {"db.system": "postgresql"}, Kind.OTHER),
        ("chat", {OPERATION: "chat", "gen_ai.tool.definitions": '[{"name": "a"}]'}, Kind.MODEL),
        ("llm", {"gen_ai.request.model": "m", "gen_ai.usage.completion_tokens": 3}, Kind.MODEL),
        ("chat", {OPERATION: "chat", "tool.name": "pay"}, Kind.MODEL),
        ("chat m", {"gen_ai.request.model": "m", "gen_ai.tool.name": "pay"}, Kind.MODEL),
        ("llm", {"langfuse.observation.type": "generation"}, Kind.MODEL),
        ("tools/call pay", {"mcp.method.name": "tools/call"}, Kind.TOOL),
        ("pay", {"gen_ai.tool.name": "pay"}, Kind.TOOL),
        ("pay.tool", {"traceloop.span.kind": "tool"}, Kind.TOOL),
        ("Crew.kickoff", {"openinference.span.kind": "CHAIN"}, Kind.WORKFLOW),
    ],
)
def test_kinds(name, attributes, kind):
    assert read_span(attributes, name).kind is kind


@pytest.mark.parametrize(
    "attributes",
    [
        {"traceloop.span.kind": "tool", "traceloop.entity.input": '{"args": [], "kwargs": {"id": 1}}'}
        | {"traceloop.entity.output": '"done"'},
        {
            "langfuse.observation.type": "tool",
            "langfuse.observation.input": '{"args": [], "kwargs": {"id": 1}}',
        }
        | {"langfuse.observation.output": "done"},
        {OPERATION: "execute_tool", "gen_ai.tool.args": '{"id": 1}', "gen_ai.output": "done"},
        {OPERATION: "execute_tool", "mastra.span.type": "tool_call", "mastra.tool_call.input": '{"id": 1}'}
        | {"mastra.tool_call.output": "done"},
        {"mcp.method.name": "tools/call", "mcp.request.argument.id": 1, "gen_ai.tool.call.result": "done"},
    ],
)
def test_other_libraries_names_for_a_call(attributes):
    call = read_span(attributes, "pay", "@mastra/core").call
    assert (call.name, call.arguments, call.result) == ("pay", {"id": 1}, "done")


@pytest.mark.parametrize("name", ["final_answer", "handoff", "transfer_to_agent", "transfer_to_human_agents"])
def test_a_users_tool_may_have_a_pseudo_tools_name(name):
    assert read_tool(tool=name).kind is Kind.TOOL
    assert read_chat(asking_for(name, {})).output[0].calls[0].name == name


def test_a_structured_answer_is_said_not_called():
    exchange = read_chat(asking_for("final_result", {"response": "Refunded"}), scope="pydantic-ai")
    assert exchange.output == [Message("assistant", "Refunded")]


def test_any_agents_answer_is_said_not_called():
    requests = json.dumps([{"tool.name": "final_output", "tool.args": {"answer": "Done"}}])
    assert read_span({OPERATION: "call_llm", "gen_ai.output": requests}).exchange.output == [
        Message("assistant", "Done")
    ]
    assert read_tool({"gen_ai.tool.args": "{}"}, tool="final_output").kind is Kind.OTHER


@pytest.mark.parametrize(
    ("scope", "text"), [("smolagents", "Observation:\n[1]"), ("llama_index", "Observation: [1]")]
)
def test_an_observation_under_the_user_role_is_a_result(scope, text):
    (message,) = read_chat(history=[{"role": "user", "content": text}], scope=scope).input
    assert (message.role, message.calls[0].result) == ("tool", [1])


def test_adk_waits_for_confirmation():
    result = '{"error": "This tool call requires confirmation, please approve or reject."}'
    event = read_tool(
        {"gen_ai.tool.call.result": result, "error.type": "TOOL_ERROR"}, scope="gcp.vertex.agent"
    )
    assert (event.paused, event.call.failed) == (True, False)


def test_haystack_marks_a_failure_by_attribute():
    attributes = {"haystack.tool.name": "pay", "haystack.tool.error": True}
    assert read_span(attributes, "haystack.agent.step.tool").call.failed


def test_indexed_messages_are_in_numeric_order():
    attributes = {f"gen_ai.prompt.{index}.content": str(index) for index in (10, 0, 2)}
    attributes |= {
        "gen_ai.completion.0.tool_calls.0.name": "pay",
        "gen_ai.completion.0.tool_calls.0.arguments": "{}",
    }
    exchange = read_chat(attributes=attributes)
    assert [message.text for message in exchange.input] == ["0", "2", "10"]
    assert [(call.name, call.arguments) for call in exchange.output[0].calls] == [("pay", {})]


def test_the_digest_follows_the_tools_not_their_order():
    def digest(*tools):
        return read_chat(attributes={"gen_ai.tool.definitions": json.dumps(tools)}).tools_digest

    one, two = {"name": "a", "description": "Reads"}, {"name": "b"}
    assert digest(one, two) == digest(two, {"function": one}) != digest(one | {"description": "Writes"}, two)


@pytest.mark.parametrize("name", ["Crew_0b9c6f0e-1d2a-4c3b-8f4e-5a6b7c8d9e0f.kickoff", "CodeAgent.run"])
def test_a_generated_name_or_a_repr_is_left_out(name):
    event = read_span(
        {"openinference.span.kind": "AGENT", "output.value": "StopEvent(result=AgentOut..."}, name
    )
    assert (event.kind, event.name, event.exchange) == (Kind.AGENT, "", None)


@pytest.mark.parametrize(
    ("attributes", "query"),
    [
        ({"db.query.text": "q", "db.query.parameter.0": "a"}, Query("q", "postgresql", {"0": "a"})),
        ({"db.statement": "q", "db.statement.parameters": "('a',)"}, Query("q", "postgresql", {"0": "a"})),
        ({"db.statement": "q", "db.statement.parameters": "{'t': 1}"}, Query("q", "postgresql", {"t": 1})),
        ({"db.statement": "q..."}, Query("q...", "postgresql", truncated=True)),
        ({}, Query(None, "postgresql")),
    ],
)
def test_database_spans(attributes, query):
    event = read_span({"db.system.name": "postgresql"} | attributes, "SELECT")
    assert (event.kind, event.query) == (Kind.DATABASE, query)


def test_home_made_names():
    keys = ("agent", "tool", "arguments", "result", "error", "request", "answer", "conversation")
    mapping = {key: f"my.{key}" for key in keys}
    tool = {"my.agent": "desk", "my.tool": "pay", "my.arguments": "{'id': 1}", "my.result": "no"}
    call = read_span(tool | {"my.error": "403"}, mapping=mapping).call
    assert (call.name, call.arguments, call.result, call.error) == ("pay", {"id": 1}, "no", "403")
    assert not read_span(tool | {"my.error": "false"}, mapping=mapping).call.failed
    top = read_span(
        {"my.agent": "desk", "my.request": "Pay", "my.answer": "Paid", "my.conversation": 4}, mapping=mapping
    )
    assert (top.kind, top.name, top.context.conversation) == (Kind.AGENT, "desk", "4")
    assert top.exchange.input + top.exchange.output == [Message("user", "Pay"), Message("assistant", "Paid")]


@pytest.mark.parametrize(
    ("scope", "words"),
    [
        ("ai", "recordInputs"),
        ("aiohttp", "gen_ai.tool.call.arguments"),
        ("opentelemetry.instrumentation.genai.openai", "SPAN_ONLY"),
        ("opentelemetry.instrumentation.openai.v1", "TRACELOOP_TRACE_CONTENT"),
        ("opentelemetry.instrumentation.openai_v2", "SPAN_ONLY"),
    ],
)
def test_a_scope_names_its_content_switch(scope, words):
    assert words in switch_for(scope).remedy
