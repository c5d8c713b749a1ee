"""Fills in a call's arguments and result, without the envelopes that libraries put around them."""

import re
from typing import Any

from cleanstretch.ingest.dialects.approvals import mark_rejected, says_rejected, without_edit_notice
from cleanstretch.ingest.dialects.reprs import parse_repr
from cleanstretch.ingest.dialects.values import (
    as_name,
    as_object,
    as_word,
    bounded,
    is_placeholder,
    is_true,
    parsed,
    whole_object,
)
from cleanstretch.model.events import Call
from cleanstretch.model.limits import ERROR_CHARACTERS
from cleanstretch_detectors.values import as_text

_MCP_FIELDS = frozenset(
    {"content", "isError", "is_error", "structuredContent", "structured_content", "meta", "_meta"}
    | {"resultType", "result_type", "data"}
)
_MCP_BLOCKS = ("text", "image", "audio", "resource", "resource_link")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_TEXT_BLOCK_FIELDS = frozenset(
    {"type", "text", "content", "annotations", "meta", "_meta", "id", "cache_control"}
)
_VERCEL_OUTPUTS = ("text", "json", "content", "error-text", "error-json")
_FRAMEWORK_FAILURES = (
    "AI_InvalidToolInputError",
    "AI_NoSuchToolError",
    "An error occurred while running the tool",
    "Error executing tool",
    "Error invoking tool",
    "Error: Argument parsing failed",
    "Error: Function failed",
    "Failed to invoke Tool `",
)
RETRY_ENDINGS = ("Fix the errors and try again.", "Please fix your mistakes.")
"""Text that frameworks add to tell the model of a failure. It may be the only sign of one."""
_TOOL_MESSAGE_REPR = re.compile(r"""content=('(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|\[\]) """)
_ENVELOPE_FIELDS = frozenset({"content", "type", "update", "lc"})
_ENVELOPE_LEVELS = 6


def set_arguments(call: Call, value: Any) -> None:
    if (whole := whole_object(value)) is not None:
        call.arguments, call.has_arguments, call.arguments_truncated = whole, True, False
        return
    value = parsed(value)
    if value is None or is_placeholder(value):
        return
    call.has_arguments = True
    call.arguments, call.arguments_truncated = bounded({} if value == "" else value)


def set_result(call: Call, value: Any) -> None:
    whole = whole_object(value)
    if whole is not None and not call.failed and _ENVELOPE_FIELDS.isdisjoint(whole):
        call.result, call.has_result, call.result_truncated = whole, True, False
        return
    value = parsed(whole or value)
    for _ in range(_ENVELOPE_LEVELS):
        inner = _opened(call, value)
        if inner is value:
            break
        value = parsed(inner)
    blocks = value if type(value) is list else [value]
    blank = sum(map(_is_blank_block, blocks)) if blocks and _is_block(blocks[0]) else 0
    call.has_result = not (is_placeholder(value) or 0 < blank == len(blocks))
    call.result, call.result_truncated = bounded(value) if call.has_result else (None, False)
    call.result_truncated |= call.has_result and blank > 0
    if type(value) is str and (value.startswith(_FRAMEWORK_FAILURES) or value.endswith(RETRY_ENDINGS)):
        call.failed = True
    if type(value) is str and says_rejected(value):
        mark_rejected(call)
    elif call.failed:
        mark_failed(call)


def mark_failed(call: Call, error: Any = None) -> None:
    """Marks the call as failed. If no error is given, the result serves as its error."""
    call.failed = True
    if call.rejected:
        return
    if error is None or error is True:
        error = call.error or call.result
    if error is not None:
        call.error = as_text(bounded(error)[0])[:ERROR_CHARACTERS]


def name_arguments(call: Call, schema: Any) -> None:
    """Opens `{"args": [], "kwargs": {}}`, and names positional or bare values from the tool's schema."""
    arguments = call.arguments
    if not call.has_arguments or (call.arguments_truncated and type(arguments) is str):
        return
    if type(arguments) is not dict:
        if len(names := _parameter_names(schema)) == 1:
            call.arguments = {names[0]: arguments}
        return
    positional, named = arguments.get("args", []), arguments.get("kwargs", {})
    wrapped = "kwargs" in arguments and arguments.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}
    if not (wrapped and type(positional) is list and type(named) is dict):
        return
    if not positional:
        call.arguments = named
    elif len(positional) == 1 and type(positional[0]) is dict and not named:
        call.arguments = positional[0]
    elif len(positional) <= len(names := _parameter_names(schema)):
        call.arguments = dict(zip(names, positional, strict=False)) | named
    elif named:
        call.arguments = {"args": positional} | named
    else:
        call.arguments = positional[0] if len(positional) == 1 else positional


