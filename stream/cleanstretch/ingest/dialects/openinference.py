"""OpenInference, the convention of Arize Phoenix."""

import re

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.calls import name_arguments
from cleanstretch.ingest.dialects.indexed import in_order, indexed_lists, indexed_messages
from cleanstretch.ingest.dialects.instructions import read_request_instructions
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.turns import declare, loose_messages, set_turn
from cleanstretch.ingest.dialects.values import as_name, as_word, first
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Exchange, Kind

KIND = "openinference.span.kind"
TOOL_NAME = "tool.name"

_ENTRY_METHOD = re.compile(
    r"\.(?:a?run|a?run_stream|kickoff|kickoff_async|_execute_core|execute|on_messages_stream)$"
)
_HOSTED_CALL = re.compile(
    r'"type": ?"(?:(?:mcp|web_search|file_search|code_interpreter|shell|server_tool)_call|(?:mcp|server)_tool_use)"'
)


def _has_hosted_call(response: str) -> bool:
    return ('_call"' in response or '_tool_use"' in response) and bool(_HOSTED_CALL.search(response))


def read(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    kind = as_word(attributes.get(KIND))
    if kind == "llm":
        event.kind, event.exchange = Kind.MODEL, _read_generation(span, memo)
    elif kind == "tool" or (TOOL_NAME in attributes and genai.kind_of(span) is not Kind.MODEL):
        event.kind, event.call = Kind.TOOL, _read_call(span)
    elif kind == "agent":
        name = first(attributes, ("agent.name", "gen_ai.agent.name", "graph.node.name"))
        declare(event, Kind.AGENT, name or _ENTRY_METHOD.sub("", span.name))
        read_turn(span, event, memo)
    elif kind == "chain" and span.name.endswith((".kickoff", ".kickoff_async")):  # a CrewAI crew or flow
        declare(event, Kind.WORKFLOW, _ENTRY_METHOD.sub("", span.name))
        read_turn(span, event, memo)
    elif not kind or genai.OPERATION in attributes:
        genai.read(span, event, memo)


def read_turn(span: Span, event: Event, memo: Memo) -> None:
    set_turn(event, span.attributes.get("input.value"), span.attributes.get("output.value"), memo)


def _read_call(span: Span) -> Call:
    attributes = span.attributes
    call = genai.read_call(span, attributes.get(TOOL_NAME))
    call.id = call.id or as_name(first(attributes, ("tool.id", "tool_call.id")))
    arguments = first(attributes, ("input.value", "tool_call.function.arguments"))
    genai.fill_call(call, arguments, attributes.get("output.value"))
    name_arguments(call, attributes.get("tool.parameters"))
    return call


def _read_generation(span: Span, memo: Memo) -> Exchange:
    attributes = span.attributes
    exchange = genai.read_generation(span, memo) if genai.OPERATION in attributes else Exchange()
    lists = indexed_lists(attributes)
    request, response = attributes.get("input.value"), attributes.get("output.value")
    # The flattened messages are the first to go past the SDK's limit on attributes, and LangChain's
    # lose the status of a tool's result.
    if span.lossy or "langchain" in span.source.scope:
        exchange.input = exchange.input or loose_messages(request, "user", memo)
    # They also leave out the tools that the provider ran.
    if (
        type(response) is str
        and response.startswith(("{", "["))
        and (span.lossy or _has_hosted_call(response))
    ):
        exchange.output = memo.messages(response, "assistant") or None
    exchange.input = (
        exchange.input
        or indexed_messages(lists.get("llm.input_messages"), "user", memo)
        or loose_messages(request, "user", memo)
    )
    if exchange.output is None:
        exchange.output = indexed_messages(lists.get("llm.output_messages"), "assistant", memo)
    if exchange.output is None:
        exchange.output = loose_messages(response, "assistant", memo)
    if not (exchange.input and exchange.input[0].role == "system"):
        read_request_instructions(attributes.get("llm.invocation_parameters"), exchange)
        read_request_instructions(request, exchange)
    genai.fill_usage(
        exchange,
        first(attributes, ("llm.response.model_name", "llm.model_name", "llm.request.model_name")),
        attributes.get("llm.token_count.prompt"),
        attributes.get("llm.token_count.completion"),
        attributes.get("llm.finish_reason"),
    )
    if not span.lossy:  # a part of the tools would look like another release
        genai.set_tools(
            exchange, [tool.get("json_schema") for tool in in_order(lists.get("llm.tools"))], memo
        )
    return exchange
