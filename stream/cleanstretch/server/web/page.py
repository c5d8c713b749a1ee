"""A page is a function from a visit and its URL's fields to a template with its values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

from msgspec import Struct

from cleanstretch.server.api.operation import Caller

Q = TypeVar("Q", bound=Struct)


class Visit(NamedTuple):
    caller: Caller
    may_review: bool
    otlp_url: str
    """Where this visitor's agents would send spans."""
    web_url: str


class View(NamedTuple):
    template: str
    values: dict[str, Any]


class NoFields(Struct):
    pass


@dataclass(frozen=True)
class Page(Generic[Q]):
    path: str
    fields: type[Q]
    view: Callable[[Visit, Q], View]
    """Blocks."""


def page(path: str) -> Callable[[Callable[[Visit, Q], View]], Page[Q]]:
    def declare(view: Callable[[Visit, Q], View]) -> Page[Q]:
        _, fields, _ = get_type_hints(view).values()
        return Page(path, fields, view)

    return declare
