"""Parses YAML into a tree that keeps each value's line and its text as written.

No scalar gets a type here, since YAML 1.1 would make `off` false and `007` seven. That is `yaml_types`' job.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from cleanstretch.model import limits

KeyPath = tuple[str | int, ...]

_Parser = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_CHARACTERS_A_VALUE = 32
"""Long text counts as several values, or aliases to it could stand for gigabytes."""
_PASTED = re.compile(r"[\xa0\u2000-\u200b\u202f\u2060\u3000\ufeff]|^[\u2018\u2019\u201c\u201d]")
"""What a word processor or a web page leaves in text: it looks like a space, a quote or nothing, and is not."""
_HARMLESS_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))}


class Problem(NamedTuple):
    line: int
    path: KeyPath
    message: str


class UnreadableError(Exception):
    """A mistake after which the rest of the file cannot be understood."""

    def __init__(self, line: int, message: str) -> None:
        self.problem = Problem(line, (), message)


@dataclass(slots=True)
class Node:
    line: int
    value: "str | list[Node] | dict[str, Node]"
    quoted: bool = False
    key_lines: dict[str, int] = field(default_factory=dict)
    size: int = 1
    height: int = 1
    """Size and height count what aliases stand for."""


def parse(text: str) -> tuple[Node | None, list[Problem]]:
    """The file's one document, or None if it is empty, with the mistakes that did not stop the reading."""
    if found := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UnreadableError(line, f"YAML does not allow the character U+{ord(found[0]):04X}")
    try:
        builder = _Builder(yaml.parse(text, _Parser))
        return builder.document(), builder.problems
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> UnreadableError:
    lines = text.split("\n")
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    line = lines[index]
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return UnreadableError(index + 1, "this line is indented with a tab; YAML needs spaces")
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    if pasted := _PASTED.search(text):
        message += f"; line {text.count(chr(10), 0, pasted.start()) + 1} {_holds(pasted[0])}"
    elif "cannot start any token" in message and error.problem_mark:
        message = (
            f"a value cannot start with {line[error.problem_mark.column :][:1]!r}; quote it or remove it"
        )
    elif "alias" in message:
        message += '; a name that starts with * needs quotes, as in "*"'
    elif "escape" in message:
        message += "; put text with backslashes in single quotes"
    elif "mapping values" in message:
        message += "; check the indentation, and quote text that holds ': '"
    return UnreadableError(index + 1, message)


def _holds(character: str) -> str:
    return (
        f"holds a {unicodedata.name(character).lower()} (U+{ord(character):04X}); type it again in plain text"
    )


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.problems: list[Problem] = []
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def document(self) -> Node | None:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, ())
                if node.value == "":
                    continue
                if found:
                    raise UnreadableError(node.line, "a second YAML document starts here; remove the `---`")
                found = node
        return found

    def _node(self, event: Any, path: KeyPath) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise UnreadableError(
                    line,
                    f"*{event.anchor} has no whole &{event.anchor} above it; if it is a glob, quote it",
                )
            node = self._anchors[str(event.anchor)]
            self._count(node, len(path))
            return node
        if event.tag not in _HARMLESS_TAGS:
            raise UnreadableError(line, "YAML tags are not supported; quote text that starts with !")
        node = Node(line, "")
        if isinstance(event, yaml.ScalarEvent):
            node.size += len(event.value) // _CHARACTERS_A_VALUE
        self._count(node, len(path))
        before = self._values
        if isinstance(event, yaml.ScalarEvent):
            node.value, node.quoted = event.value, bool(event.style or event.tag)
            if not node.quoted and (pasted := _PASTED.search(event.value)):
                raise UnreadableError(line, f"{event.value[:80]!r} {_holds(pasted[0])}, or quote it")
        elif isinstance(event, yaml.SequenceStartEvent):
            node.value = [self._node(item, (*path, index)) for index, item in enumerate(self._children())]
            node.height += max((item.height for item in node.value), default=0)
        else:
            node.value = self._entries(node.key_lines, path)
            node.height += max((item.height for item in node.value.values()), default=0)
        node.size += self._values - before
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _count(self, node: Node, depth: int) -> None:
        self._values += node.size
        if self._values > limits.POLICY_VALUES:
            raise UnreadableError(
                node.line, f"more than {limits.POLICY_VALUES:,} values, counting what aliases stand for"
            )
        if depth + node.height > limits.NESTING:
            raise UnreadableError(node.line, f"nested more than {limits.NESTING} levels deep")

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _entries(self, lines: dict[str, int], path: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: list[Node] = []
        for event in self._children():
            key = self._node(event, (*path, "?"))
            if not isinstance(key.value, str):
                raise UnreadableError(key.line, "a key must be a name; quote it if it starts with [ or {")
            here = (*path, key.value)
            value = self._node(next(self._events), here)
            if key.value == "<<" and not key.quoted:
                merged += value.value if isinstance(value.value, list) else [value]
            elif key.value in entries:
                self.problems.append(Problem(key.line, here, f"already given on line {lines[key.value]}"))
            else:
                entries[key.value], lines[key.value] = value, key.line
        for source in merged:
            if not isinstance(source.value, dict):
                raise UnreadableError(source.line, "`<<` merges a mapping, or a list of mappings")
            for name, value in source.value.items():
                entries.setdefault(name, value)
                lines.setdefault(name, source.key_lines[name])
        return entries
