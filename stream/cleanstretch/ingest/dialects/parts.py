"""The parts of a message, in every provider's spelling: text, a request for a tool, or a tool's result."""

from typing import Any

from cleanstretch.ingest.dialects import built_in_tools
from cleanstretch.ingest.dialects.built_in_tools import Pair
from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result, without_blocks
from cleanstretch.ingest.dialects.values import as_name, as_object, as_word, first, is_true
from cleanstretch.model.events import Call

Part = dict[str, Any]

_TEXT_TYPES = frozenset({"text", "input_text", "output_text", "refusal", "text-delta"})
_HOSTED_TYPES = frozenset({"mcp_tool_use", "server_tool_use"})
_REQUEST_TYPES = _HOSTED_TYPES | {
    *("tool_call", "tool-call", "toolcall", "tool_use", "tooluse", "invalid_tool_call"),
    *("function", "function_call", "custom_tool_call"),
}
_RESULT_TYPES = frozenset(
    {"tool_call_response", "tool-result", "tool-error", "tool_result", "toolresult", "function_result"}
    | {"function_call_output", "function_call_result", "custom_tool_call_output"}
)
_OTHER_TYPES = frozenset({"thinking", "reasoning", "dynamic-tool", *built_in_tools.NO_CALL_YET})
_KNOWN_TYPES = _TEXT_TYPES | _REQUEST_TYPES | _RESULT_TYPES | _OTHER_TYPES
_REQUEST_HOLDERS = ("toolUse", "function_call", "functionCall", "tool_call")
_RESULT_HOLDERS = ("toolResult", "function_response", "functionResponse", "tool_call_result")
_IDS = ("call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_NAMES = ("name", "toolName", "tool_name", "tool.name")
_ARGUMENTS = ("arguments", "args", "input", "tool.args", "parameters")
_RESULTS = ("response", "result", "output", "content")
_HOSTED_IDS = ("mcp_", "ws_", "srvtoolu_", "mcptoolu_")
"""How OpenAI and Anthropic begin the ids of the calls that they run themselves."""


def part_type(part: Part) -> str:
    kind = part.get("type")
    return kind if type(kind) is str and kind in _KNOWN_TYPES else as_word(kind)


def is_part(value: Any) -> bool:
    """Whether a value is recognisably a part, and not just any object."""
    if type(value) is not dict:
        return False
    if kind := part_type(value):
        return (
            kind in _KNOWN_TYPES
            or kind.startswith("tool-")
            or kind.endswith("_tool_result")
            or built_in_tools.is_built_in(kind)
        )
    return len(value) == 1 and next(iter(value)) in (
        "text",
        "reasoningContent",
        *_REQUEST_HOLDERS,
        *_RESULT_HOLDERS,
    )


def is_text(part: Part, kind: str) -> bool:
    if kind:
        return kind in _TEXT_TYPES
    return part.get("text") is not None and not part.get("thought") and not first(part, _REQUEST_HOLDERS)


def text_of(part: Part) -> Any:
    text = first(part, ("text", "content", "refusal"))
    return text.get("value") if type(text) is dict else text


def calls_in(part: Part, kind: str) -> Pair | None:
    """The request and the result that a part holds. None if it is no part about a tool that is known here."""
    if kind in _REQUEST_TYPES:
        return read_request(part), None
    if kind in _RESULT_TYPES:
        return None, read_result(part)
    if built_in_tools.is_built_in(kind):
        return built_in_tools.calls_in(part, kind)
    if kind.endswith("_tool_result"):
        return None, read_result(part)
    if kind == "tool-invocation":
        return _invocation(as_object(part.get("toolInvocation")) or part)
    if kind == "dynamic-tool" or (kind.startswith("tool-") and "state" in part):
        return _invocation({"toolName": part["type"].partition("tool-")[2]} | part)
    asked, answer = first(part, _REQUEST_HOLDERS), first(part, _RESULT_HOLDERS)
    request = read_request(asked) if type(asked) is dict else None
    result = read_result(answer) if type(answer) is dict else None
    pair = (request, result) if request or result else built_in_tools.read_code_execution(part)
    return pair if any(pair) else None


def _invocation(part: Part) -> Pair:
    """A tool part of the Vercel AI SDK's UI messages, which holds a call in whatever state it has reached."""
    state = part.get("state")
    if state in ("approval-requested", "approval-responded"):
        return None, None
    request = read_request(part)
    if not request.has_arguments:
        set_arguments(request, part.get("rawInput"))
    if state == "output-denied":
        return request, read_result(part | {"output": {"type": "execution-denied"}})
    if state == "output-error":
        return request, read_result(part | {"error": part.get("errorText") or True})
    is_answered = state in ("result", "output-available") or "result" in part or "output" in part
    return request, read_result(part) if is_answered else None


def read_request(part: Part) -> Call:
    inner = part.get("function") or part.get("custom") or part.get("tool_call")
    function = inner if type(inner) is dict else part
    call = Call(name=as_name(first(function, _NAMES)), id=as_name(first(part, _IDS)))
    call.hosted = bool(
        call.id.startswith(_HOSTED_IDS)
        or part.get("providerExecuted")
        or part.get("builtin")
        or part_type(part) in _HOSTED_TYPES
    )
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
    elif (
        part.get("status") in ("error", "failed")
        or is_true(part.get("is_error") or part.get("isError"))
        or built_in_tools.is_error_block(call.result)
    ):
        mark_failed(call)
    return call