def without_blocks(value: Any) -> Any:
    """What Bedrock's untyped content blocks hold. Only call it where blocks are expected."""
    if type(value) is not list or not value:
        return value
    if not all(type(block) is dict and block.keys() in ({"text"}, {"json"}) for block in value):
        return value
    contents = [parsed(block.get("text", block.get("json"))) for block in value]
    return contents[0] if len(contents) == 1 else contents


def _parameter_names(schema: Any) -> list[str]:
    schema = as_object(schema)
    properties = as_object(schema.get("properties", schema))
    return [as_name(name) for name, definition in properties.items() if type(definition) is dict]


def _opened(call: Call, value: Any) -> Any:
    """Unwraps one envelope, and moves its status to the call.

    A value that is not an envelope is returned as it is.
    """
    if type(value) is list:
        if not value or not all(map(_is_text_block, value)):
            return value
        texts = [block.get("text", block.get("content")) for block in value]
        return texts[0] if len(texts) == 1 else [parsed(text) for text in texts]
    if type(value) is str:
        return (
            _opened_message_repr(call, value) if value.startswith("content=") else without_edit_notice(value)
        )
    if type(value) is not dict or _ENVELOPE_FIELDS.isdisjoint(value):
        return value
    if "content" in value and _is_mcp_result(value):
        call.failed |= is_true(value.get("isError")) or is_true(value.get("is_error"))
        structured = value.get("structuredContent", value.get("structured_content"))
        if type(structured) is dict and structured and not call.failed:
            return structured["result"] if structured.keys() == {"result"} else structured
        return value["content"]
    if "type" in value:
        if "value" in value and len(value) == 2 and value["type"] in _VERCEL_OUTPUTS:
            call.failed |= value["type"].startswith("error")
            return value["value"]
        if value["type"] == "execution-denied":  # the Vercel AI SDK
            mark_rejected(call)
        if "text" in value and _is_text_block(value):
            return value["text"]
    return _opened_langchain(call, value)


def _opened_langchain(call: Call, value: dict[str, Any]) -> Any:
    if "update" in value and "goto" in value:  # a Command, whose update holds the tool's message
        messages = as_object(value["update"]).get("messages")
        return messages[-1] if type(messages) is list and messages else value
    message = value.get("kwargs") if "lc" in value else value.get("data", value) if len(value) == 2 else value
    if type(message) is not dict or "tool_call_id" not in message or "content" not in message:
        return value
    call.id = call.id or as_name(message["tool_call_id"])
    call.failed |= as_word(message.get("status")) == "error"
    return message["content"]


def _opened_message_repr(call: Call, text: str) -> Any:
    """Older instrumentations record `str(ToolMessage)`, whose id makes equal results differ."""
    match = _TOOL_MESSAGE_REPR.match(text)
    rest = text[match.end() :] if match else ""
    content = parse_repr(f"[{match[1]}]") if match and "tool_call_id='" in rest else None
    if type(content) is not list:
        return text
    call.failed |= rest.endswith(" status='error'")
    return content[0]


def _is_text_block(block: Any) -> bool:
    return (
        _is_block(block)
        and type(block.get("text", block.get("content"))) is str
        and block.keys() <= _TEXT_BLOCK_FIELDS
    )


def _is_block(value: Any) -> bool:
    return type(value) is dict and value.get("type") in _TEXT_BLOCKS


def _is_blank_block(block: Any) -> bool:
    """A text block whose text was not captured."""
    return _is_block(block) and all(key in ("type", "id") or value is None for key, value in block.items())


def _is_mcp_result(value: dict[str, Any]) -> bool:
    blocks = value["content"]
    return (
        type(blocks) is list
        and value.keys() <= _MCP_FIELDS
        and bool(blocks or value.keys() - {"content", "meta", "data"})
        and all(type(block) is dict and block.get("type") in _MCP_BLOCKS for block in blocks)
    )
