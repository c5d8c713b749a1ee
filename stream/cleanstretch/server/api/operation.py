"""An operation on a ledger is declared once. Its route, its OpenAPI entry and its client follow from that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar, get_type_hints

from msgspec import Struct

from cleanstretch.ledger.context import LedgerContext

Q = TypeVar("Q", bound=Struct)
R = TypeVar("R")


class Caller(NamedTuple):
    context: LedgerContext
    name: str = ""
    """The token's name. When there is one, it is the owner of what the call records."""


@dataclass(frozen=True)
class Operation(Generic[Q, R]):
    method: Literal["GET", "POST"]
    path: str
    """Its `{fields}` are fields of the request. The others come from the query, or for POST from the body."""
    right: Literal["ingest", "read", "review"]
    request: type[Q]
    response: type[R]
    handle: Callable[[Caller, Q], R]
    """Blocks. Its name and docstring go into the OpenAPI description."""


def operation(
    method: Literal["GET", "POST"], path: str, right: Literal["ingest", "read", "review"]
) -> Callable[[Callable[[Caller, Q], R]], Operation[Q, R]]:
    def declare(handle: Callable[[Caller, Q], R]) -> Operation[Q, R]:
        _, request, response = get_type_hints(handle).values()
        return Operation(method, path, right, request, response, handle)

    return declare
