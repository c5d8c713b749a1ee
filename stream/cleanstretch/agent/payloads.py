"""Any Python value as an attribute, without changing or consuming it."""

import dataclasses
import json
import math
from collections.abc import Mapping, Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

# Not in cleanstretch.model.limits, which would bring the detectors into the agent's process.
CHARACTERS = 1_000_000
NESTING = 48


def plain(value: Any) -> Any:
    """The value as JSON types. What JSON cannot hold stands as its repr."""
    return _Copier().copy(value, NESTING)


def as_attribute(value: Any) -> str:
    """Text as it is, and anything else as JSON. What is too large becomes JSON that is visibly cut off."""
    copier = _Copier()
    return _spelt(copier.copy(value, NESTING), copier)


def _spelt(copied: Any, copier: "_Copier") -> str:
    text = copied if isinstance(copied, str) else json.dumps(copied, ensure_ascii=False)
    if copier.cut or len(text) > CHARACTERS:
        text = "[" + json.dumps(copied, ensure_ascii=False)[:CHARACTERS]
    return encodable(text)


class Yielded:
    """A generator's items as they were when it yielded them, until there are enough to be cut off."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self._copier = _Copier()

    def add(self, item: Any) -> None:
        if self._copier.has_room():
            self.items.append(self._copier.copy(item, NESTING - 1))

    def attribute(self) -> str:
        return _spelt(self.items, self._copier)


def encodable(text: str) -> str:
    """One lone surrogate would make the exporter drop its whole batch."""
    return text.encode(errors="replace").decode()


class _Copier:
    def __init__(self) -> None:
        self.cut = False
        self._room = CHARACTERS
        self._ancestors: set[int] = set()

    def copy(self, value: Any, levels: int) -> Any:
        self._room -= 1
        if id(value) in self._ancestors:
            return "<cycle>"
        if not levels:
            self.cut = True
            return None
        self._ancestors.add(id(value))
        try:
            return self._convert(value, levels - 1)
        except Exception:  # Its own methods ran, and they may raise anything.
            return object.__repr__(value)
        finally:
            self._ancestors.discard(id(value))

    def _convert(self, value: Any, levels: int) -> Any:
        if isinstance(value, Enum):
            return self.copy(value.value, levels)
        if isinstance(value, str):
            self._room -= len(value)
            return str.__str__(value)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if value is None or isinstance(value, int):
            return value if value is None or value.bit_length() < 4096 else hex(value)
        if isinstance(value, Mapping):
            return {str(key): self.copy(item, levels) for key, item in value.items() if self.has_room()}
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self.copy(value._asdict(), levels)
        if isinstance(value, list | tuple | Set):
            items = [self.copy(item, levels) for item in value if self.has_room()]
            return sorted(items, key=repr) if isinstance(value, Set) else items
        return self.copy(_simpler(value), levels)

    def has_room(self) -> bool:
        self.cut |= self._room <= 0
        return self._room > 0


def _simpler(value: Any) -> Any:
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    return str(value) if isinstance(value, Decimal | UUID | PurePath) else repr(value)
