"""The parts of a message, in every provider's spelling: text, a request for a tool, or a tool's result."""

from typing import Any

from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result, without_blocks
from cleanstretch.ingest.dialects.values import as_name, as_object, as_word, first, is_true
from cleanstretch.model.events import Call

Part = dict[str, Any]

_TEXT_TYPES = frozenset({"text", "input_text", "output_text", "refusal", "text-delta"})
_REQUEST_TYPES = frozenset(
    {"tool_call", "tool-call", "tool_use", "function", "function_call", "custom_tool_call"}
    | {"mcp_call", "mcp_tool_use", "server_tool_use"}
)
_RESULT_TYPES = frozenset(
    {"tool_call_response", "tool-result", "tool-error", "tool_result", "function_result", "mcp_tool_result"}
    | {"function_call_output", "function_call_result", "custom_tool_call_output", "mcp_call"}
    | {"web_search_tool_result", "web_fetch_tool_result", "code_execution_tool_result"}
    | {"bash_code_execution_tool_result", "text_editor_code_execution_tool_result"}
)
"""An `mcp_call` is run by the provider, and holds both the request and the result."""
_REQUEST_HOLDERS = ("toolUse", "function_call", "functionCall", "tool_call")
_RESULT_HOLDERS = ("toolResult", "function_response", "functionResponse", "tool_call_result")
_IDS = ("call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_NAMES = ("name", "toolName", "tool_name", "tool.name")
_ARGUMENTS = ("arguments", "args", "input", "tool.args")
_RESULTS = ("response", "result", "output", "content")


def part_type(part: Part) -> str:
    return as_word(part.get("type"))


def is_part(value: Any) -> bool:
    """Whether a value is recognisably a part, and not just any object."""
    if type(value) is not dict:
        return False
    if kind := part_type(value):
        return kind in _TEXT_TYPES or kind in _REQUEST_TYPES or kind in _RESULT_TYPES or kind == "thinking"
    return len(value) == 1 and next(iter(value)) in (
        "text",
        "reasoningContent",
        *_REQUEST_HOLDERS,
        *_RESULT_HOLDERS,
    )


def is_text(part: Part, kind: str) -> bool:
    return kind in _TEXT_TYPES if kind else part.get("text") is not None and not part.get("thought")


def text_of(part: Part) -> Any:
    text = first(part, ("text", "content", "refusal"))
    return text.get("value") if type(text) is dict else text


def request_in(part: Part, kind: str) -> Call | None:
    if kind in _REQUEST_TYPES:
        return read_request(part)
    held = None if kind in _RESULT_TYPES else first(part, _REQUEST_HOLDERS)
    return read_request(held) if type(held) is dict else None


def result_in(part: Part, kind: str) -> Call | None:
    if kind in _RESULT_TYPES:
        return read_result(part)
    held = None if kind in _REQUEST_TYPES else first(part, _RESULT_HOLDERS)
    return read_result(held) if type(held) is dict else None


def read_request(part: Part) -> Call:
    inner = part.get("function") or part.get("custom")
    function = inner if type(inner) is dict else part
    call = Call(name=as_name(first(function, _NAMES)), id=as_name(first(part, _IDS)))
    set_arguments(call, first(function, _ARGUMENTS))
    return call


def read_result(part: Part) -> Call:
    request = as_object(part["origin"]) if "origin" in part else part
    call = Call(name=as_name(first(request, _NAMES)), id=as_name(first(request, _IDS)))
    for key in _RESULTS:
        if key in part:
            set_result(call, without_blocks(part[key]) if "toolUseId" in part else part[key])
            break
    error = part.get("error")
    if error and as_word(error) != "false":
        mark_failed(call, None if is_true(error) else error)
    elif part.get("status") in ("error", "failed") or is_true(part.get("is_error") or part.get("isError")):
        mark_failed(call)
    return call
