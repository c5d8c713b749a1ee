"""Calls of a provider's built-in tools and hosted MCP servers, whose parts are unlike a function's."""

from typing import Any

from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result
from cleanstretch.ingest.dialects.values import as_name, as_object, as_word, first, is_true
from cleanstretch.model.events import Call

Pair = tuple[Call | None, Call | None]
"""The request and the result, which these tools report in one part."""

NO_CALL_YET = ("mcp_list_tools", "mcp_approval_request", "mcp_approval_response")
_HOSTED = frozenset(
    {"mcp", "web_search", "file_search", "code_interpreter", "image_generation", "tool_search"}
)
_LOCAL = frozenset({"computer", "shell", "local_shell", "apply_patch"})
"""Tools that OpenAI defines, but that the agent runs itself."""
_ARGUMENTS = ("arguments", "args", "input", "action", "operation")
_RESULTS = ("output", "outputs", "results", "result", "content", "response")
_ABOUT_THE_CALL = frozenset(
    {"type", "id", "call_id", "name", "status", "error", "server_label", "container_id", *_RESULTS}
)


def is_built_in(kind: str) -> bool:
    tool, _, rest = kind.partition("_call")
    return kind.startswith("server_tool_") or (
        rest in ("", "_output") and tool != kind and tool in _HOSTED | _LOCAL
    )


def calls_in(part: dict[str, Any], kind: str) -> Pair:
    """For the Responses API's items, and the server tool parts of the GenAI conventions and of LangChain."""
    details = as_object(part.get(kind)) or part
    if details.get("type") in NO_CALL_YET:
        return None, None
    call_id = as_name(first(part, ("call_id", "tool_call_id", "id")))
    if kind.endswith(("_response", "_result", "_output")):
        rest = {key: value for key, value in details.items() if key not in ("type", "id", "call_id")}
        bare = _result(call_id, {"output": rest}) if details is not part and rest else None
        return None, _result(call_id, details) or bare or Call(id=call_id)
    tool = kind.removesuffix("_call")
    name = as_object(part.get("extras")).get("tool_name") or part.get("name")
    request = Call(as_name(name or ("" if tool in ("mcp", "server_tool") else tool)), call_id)
    request.hosted = tool not in _LOCAL and as_word(details.get("type")).removesuffix("_call") not in _LOCAL
    arguments = first(details, _ARGUMENTS)
    if arguments is None:
        arguments = {key: value for key, value in details.items() if key not in _ABOUT_THE_CALL} or None
    set_arguments(request, arguments)
    if not request.hosted:
        return request, None
    if details.get("status") == "completed":  # What it found may be told in a later part, or never.
        request.result, request.has_result, request.result_truncated = {"status": "completed"}, True, True
    return request, _result(call_id, details | {"result": None} if "image" in request.name else details)


def read_code_execution(part: dict[str, Any]) -> Pair:
    """Gemini's parts, which have no type."""
    if code := as_object(first(part, ("executableCode", "executable_code"))):
        request = Call("code_execution", hosted=True)
        set_arguments(request, code)
        return request, None
    if outcome := as_object(first(part, ("codeExecutionResult", "code_execution_result"))):
        return None, _result("", {"output": ""} | outcome)
    return None, None


def _result(call_id: str, details: dict[str, Any]) -> Call | None:
    call, value, error = Call(id=call_id), first(details, _RESULTS), details.get("error")
    if value is not None:
        set_result(call, value)
    if (
        error
        or details.get("status") in ("failed", "error")
        or is_true(details.get("is_error"))
        or details.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
        or is_error_block(value)
    ):
        mark_failed(call, error or None)
    return call if value is not None or call.failed else None


def is_error_block(value: Any) -> bool:
    """How Anthropic says that one of its own tools failed."""
    return type(value) is dict and as_word(value.get("type")).endswith("_tool_result_error")
