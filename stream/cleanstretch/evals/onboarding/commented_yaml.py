"""Lays out keys with their comments, which a YAML library would drop."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cleanstretch.model.yaml_text import inline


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
