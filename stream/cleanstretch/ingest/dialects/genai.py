"""OpenTelemetry's GenAI conventions: the current attributes, and the indexed ones that came before."""

from typing import Any

from cleanstretch.ingest.dialects import genai_events
from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result
from cleanstretch.ingest.dialects.frameworks.openai_agents import drop_handoffs
from cleanstretch.ingest.dialects.indexed import in_order, indexed_lists, indexed_messages
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.turns import declare, set_turn
from cleanstretch.ingest.dialects.values import as_count, as_name, as_word, first
from cleanstretch.ingest.otlp.records import Attributes, Span
from cleanstretch.model.events import Call, Event, Exchange, Kind

OPERATION = "gen_ai.operation.name"

_KINDS = {
    "execute_tool": Kind.TOOL,
    "invoke_agent": Kind.AGENT,
    **dict.fromkeys(("invoke_workflow", "invoke_graph", "invoke_swarm"), Kind.WORKFLOW),
    **dict.fromkeys(("agent_handoff", "handoff"), Kind.HANDOFF),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "chat.completions"), Kind.MODEL),
    **dict.fromkeys(("completion", "acompletion", "responses", "aresponses"), Kind.MODEL),
    **dict.fromkeys(("chat.streaming_completions", "text.completions", "messages"), Kind.MODEL),
}
_SIGNS_OF_GENERATION = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "gen_ai.response.finish_reasons",
    "gen_ai.completion.0.role",
    "gen_ai.completion.0.content",
)
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "gen_ai.tool.input")
_RESULT = ("gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output")
_FINISH = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "gen_ai.completion.0.finish_reason",
)


def read(span: Span, event: Event, memo: Memo) -> None:
    kind = kind_of(span)
    if kind is Kind.TOOL:
        event.kind, event.call = kind, read_call(span)
    elif kind is Kind.MODEL:
        event.kind, event.exchange = kind, read_generation(span, memo)
    elif kind is Kind.HANDOFF:
        event.kind = kind
    elif kind is not Kind.OTHER:
        declare(event, kind, _agent_name(span, kind))
        event.exchange = read_content(span, memo)
        set_turn(event, None, None, memo)


def kind_of(span: Span) -> Kind:
    attributes = span.attributes
    otherwise = Kind.TOOL if "gen_ai.tool.name" in attributes else Kind.OTHER
    if operation := attributes.get(OPERATION) or attributes.get("llm.request.type"):
        return (type(operation) is str and _KINDS.get(operation)) or _KINDS.get(as_word(operation), otherwise)
    named = span.name.partition(" ")[0]
    if named in ("execute_tool", "invoke_agent", "invoke_workflow"):
        return _KINDS[named]
    if "gen_ai.request.model" in attributes and (
        named in _KINDS or first(attributes, _SIGNS_OF_GENERATION) is not None
    ):
        return Kind.MODEL
    return otherwise


def _agent_name(span: Span, kind: Kind) -> Any:
    attributes = span.attributes
    if name := attributes.get("gen_ai.agent.name" if kind is Kind.AGENT else "gen_ai.workflow.name"):
        return name
    operation, _, name = span.name.partition(" ")
    return name if operation in _KINDS and name != attributes.get("gen_ai.request.model") else ""


def read_call(span: Span, name: Any = None) -> Call:
    attributes = span.attributes
    call = Call(
        name=as_name(name or attributes.get("gen_ai.tool.name") or span.name.removeprefix("execute_tool ")),
        id=as_name(attributes.get("gen_ai.tool.call.id")),
    )
    get = attributes.get
    fill_call(
        call,
        get(_ARGUMENTS[0]) or first(attributes, _ARGUMENTS),
        get(_RESULT[0]) or first(attributes, _RESULT),
    )
    if attributes.get("gen_ai.tool.status") == "error":
        mark_failed(call)
    return call


def fill_call(call: Call, arguments: Any, result: Any) -> None:
    """Fills in whatever the call lacks from these attributes, which may be absent."""
    if arguments is not None and not call.has_arguments:
        set_arguments(call, arguments)
    if result is not None and not call.has_result:
        set_result(call, result)


def read_content(span: Span, memo: Memo) -> Exchange:
    exchange = Exchange()
    genai_events.read_messages_attributes(span.attributes, exchange, memo)
    if span.events and (exchange.input is None or exchange.output is None):
        genai_events.read_span_events(span.events, exchange, memo)
    return exchange


def read_generation(span: Span, memo: Memo) -> Exchange:
    attributes = span.attributes
    exchange = read_content(span, memo)
    definitions = attributes.get("gen_ai.tool.definitions")
    if "gen_ai.prompt.0.role" in attributes or "gen_ai.prompt.0.content" in attributes or span.lossy:
        lists = indexed_lists(attributes)
        exchange.input = exchange.input or indexed_messages(lists.get("gen_ai.prompt"), "user", memo)
        if exchange.output is None:
            exchange.output = indexed_messages(lists.get("gen_ai.completion"), "assistant", memo)
        definitions = definitions or in_order(lists.get("llm.request.functions"))
    read_usage(attributes, exchange)
    set_tools(exchange, definitions, memo)
    return exchange


def read_usage(attributes: Attributes, exchange: Exchange) -> None:
    exchange.response_id = as_name(attributes.get("gen_ai.response.id"))
    fill_usage(
        exchange,
        first(attributes, ("gen_ai.response.model", "gen_ai.request.model")),
        first(attributes, ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")),
        first(attributes, ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")),
        first(attributes, _FINISH),
    )


def fill_usage(exchange: Exchange, model: Any, tokens_in: Any, tokens_out: Any, finish: Any = None) -> None:
    """Fills in whatever the exchange lacks from the usage attributes."""
    exchange.model = exchange.model or as_name(model)
    if exchange.input_tokens is None:
        exchange.input_tokens = as_count(tokens_in)
    if exchange.output_tokens is None:
        exchange.output_tokens = as_count(tokens_out)
    if finish:
        exchange.asked_for_tools |= genai_events.asks_for_tools(finish)


def set_tools(exchange: Exchange, definitions: Any, memo: Memo) -> None:
    if not definitions:
        return
    toolset = memo.toolset(definitions)
    exchange.tools_digest = exchange.tools_digest or toolset.digest
    if toolset.descriptions:
        drop_handoffs(exchange, toolset.descriptions)
