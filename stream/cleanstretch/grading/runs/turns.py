"""How grading asks its driver for a conversation's earlier turns."""

from typing import Protocol

from msgspec import Struct

from cleanstretch.model.receipt import Receipt


class TurnQuery(Struct, frozen=True):
    conversation_key: str
    before: int
    trace_id: str
    """Its own runs are left out: they are graded together with the one that asks."""


class EarlierTurns(Struct):
    turns: list[Receipt] = []
    """Oldest first."""
    mark: str = ""
    """Changes when the turns do, so that the ledger can tell a grading that is out of date."""


class TurnSource(Protocol):
    def recall(self, query: TurnQuery) -> EarlierTurns:
        """May block on storage, and raise StorageError."""


class NoTurns:
    def recall(self, query: TurnQuery) -> EarlierTurns:
        return EarlierTurns()
