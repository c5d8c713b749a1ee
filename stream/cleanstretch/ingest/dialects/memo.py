"""Caches parsed messages and tool definitions for one batch, since every model span repeats them."""

import re
from collections.abc import Callable, Hashable
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

import msgspec

from cleanstretch.ingest.dialects.messages import Role, read_messages
from cleanstretch.ingest.dialects.values import (
    as_list,
    as_name,
    as_object,
    bounded,
    first,
    parse_json,
    storable_json,
)
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.events import Message

Label = TypeVar("Label", bound=str)


class _Request(msgspec.Struct):
    messages: list[msgspec.Raw]
    system: msgspec.Raw = msgspec.Raw(b"null")


_split = msgspec.json.Decoder(list[msgspec.Raw] | _Request).decode
_MAYBE_EXPONENT = re.compile(rb"e[0-9]")
_STRING_OR_EXPONENT = re.compile(rb'("(?:[^"\\]++|\\.)*+")|e(?=[0-9])')


class Toolset(NamedTuple):
    digest: str = ""
    descriptions: dict[str, str] = {}
    """The descriptions of tools whose names suggest a handoff."""


class Memo:
    def __init__(self) -> None:
        self._messages: dict[Hashable, list[Message]] = {}
        self._by_role: dict[Role, dict[bytes, list[Message]]] = {"user": {}, "assistant": {}, "tool": {}}
        self._toolsets: dict[Hashable, Toolset] = {}

    def messages(self, value: Any, role: Role) -> list[Message] | None:
        """None when nothing was captured."""
        if value is None:
            return None
        items = _items(value) if type(value) is str else None
        if items is None:
            return captured(read_messages(value, role))
        found: list[Message] = []
        known = self._by_role[role]
        for item in items:
            text = bytes(item)
            found += known[text] if text in known else self._first_sight(text, role)
        return captured(found)

    def _first_sight(self, text: bytes, role: Role) -> list[Message]:
        item = parse_json(text.decode())
        messages = self._by_role[role][text] = read_messages(item, role)
        if type(item) is dict and item.get("role") == "assistant":
            self._by_role["user"][text] = messages  # An output comes again in the next input.
        return messages

    def message(
        self, read: Callable[[Label, Attributes], list[Message]], label: Label, fields: Attributes
    ) -> list[Message]:
        """`read(label, fields)`, for a message that is spread over attributes."""
        key = (label, *fields.items())
        try:
            messages = self._messages.get(key)
        except TypeError:  # a structured value
            return read(label, fields)
        return self._messages.setdefault(key, read(label, fields)) if messages is None else messages

    def toolset(self, definitions: Any) -> Toolset:
        """Takes a list of definitions. The list, or each definition, may be JSON text."""
        key = tuple(definitions) if type(definitions) is list else definitions
        try:
            known = self._toolsets.get(key)
        except TypeError:  # structured definitions
            return _read_toolset(definitions)
        return known or self._toolsets.setdefault(key, _read_toolset(definitions))


def captured(messages: list[Message]) -> list[Message] | None:
    """The messages, or None if only their roles were captured."""
    for message in messages:
        if message.unread or (message.text and message.role != "system"):
            return messages
        for call in message.calls:
            if call.name or call.has_result:
                return messages
    return None if any(message.truncated or message.calls for message in messages) else messages


def _items(text: str) -> list[msgspec.Raw] | None:
    try:
        document = _split(text)
        items = document.messages if isinstance(document, _Request) else document
        if len(items) == 1 and bytes(items[0]).startswith(b"[{"):  # LangChain's batch of one prompt
            items = msgspec.json.decode(items[0], type=list[msgspec.Raw])
        if isinstance(document, _Request) and (prompt := bytes(document.system)) != b"null":
            items.insert(0, msgspec.Raw(b'{"role": "system", "content": %s}' % prompt))
    except (ValueError, RecursionError):
        return None
    return items


def _read_toolset(definitions: Any) -> Toolset:
    tools, descriptions = [], {}
    for definition in map(as_object, as_list(definitions)):
        function = as_object(first(definition, ("function", "data"))) or definition
        name, description = as_name(function.get("name")), function.get("description")
        schema = first(function, ("parameters", "inputSchema", "input_schema", "parameters_json_schema"))
        tools.append(_spelled([name, description or "", as_object(schema)]))
        if name.startswith("transfer_"):
            descriptions[name] = as_name(description)
    digest = blake2b(b"".join(sorted(tools)), digest_size=10).hexdigest()
    return Toolset(digest, descriptions) if tools else Toolset()


def _spelled(definition: list[Any]) -> bytes:
    """Stored digests name releases, so the spelling is fixed: sorted keys, and a sign on every exponent."""
    plain = definition if storable_json(definition) else bounded(definition)[0]
    text = msgspec.json.encode(plain, order="sorted")
    if _MAYBE_EXPONENT.search(text):
        return _STRING_OR_EXPONENT.sub(lambda found: found[1] or b"e+", text)
    return text
