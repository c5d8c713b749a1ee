"""Writes YAML with comments. Names come from traces, so each is quoted unless it is plainly a word."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

_WORD = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][A-Za-z0-9_.-]*")


class Key(NamedTuple):
    name: str
    value: Any = None
    """Written on the same line."""
    comment: str = ""
    """Our own words. Any name in it must have passed through `inline`."""
    children: "list[Key] | None" = None
    suggested: bool = False
    """Written as a comment, for the user to fill in."""


def lines(keys: list[Key], indent: str = "") -> Iterator[str]:
    for key in keys:
        line = f"{indent}{'# ' * key.suggested}{inline(key.name)}:"
        if key.children is None:
            line += f" {inline(key.value)}"
        yield f"{line}  # {key.comment}" if key.comment else line
        yield from lines(key.children or [], indent + "  ")


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(name)}: {inline(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return str(value).lower()
    if _WORD.fullmatch(value):
        return value
    return yaml.safe_dump(value, default_style='"', width=1 << 30, allow_unicode=value.isprintable()).rstrip()
