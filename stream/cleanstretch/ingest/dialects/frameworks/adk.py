"""Google's Agent Development Kit."""

import re
from typing import Any

from msgspec.structs import replace

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.approvals import mark_rejected
from cleanstretch.ingest.dialects.instructions import read_request_instructions
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, open_result, open_results, without_pseudo_tools
from cleanstretch.ingest.dialects.turns import declare, demote
from cleanstretch.ingest.dialects.values import as_list, as_object
from cleanstretch.ingest.otlp.records import Attributes, Span
from cleanstretch.model.events import Call, Event, Exchange, Kind, Message

_PREFIX = "gcp.vertex.agent."
_PURPOSES: dict[str, Purpose] = {
    "transfer_to_agent": "control",
    "exit_loop": "control",
    "adk_request_confirmation": "control",
    "adk_request_credential": "control",
    "(merged tools)": "control",
    "(merged)": "control",
    "set_model_response": "answer",
}
_OTHER_AGENTS_WORDS = re.compile(r"For context:(?:\s*+\[| below is a transcript|\s*+$)")
_GATE = re.compile(
    r'(?:This tool call|(?:error )?tool "[^"]{1,256}+"(?: call)?) '
    r"(?:(?P<waits>requires confirmation, please approve or reject)|is rejected)\.?"
)
"""The texts that ADK for Python and Go give in place of the result of a call that needs confirmation."""


def refine(span: Span, event: Event, memo: Memo) -> None:
    operation, _, name = span.name.partition(" ")
    if event.call:
        _refine_call(span.attributes, event, event.call)
    elif operation == "invocation":
        declare(event, Kind.WORKFLOW)
    elif operation == "agent_run":
        declare(event, Kind.AGENT, name.strip("[]"))
    elif operation == "call_llm":
        event.kind, event.exchange = Kind.MODEL, event.exchange or genai.read_generation(span, memo)
        _read_legacy_content(span.attributes, event.exchange, memo)


def _refine_call(attributes: Attributes, event: Event, call: Call) -> None:
    if call.name == "transfer_to_agent":
        event.kind = Kind.HANDOFF
        return
    if call.name in _PURPOSES:
        demote(event)
        return
    arguments, response = (
        attributes.get(_PREFIX + "tool_call_args"),
        attributes.get(_PREFIX + "tool_response"),
    )
    # With content off both are "{}". With it on, an empty response is wrapped, so it never is.
    if response != "{}":
        genai.fill_call(call, arguments, response)
    elif arguments != "{}":
        genai.fill_call(call, arguments, None)
    event.call = open_result(call, _opened)
    event.gated = True
    if gate := _gate(event.call):
        event.paused = bool(gate["waits"])
        if not event.paused:
            mark_rejected(event.call)


def _gate(call: Call) -> re.Match[str] | None:
    error = call.result.get("error") if type(call.result) is dict and len(call.result) == 1 else None
    return _GATE.fullmatch(error) if type(error) is str else None


def _past_the_gate(message: Message) -> Message:
    """A request for confirmation is no result: the call is answered again when it has had its decision."""
    if message.role != "tool" or not any(map(_gate, message.calls)):
        return message
    calls = []
    for call in map(replace, message.calls):
        if not (gate := _gate(call)):
            calls.append(call)
        elif not gate["waits"]:
            mark_rejected(call)
            calls.append(call)
    return replace(message, calls=calls)


def _opened(result: Any) -> Any:
    """ADK wraps whatever is not an object, and OpenInference records the whole function response."""
    if type(result) is dict and "response" in result and "name" in result and "id" in result:
        result = result["response"]
    return result["result"] if type(result) is dict and result.keys() == {"result"} else result


def _read_legacy_content(attributes: Attributes, exchange: Exchange, memo: Memo) -> None:
    request = as_object(attributes.get(_PREFIX + "llm_request"))
    response = as_object(attributes.get(_PREFIX + "llm_response"))
    exchange.input = exchange.input or memo.messages(request.get("contents"), "user")
    read_request_instructions(request, exchange)
    if exchange.output is None:
        exchange.output = memo.messages(response.get("content"), "assistant")
    tools = as_list(as_object(request.get("config")).get("tools"))
    declarations = [each for tool in tools for each in as_list(as_object(tool).get("function_declarations"))]
    genai.set_tools(exchange, declarations, memo)


def revise(messages: list[Message]) -> list[Message]:
    own = [
        message
        for message in messages
        if message.role != "user" or not _OTHER_AGENTS_WORDS.match(message.text)
    ]
    own = open_results(without_pseudo_tools(own, lambda call: _PURPOSES.get(call.name)), _opened)
    return list(map(_past_the_gate, own))
