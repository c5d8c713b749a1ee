"""Lists that were flattened into attributes, such as `llm.input_messages.0.message.role`."""

from functools import lru_cache
from typing import Any

from cleanstretch.ingest.dialects.memo import Memo, captured
from cleanstretch.ingest.dialects.messages import Role, read_messages
from cleanstretch.ingest.dialects.values import as_object
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.events import Message
from cleanstretch.model.limits import NAME_CHARACTERS

Rows = dict[int, dict[str, Any]]
"""Each item's fields, by its index."""

_FILLER = frozenset({"message", "message_content", "tool_call", "function", "tool"})


def indexed_lists(attributes: Attributes) -> dict[str, Rows]:
    """Every flattened list, by its prefix."""
    lists: dict[str, Rows] = {}
    for key, value in attributes.items():
        if len(key) <= NAME_CHARACTERS and (place := _place(key)):
            prefix, index, field = place
            try:
                lists[prefix][index][field] = value
            except KeyError:
                lists.setdefault(prefix, {})[index] = {field: value}
    return lists


@lru_cache(maxsize=8192)
def _place(key: str) -> tuple[str, int, str] | None:
    words = key.split(".")
    for position, word in enumerate(words):
        if word.isdecimal():
            field = ".".join(word for word in words[position + 1 :] if word not in _FILLER)
            return ".".join(words[:position]), int(word), field
    return None


def in_order(rows: Rows | None) -> list[dict[str, Any]]:
    return [rows[index] for index in sorted(rows)] if rows else []


def indexed_messages(rows: Rows | None, role: Role, memo: Memo) -> list[Message] | None:
    if not rows:
        return None
    return captured([message for fields in in_order(rows) for message in memo.message(_read, role, fields)])


def _read(role: Role, fields: Attributes) -> list[Message]:
    lists = indexed_lists(fields)
    message = {"role": role} | fields
    if "tool_calls" in lists:
        message["tool_calls"] = in_order(lists["tool_calls"])
    if "contents" in lists and not fields.get("content"):
        message["content"] = in_order(lists["contents"])
    if "" in lists:  # AutoGen's results, as `function.0`
        message["content"] = [as_object(row.get("")) | {"type": "tool_result"} for row in in_order(lists[""])]
    if name := fields.get("function_call_name") or fields.get("function_call.name"):
        arguments = fields.get("function_call_arguments_json", fields.get("function_call.arguments"))
        message["function_call"] = {"name": name, "arguments": arguments}
    if fields.get("tool_call_id") and "tool_calls" not in message:
        message["role"] = "tool"
    if message.keys() <= {"role", "finish_reason"}:  # with content off, the role may still be written
        message["content"] = [{"type": "text"}]
    return read_messages(message)
