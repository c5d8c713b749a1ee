"""A table that can be changed on trial, at a cost that does not depend on its size."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar, cast

K = TypeVar("K")
V = TypeVar("V")


def overlay(base: dict[K, V], copy: Callable[[V], V] | None = None) -> dict[K, V]:
    """Reads as `base` does, and keeps every change to itself. Nothing can be removed from it.

    Give `copy` where values are changed in place.
    """
    return cast("dict[K, V]", _Overlay(base, copy)) if base else {}


class _Overlay(Generic[K, V]):
    __slots__ = ("_base", "_copy", "_own")

    def __init__(self, base: dict[K, V], copy: Callable[[V], V] | None) -> None:
        self._base, self._copy = base, copy
        self._own: dict[K, V] = {}

    def __contains__(self, key: K) -> bool:
        return key in self._own or key in self._base

    def __getitem__(self, key: K) -> V:
        if key not in self._own:
            value = self._base[key]
            self._own[key] = self._copy(value) if self._copy else value
        return self._own[key]

    def __setitem__(self, key: K, value: V) -> None:
        self._own[key] = value

    def __reversed__(self) -> Iterator[K]:
        yield from (key for key in reversed(self._own) if key not in self._base)
        yield from reversed(self._base)

    def get(self, key: K) -> Any:
        return self[key] if key in self else None  # noqa: SIM401

    def setdefault(self, key: K, default: V) -> V:
        return self[key] if key in self else self._own.setdefault(key, default)
