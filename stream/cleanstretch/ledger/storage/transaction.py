"""Optimistic transactions over any store, so that the ledger's logic is written once."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from cleanstretch.ledger.storage.store import END, Changes, ConflictError, Store, Table, Tally
from cleanstretch.model.errors import StorageError

T = TypeVar("T")

_ATTEMPTS = 30
_PAGE = 500


class ContendedError(StorageError):
    """Every attempt at a transaction met a conflict."""


class Transaction:
    """Buffers writes, and reads its own. The commit fails if a row that `get` read has since changed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.changes = Changes()
        self._writes = self.changes.writes
        self._additions = self.changes.additions

    def prefetch(self, table: Table, keys: Iterable[str]) -> None:
        """Reads in one round trip the rows that `get` will be asked for."""
        known = self.changes.expected.setdefault(table, {})
        if wanted := [key for key in keys if key not in known]:
            known.update(zip(wanted, self.store.get(table, wanted), strict=True))

    def get(self, table: Table, key: str) -> bytes | None:
        if key in self._writes.get(table, ()):
            return self._writes[table][key]
        if key not in self.changes.expected.get(table, ()):
            self.prefetch(table, [key])
        return self.changes.expected[table][key]

    def peek(self, table: Table, key: str) -> bytes | None:
        """Like `get`, for a row that changes only together with one that `get` has read."""
        if key in self._writes.get(table, ()):
            return self._writes[table][key]
        return self.store.get(table, [key])[0]

    def put(self, table: Table, key: str, value: bytes | None) -> None:
        """None deletes the row."""
        try:
            self._writes[table][key] = value
        except KeyError:
            self._writes[table] = {key: value}

    def add(self, tally: Tally, key: str, amount: float = 1) -> None:
        amounts = self._additions.get(tally) or self._additions.setdefault(tally, {})
        amounts[key] = amounts.get(key, 0) + amount


def transact(store: Store, work: Callable[[Transaction], T]) -> T:
    """Runs `work` and commits, again from the start after a conflict. It must have no other effects."""
    for attempt in range(_ATTEMPTS):
        transaction = Transaction(store)
        try:
            result = work(transaction)
            if transaction.changes.writes or transaction.changes.additions:
                store.commit(transaction.changes)
        except ConflictError:
            time.sleep(random.uniform(0, 0.002 * attempt))
        else:
            return result
    raise ContendedError("Other writers kept changing the same rows. Try again.")


def scan_all(store: Store, table: Table, start: str = "", stop: str = END) -> Iterator[tuple[str, bytes]]:
    """A range of any size, a page at a time."""
    while True:
        rows = store.scan(table, start, stop, limit=_PAGE)
        yield from rows
        if len(rows) < _PAGE:
            return
        start = rows[-1][0] + "\x00"
