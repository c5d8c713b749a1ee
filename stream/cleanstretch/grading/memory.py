"""How grading asks its driver for a conversation's earlier turns."""

from typing import Protocol

from msgspec import Struct

from cleanstretch.receipt import Receipt


class Question(Struct, frozen=True):
    conversation_key: str
    before: int
    trace_id: str
    """Its own runs are left out: they are graded together with the one that asks."""


class Recollection(Struct):
    turns: list[Receipt] = []
    """Oldest first."""
    mark: str = ""
    """Changes when the turns do, so that the ledger can tell a grading that is out of date."""


class Memory(Protocol):
    def recall(self, question: Question) -> Recollection:
        """May block on storage, and raise StorageError."""


class NoMemory:
    def recall(self, question: Question) -> Recollection:
        return Recollection()
