"""Comparing and showing the JSON values in arguments and results."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from cleanstretch_detectors.limits import TOOL_NAME_CHARACTERS

MISSING: Any = object()

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_WHOLE_FLOAT = re.compile(rb"\.0(?![0-9])|[0-9]e\+?[0-9]")
_NAMESPACE = re.compile(r"__|[-./:]")


def canonical(value: Any) -> bytes:
    """Equal for equal values: key order does not matter, and 1 equals 1.0."""
    encoded = _encode_sorted(value)
    return _encode_sorted(_with_integers(value)) if _WHOLE_FLOAT.search(encoded) else encoded


def _with_integers(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return value


def digest(value: Any) -> str:
    return blake2b(canonical(value), digest_size=10).hexdigest()


def as_text(value: Any) -> str:
    """A value as an identifier or as searchable text, so that the id 7 equals "7"."""
    return value if isinstance(value, str) else canonical(value).decode()


def shown(value: Any, width: int = 80) -> str:
    """A value for a finding's message."""
    text = canonical(value).decode()
    return text if len(text) <= width else text[: width - 1] + "…"


def at_path(value: Any, path: str) -> Any:
    """The field at a dotted path such as `order.items.0.id`, or MISSING."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for part in path.split("."):
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return MISSING
    return value


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    """Every JSON object in a value, at any depth."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


def without_namespaces(tool: str) -> Iterator[str]:
    """The name itself, then with each leading namespace (`mcp__server__`, `plugin-`) removed."""
    yield tool
    for separator in _NAMESPACE.finditer(tool, max(0, len(tool) - TOOL_NAME_CHARACTERS)):
        yield tool[separator.end() :]
