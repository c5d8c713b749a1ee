"""Gives a YAML tree the types that a JSON Schema asks for, and says in plain words where it cannot."""

import re
from collections.abc import Collection
from datetime import date
from difflib import get_close_matches
from typing import Any

from cleanstretch.model.policy.yaml_tree import KeyPath, Node, Problem

Schema = dict[str, Any]

_INVALID: Any = object()
"""Replaces a value whose mistake was reported, so that checks across keys skip its section."""

_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping of keys to values",
}
_NULLS = {"~", "null", "Null", "NULL"}
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,39}|-?(?:0|[1-9][0-9]{0,39})\.[0-9]{1,40}")
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9](?:_?[0-9]){0,39})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_TEXT_OR_NOT = re.compile(r"yes|no|on|off|[-+]?(?:0[0-9]+|0x[0-9a-f]+|0o[0-7]+)")
_MOST_SUGGESTIONS = 200


def typed(node: Node, schema: Schema) -> tuple[Any, list[Problem]]:
    reader = _Reader(schema.get("$defs", {}))
    return reader.value(node, schema, (), node.line), reader.problems


def nearest(word: str, valid: Collection[str]) -> str:
    """The "did you mean" ending of a message about a word that is not one of the valid ones."""
    close = get_close_matches(word[:80].lower(), valid, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of: {', '.join(valid)}"


class _Reader:
    def __init__(self, definitions: dict[str, Schema]) -> None:
        self.problems: list[Problem] = []
        self._definitions = definitions

    def value(self, node: Node, schema: Schema, path: KeyPath, line: int) -> Any:
        options = self._options(schema)
        kinds = {option["type"] for option in options}
        if node.value == "" and not node.quoted:
            if kinds - {"null"} != {"object"} and kinds != {"array"}:
                return self._refuse(line, path, f"has no value; give it {_expected(options)}, or remove it")
            node = Node(line, {} if "object" in kinds else [])
        if isinstance(node.value, str):
            try:
                return _scalar(node.value, node.quoted, options)
            except ValueError as error:
                return self._refuse(node.line, path, str(error))
        kind = "array" if isinstance(node.value, list) else "object"
        fitting = [option for option in options if option["type"] == kind]
        if not fitting:
            return self._refuse(line, path, f"must be {_expected(options)}, not {_WORDS[kind]}")
        if isinstance(node.value, list):
            items = fitting[0].get("items", {})
            return [self.value(item, items, (*path, at), item.line) for at, item in enumerate(node.value)]
        keys = node.value
        return self._mapping(node, keys, max(fitting, key=lambda option: _fit(keys, option)), path, line)

    def _mapping(self, node: Node, entries: dict[str, Node], schema: Schema, path: KeyPath, line: int) -> Any:
        known = schema.get("properties", {})
        others = schema.get("additionalProperties", True)
        if names := self._options(schema.get("propertyNames", {}))[0].get("enum"):
            known, others = dict.fromkeys(names, {} if others is True else others), False
        result, hints = {}, ""
        for key, child in entries.items():
            here, key_line = (*path, key), node.key_lines[key]
            if key in known or others is not False:
                child_schema = known.get(key, {} if others is True else others)
                result[key] = self.value(child, child_schema, here, key_line)
            else:
                hint = self._hint(key, known) if len(self.problems) < _MOST_SUGGESTIONS else "remove it"
                result[key] = self._refuse(key_line, here, f"unknown key; {hint}")
                hints += hint
        for key in schema.get("required", ()):
            if key not in entries and repr(key) not in hints:
                self._refuse(line, path, f"needs the key {key!r}: {_expected(self._options(known[key]))}")
        return result

    def _hint(self, key: str, known: dict[str, Schema]) -> str:
        for parent, schema in known.items():
            nested = any(key in option.get("properties", ()) for option in self._options(schema))
            if nested and not get_close_matches(key, known, cutoff=0.8):
                return f"it belongs under {parent!r}"
        return nearest(key, known) if known else "this section takes none"

    def _options(self, schema: Schema) -> list[Schema]:
        """The alternatives that a schema allows, each with one type."""
        if "$ref" in schema:
            return self._options(self._definitions[schema["$ref"].rpartition("/")[2]])
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            return [option for branch in branches for option in self._options(branch)]
        if "const" in schema:
            schema = schema | {"enum": [schema["const"]]}
        kinds = schema.get("type", [*_WORDS, "null"])
        return [schema | {"type": kind} for kind in ([kinds] if isinstance(kinds, str) else kinds)]

    def _refuse(self, line: int, path: KeyPath, message: str) -> Any:
        self.problems.append(Problem(line, path, message))
        return _INVALID


def _fit(entries: dict[str, Node], option: Schema) -> int:
    """How well a mapping suits one of several kinds of section."""
    known = option.get("properties", {})
    return sum(
        known[key].get("const", child.value) == child.value for key, child in entries.items() if key in known
    )


def _scalar(text: str, quoted: bool, options: list[Schema]) -> Any:
    choices = {str(choice).lower(): choice for option in options for choice in option.get("enum", ())}
    if text.lower() in choices:
        return choices[text.lower()]
    free = {option["type"]: option for option in options if "enum" not in option}
    if text in _NULLS and not quoted:
        if "null" in free:
            return None
    elif "string" in free:
        if free["string"].get("format") == "date":
            return _day(text)
        return text if quoted else _text_or_other(text, free.keys())
    elif "boolean" in free and text.lower() in _SWITCHES:
        return _SWITCHES[text.lower()]
    elif free.keys() & {"integer", "number"} and _NUMBER.fullmatch(text):
        number = _number(text)
        if "number" in free or number == int(number):
            return number if "number" in free else int(number)
    shown = repr(text[:80])
    if choices and get_close_matches(text[:80].lower(), choices):
        raise ValueError(f"{shown} is not valid here; {nearest(text, choices)}")
    hint = "; a list is written in brackets, as in [a, b]" if "array" in free and "object" not in free else ""
    raise ValueError(f"must be {_expected(options)}, not {shown}{hint}")


def _text_or_other(text: str, kinds: Collection[str]) -> Any:
    """Where text is allowed, a bare word is something else only if every reader would take it so."""
    if _DECIMAL.fullmatch(text) and ("number" in kinds or ("integer" in kinds and "." not in text)):
        return _number(text)
    if "boolean" in kinds:
        if text.lower() in ("true", "false"):
            return _SWITCHES[text.lower()]
        if _TEXT_OR_NOT.fullmatch(text.lower()) or ("number" in kinds and _NUMBER.fullmatch(text)):
            other = "true or false" if text.isalpha() else "a plain decimal number"
            raise ValueError(f'{text} can be read in two ways; write "{text}" for text, or else {other}')
    return text


def _number(text: str) -> int | float:
    return float(text) if set(text) & set(".eE") else int(text)


def _day(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(f"{text[:80]!r} is not a date; write it as YYYY-MM-DD") from None


def _expected(options: list[Schema]) -> str:
    words: list[str] = []
    for option in options:
        if "enum" in option:
            words += map(str, option["enum"])
        elif option["type"] != "null":
            words.append(_WORDS[option["type"]])
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last
