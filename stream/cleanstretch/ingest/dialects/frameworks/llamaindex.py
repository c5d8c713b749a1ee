"""LlamaIndex, whose spans are named after Python methods."""

from msgspec.structs import replace

from cleanstretch.ingest.dialects.calls import mark_failed, set_result
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, open_result, without_pseudo_tools
from cleanstretch.ingest.dialects.turns import declare, demote
from cleanstretch.ingest.dialects.values import is_true
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Kind, Message


def refine(span: Span, event: Event, memo: Memo) -> None:
    owner, _, method = span.name.rpartition(".")
    if event.call:
        _refine_call(event, event.call)
    elif event.kind is Kind.MODEL:
        if method.startswith("_"):  # such as _prepare_chat_with_tools, which calls no model
            demote(event)
    elif method == "run" and event.kind in (Kind.OTHER, Kind.AGENT):
        demote(event)  # its input and output are cut-off reprs
        declare(event, Kind.AGENT if "Agent" in owner else Kind.WORKFLOW)
    elif owner and event.kind is Kind.AGENT:
        event.name = ""


def _refine_call(event: Event, call: Call) -> None:
    if type(call.arguments) is dict:
        call.arguments = {key: value for key, value in call.arguments.items() if not _is_context(value)}
    output = call.result
    if type(output) is dict and "raw_output" in output and "tool_name" in output:
        event.call = call = open_result(call, lambda _: output["raw_output"])
        if is_true(output.get("is_error")):
            mark_failed(call)
    if _purpose(call):
        event.kind = Kind.HANDOFF


def _is_context(value: object) -> bool:
    """The workflow's context is injected, and its repr holds a memory address."""
    return type(value) is str and value.startswith("<") and "Context object" in value


def _purpose(call: Call) -> Purpose:
    built_in = not call.has_arguments or (type(call.arguments) is dict and "to_agent" in call.arguments)
    return "control" if call.name == "handoff" and built_in else None


def revise(messages: list[Message]) -> list[Message]:
    kept = []
    for message in without_pseudo_tools(messages, _purpose):
        if message.role == "user" and message.text.startswith("Observation: "):  # a ReAct agent's result
            set_result(call := Call(), message.text.removeprefix("Observation: "))
            message = Message("tool", calls=[call])
        elif message.role == "assistant" and message.text.startswith("Thought: "):
            message = replace(message, text=message.text.partition("\nAnswer:")[2].strip())
        kept.append(message)
    return kept
