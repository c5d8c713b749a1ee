"""The commonest shapes of message, read in a fraction of the time that `messages` takes to find the shape.

Each reader gives what `read_messages` would, or None for anything unusual.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from cleanstretch.ingest.dialects.calls import set_arguments, set_result
from cleanstretch.ingest.dialects.messages import said
from cleanstretch.ingest.dialects.values import as_name
from cleanstretch.model.events import Call, Message


class _Exact(Struct, forbid_unknown_fields=True, gc=False):
    pass


class _Text(_Exact, tag="text"):
    content: str


class _Request(_Exact, tag="tool_call"):
    name: str
    id: str | None = None
    arguments: Any = None


class _Response(_Exact, tag="tool_call_response"):
    response: Any
    id: str | None = None


class _GenAiMessage(_Exact):
    role: Literal["user", "assistant", "tool"]
    parts: list[_Text | _Request | _Response]
    finish_reason: str | None = None


class _Function(_Exact):
    name: str
    arguments: str


class _ChatCall(_Exact):
    id: str
    function: _Function
    type: str = ""


class _ChatAssistant(_Exact):
    role: Literal["assistant"]
    tool_calls: list[_ChatCall]
    content: None = None


class _ChatTool(_Exact):
    role: Literal["tool"]
    tool_call_id: str
    content: str
    name: str = ""


_decode_genai = msgspec.json.Decoder(_GenAiMessage).decode


def genai_message(text: bytes) -> Message | None:
    """One message of one part, in the GenAI conventions."""
    try:
        message = _decode_genai(text)
        (part,) = message.parts
    except (ValueError, RecursionError):
        return None
    if type(part) is _Request and message.role == "assistant":
        return Message("assistant", calls=[_request(part.name, part.id, part.arguments)])
    if type(part) is _Response and message.role == "tool":
        return _result("", part.id, part.response)
    if type(part) is _Text and message.role != "tool" and part.content:
        return said(message.role, part.content)
    return None


def chat_message(item: Any) -> Message | None:
    """A request for tools with no words, or a tool's result, in OpenAI's chat format."""
    if type(item) is not dict:
        return None
    try:
        message = (
            msgspec.convert(item, _ChatTool)
            if "tool_call_id" in item
            else msgspec.convert(item, _ChatAssistant)
        )
    except (ValueError, RecursionError):
        return None
    if isinstance(message, _ChatTool):
        return (
            None
            if message.content.startswith("[{")
            else _result(message.name, message.tool_call_id, message.content)
        )
    calls = [_request(call.function.name, call.id, call.function.arguments) for call in message.tool_calls]
    return Message("assistant", calls=calls) if calls else None


def _request(name: str, call_id: str | None, arguments: Any) -> Call:
    call = Call(as_name(name), as_name(call_id))
    set_arguments(call, arguments)
    return call


def _result(name: str, call_id: str | None, result: Any) -> Message:
    call = Call(as_name(name), as_name(call_id))
    set_result(call, result)
    return Message("tool", calls=[call])
