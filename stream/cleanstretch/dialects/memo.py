"""Model spans repeat the whole history and every tool's definition. This reads each once a batch."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import msgspec

from cleanstretch.dialects.messages import Role, read_messages
from cleanstretch.dialects.values import as_list, as_name, as_object, bounded, first
from cleanstretch.events import Message
from cleanstretch_detectors.values import canonical, digest


class _Request(msgspec.Struct):
    messages: list[msgspec.Raw]


_split = msgspec.json.Decoder(list[msgspec.Raw] | _Request).decode


class Toolset(NamedTuple):
    digest: str = ""
    descriptions: dict[str, str] = {}
    """Of the tools whose names suggest a handoff."""


class Memo:
    def __init__(self) -> None:
        self._messages: dict[Hashable, list[Message]] = {}
        self._toolsets: dict[Hashable, Toolset] = {}

    def messages(self, value: Any, role: Role) -> list[Message] | None:
        """None when nothing was captured."""
        if value is None:
            return None
        items = _items(value) if type(value) is str else None
        if items is None:
            return captured(read_messages(value, role))
        found: list[Message] = []
        for item in items:
            key = (role, bytes(item))
            messages = self._messages.get(key)
            if messages is None:
                messages = self._messages[key] = read_messages([_decoded(key[1])], role)
            found += messages
        return captured(found)

    def recall(self, key: Hashable) -> list[Message] | None:
        return self._messages.get(key)

    def keep(self, key: Hashable, messages: list[Message]) -> list[Message]:
        self._messages[key] = messages
        return messages

    def toolset(self, definitions: Any) -> Toolset:
        """Takes a list of definitions. The list, or each definition, may be JSON text."""
        if not definitions:
            return Toolset()
        key = tuple(definitions) if type(definitions) is list else definitions
        try:
            known = self._toolsets.get(key)
        except TypeError:  # structured definitions
            return _read_toolset(definitions)
        return known or self._toolsets.setdefault(key, _read_toolset(definitions))


def captured(messages: list[Message]) -> list[Message] | None:
    """None in place of messages of which only the roles are known."""
    for message in messages:
        if message.text or any(call.name or call.has_result for call in message.calls):
            return messages
    return None if any(message.truncated or message.calls for message in messages) else messages


def _items(text: str) -> list[msgspec.Raw] | None:
    try:
        document = _split(text)
        items: list[msgspec.Raw] = document.messages if isinstance(document, _Request) else document
        if len(items) == 1 and memoryview(items[0])[:2] == b"[{":  # LangChain's batch of one prompt
            items = _split(items[0])
    except (ValueError, RecursionError):
        return None
    return items


def _decoded(item: bytes) -> Any:
    listed = as_list(f"[{item.decode()}]")
    return listed[0] if listed else None


def _read_toolset(definitions: Any) -> Toolset:
    tools, descriptions = [], {}
    for definition in map(as_object, as_list(definitions)):
        function = as_object(first(definition, ("function", "data"))) or definition
        name, description = as_name(function.get("name")), function.get("description")
        schema = first(function, ("parameters", "inputSchema", "input_schema", "parameters_json_schema"))
        tools.append(canonical(bounded([name, description or "", as_object(schema)])[0]).decode())
        if name.startswith("transfer_"):
            descriptions[name] = as_name(description)
    return Toolset(digest(sorted(tools)), descriptions) if tools else Toolset()
