"""Comparing and showing the JSON values in arguments and results."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from cleanstretch_detectors.limits import TOOL_NAME_CHARACTERS

MISSING: Any = object()

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
# Two patterns, since one that starts with a fixed character is found several times faster.
_point_zero = re.compile(rb"\.0(?![0-9])").search
_exponent = re.compile(rb"e\+?[0-9]+(?![^,\]}])").search
_EMPTY_HASH = blake2b(digest_size=10)
_SCALARS = frozenset({str, int, float, bool, type(None)})
_NAMESPACE = re.compile(r"__|[-./:]")


def canonical(value: Any) -> bytes:
    """Equal for equal values: key order does not matter, and 1 equals 1.0."""
    encoded = _encode_sorted(value)
    may_hold_whole_float = _point_zero(encoded) or _exponent(encoded)
    return _encode_sorted(_with_integers(value)) if may_hold_whole_float else encoded


def _with_integers(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return value


def digest(value: Any) -> str:
    hashed = _EMPTY_HASH.copy()
    hashed.update(canonical(value))
    return hashed.hexdigest()


def as_text(value: Any) -> str:
    """A value as an identifier or as searchable text, so that the id 7 equals "7"."""
    return value if isinstance(value, str) else canonical(value).decode()


def shown(value: Any, width: int = 80) -> str:
    """A value for a finding's message."""
    return clip(canonical(value).decode(), width)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def at_path(value: Any, path: str) -> Any:
    """The field at a dotted path such as `order.items.0.id`, or MISSING."""
    if isinstance(value, dict) and (path in value or "." not in path):
        return value.get(path, MISSING)
    for part in path.split("."):
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return MISSING
    return value


def is_flat(fields: dict[str, Any]) -> bool:
    return _SCALARS.issuperset(map(type, fields.values()))


def objects_in(value: Any) -> list[dict[str, Any]]:
    """Every JSON object in a value, at any depth."""
    if isinstance(value, dict) and is_flat(value):
        return [value]
    found = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            found.append(item)
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)
    return found


def without_namespaces(tool: str) -> Iterator[str]:
    """The name itself, then with each leading namespace (`mcp__server__`, `plugin-`) removed."""
    yield tool
    for separator in _NAMESPACE.finditer(tool, max(0, len(tool) - TOOL_NAME_CHARACTERS)):
        yield tool[separator.end() :]
