"""Who may write for a partition, and how far it has been read. One row holds both."""

import secrets
from collections.abc import Sequence

from msgspec import Struct

from cleanstretch.ledger.storage.store import (
    END,
    Changes,
    ConflictError,
    Store,
    Table,
    Tally,
    key_of,
    parts_of,
    under,
)
from cleanstretch.ledger.storage.transaction import Transaction, scan_all, transact
from cleanstretch.model.codec import Codec
from cleanstretch.model.errors import StorageError

_CLAIMS = "claim"


class PartitionLease(Struct, frozen=True):
    owner: str
    epoch: str
    """Random, since a count would repeat after Redis is restored from a backup."""
    offsets: dict[str, int]
    """By topic, the first that is not in the journal."""


_CLAIM = Codec(PartitionLease)


class FencedError(StorageError):
    """The partition's row is not as this owner left it: it has another owner, or Redis has lost writes."""


class ClaimedStore:
    """A `Store` that takes over a partition, and whose commits succeed only until someone else does."""

    def __init__(self, store: Store, partition: int, owner: str) -> None:
        self._store = store
        self._key = key_of(_CLAIMS, str(partition))

        def take(transaction: Transaction) -> bytes:
            before = transaction.get(Table.META, self._key)
            row = _CLAIM.encode(
                PartitionLease(owner, secrets.token_hex(8), _CLAIM.decode(before).offsets if before else {})
            )
            transaction.put(Table.META, self._key, row)
            return row

        self._row = transact(store, take)
        self.claim = _CLAIM.decode(self._row)

    def move_to(self, transaction: Transaction, offsets: dict[str, int]) -> None:
        """Takes effect if the transaction commits."""
        moved = PartitionLease(self.claim.owner, self.claim.epoch, self.claim.offsets | offsets)
        transaction.put(Table.META, self._key, _CLAIM.encode(moved))

    def verify(self) -> None:
        if self._store.get(Table.META, [self._key]) != [self._row]:
            raise FencedError from None

    def commit(self, changes: Changes) -> None:
        changes.expected.setdefault(Table.META, {})[self._key] = self._row
        try:
            self._store.commit(changes)
        except ConflictError:
            self.verify()
            raise
        if row := changes.writes.get(Table.META, {}).get(self._key):
            self._row, self.claim = row, _CLAIM.decode(row)

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]:
        return self._store.get(table, keys)

    def scan(
        self, table: Table, start: str = "", stop: str = END, *, limit: int, reverse: bool = False
    ) -> list[tuple[str, bytes]]:
        return self._store.scan(table, start, stop, limit=limit, reverse=reverse)

    def search(self, terms: Sequence[bytes], start: str = "", stop: str = END, *, limit: int) -> list[str]:
        return self._store.search(terms, start, stop, limit=limit)

    def totals(
        self, tally: Tally, start: str = "", stop: str = END, *, limit: int | None = None
    ) -> dict[str, float]:
        return self._store.totals(tally, start, stop, limit=limit)

    def mark_format(self) -> None:
        self._store.mark_format()

    def purge(self) -> list[str]:
        return self._store.purge()

    def close(self) -> None:
        """The store beneath is shared."""


def claims(store: Store) -> dict[int, PartitionLease]:
    rows = scan_all(store, Table.META, *under(_CLAIMS))
    return dict(sorted((int(parts_of(key)[1]), _CLAIM.decode(row)) for key, row in rows))
