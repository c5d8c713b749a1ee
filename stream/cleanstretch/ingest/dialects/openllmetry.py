"""OpenLLMetry, Traceloop's convention. Its model spans follow the GenAI conventions."""

from typing import Any

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.calls import mark_failed, name_arguments
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.turns import declare, set_turn
from cleanstretch.ingest.dialects.values import as_name, as_object, as_word, first, parsed
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Kind

KIND = "traceloop.span.kind"

_INPUT = ("traceloop.entity.input", "gen_ai.task.input")
_OUTPUT = ("traceloop.entity.output", "gen_ai.task.output")
_PROPERTY = "traceloop.association.properties."


def read(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    kind, name = as_word(attributes[KIND]), attributes.get("traceloop.entity.name")
    if kind == "tool":
        event.kind, event.call = Kind.TOOL, _read_call(span, name)
    elif kind in ("agent", "workflow") or (kind == "task" and _is_subgraph(span, name)):
        is_agent = kind != "workflow" or attributes.get(genai.OPERATION) == "invoke_agent"
        declare(event, Kind.AGENT if is_agent else Kind.WORKFLOW, attributes.get("gen_ai.agent.name") or name)
        event.exchange = genai.read_content(span, memo)
        set_turn(
            event,
            _field(first(attributes, _INPUT), "inputs"),
            _field(first(attributes, _OUTPUT), "outputs"),
            memo,
        )
    elif kind == "handoff":
        event.kind = Kind.HANDOFF
    elif kind != "task":
        genai.read(span, event, memo)


def _is_subgraph(span: Span, name: Any) -> bool:
    """A sub-agent's work hangs under a task of its name, beside its childless agent span."""
    agent, node = (span.attributes.get(_PROPERTY + key) for key in ("lc_agent_name", "langgraph_node"))
    return name is not None and name == agent != node


def _field(value: Any, key: str) -> Any:
    """One field of a LangChain callback's envelope, which always has `kwargs`. Other values stay whole."""
    envelope = as_object(value)
    return envelope[key] if key in envelope and "kwargs" in envelope else value


def _read_call(span: Span, name: Any) -> Call:
    attributes = span.attributes
    call = Call(
        name=as_name(attributes.get("gen_ai.tool.name") or name or span.name.removesuffix(".tool")),
        id=as_name(attributes.get("gen_ai.tool.call.id")),
    )
    arguments = parsed(first(attributes, ("gen_ai.tool.call.arguments", *_INPUT)))
    if type(arguments) is dict and "input_str" in arguments:
        callback = as_object(arguments.get("kwargs"))
        call.id = call.id or as_name(callback.get("tool_call_id"))
        named = arguments.get("inputs", callback.get("inputs"))
        arguments = arguments["input_str"] if named is None else named
    elif type(arguments) is dict and arguments.keys() == {"tool_name", "arguments"}:  # an MCP call
        arguments = arguments["arguments"]
    result = first(attributes, ("gen_ai.tool.call.result", *_OUTPUT))
    envelope = as_object(result)
    if envelope.keys() == {"output", "kwargs"}:
        result = "null" if envelope["output"] is None else envelope["output"]
    genai.fill_call(call, arguments, result)
    name_arguments(call, None)
    if attributes.get("gen_ai.task.status") == "failure":
        mark_failed(call)
    return call
