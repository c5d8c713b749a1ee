"""Tells content that is safe to leave out from a shape that could hide a tool call."""

import re
from typing import Any

_NO_ACTION = re.compile(
    r"reason|think|thought|signature|summary|compact|citation|annotation|source|reference|cache|guard|approval"
    r"|image|audio|video|media|file|document|blob|uri|url|binary|inline|text|json|structured|search.result"
    r"|^data\b|^step\b|^finish|^start|^error$|^usage$|list_tools|container_upload",
    re.IGNORECASE,
)
_ACTION = re.compile(r"(?<![a-z])(?:call|use|invocation|action|command)s?(?![a-z])|[a-z](?:Call|Use)")
_CALL_FIELD = re.compile(
    r"(?:tool|function)s?.?(?:call|use|invocation|request|execution)|^(?:calls?|actions?)$", re.IGNORECASE
)
_NAMES = frozenset({"name", "tool", "toolName", "tool_name", "function", "function_name"})
_ARGUMENTS = frozenset({"arguments", "args", "input", "parameters", "params", "tool_input", "tool_args"})
_DEFINITIONS = frozenset({"tools", "functions", "available_tools", "tool_definitions", "tool_choice"})
_LABEL = re.compile(r"[\w.-]{1,40}")


def unread_part(part: dict[str, Any], kind: str) -> str:
    """For a part that is neither text nor a call that was read: its name, unless it is known to be harmless."""
    labels = [kind] if kind else [key for key, value in part.items() if value and type(value) in (dict, list)]
    for label in labels:
        if not _NO_ACTION.search(label) or _ACTION.search(label):
            return _shown(label)
    return "untyped" if not kind and _is_call(part) else ""


def unread_field(message: dict[str, Any], *, has_role: bool) -> str:
    """For a message in which no call was found: the name of a field that seems to hold one."""
    for key, value in message.items():
        if not value or key in _DEFINITIONS or key in ("content", "parts", "blocks"):
            continue
        if type(value) is str:
            holds_call = has_role and key in _NAMES and not _ARGUMENTS.isdisjoint(message)
        elif type(value) in (dict, list):
            named = _CALL_FIELD.search(key) and (has_role or not key.startswith(("action", "call")))
            holds_call = bool(named) or (has_role and _holds_call(value, 3))
        else:
            continue
        if holds_call:
            return _shown(key)
    return ""


def _holds_call(value: Any, levels: int) -> bool:
    if not levels or type(value) not in (dict, list):
        return False
    if type(value) is dict:
        if _is_call(value):
            return True
        value = [inner for key, inner in value.items() if key not in _DEFINITIONS]
    return any(_holds_call(inner, levels - 1) for inner in value)


def _is_call(value: dict[str, Any]) -> bool:
    return not (_NAMES.isdisjoint(value) or _ARGUMENTS.isdisjoint(value) or "description" in value)


def _shown(label: str) -> str:
    """The name to report. It is stored without redaction, so only a plain name is kept."""
    return label if label.isascii() and _LABEL.fullmatch(label) else "unnamed"
