"""Who may write for a partition, and how far it has been read. One row holds both."""

import secrets
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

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


class LastRead(Struct, frozen=True):
    """Identifies the last message read, to detect that another message has replaced it at that offset."""

    offset: int
    written_at: int
    """Unix nanoseconds."""
    checksum: int


class GapTimes(Struct, frozen=True):
    """The times of a topic's latest gap, in Unix nanoseconds."""

    until: int
    """Whatever was lost had been written by then."""
    read_through: int = 0
    """Messages written by then were read before the gap, and may come again."""


class PartitionLease(Struct, frozen=True):
    owner: str
    epoch: str
    """The id of this ownership. Random, since a count would repeat after the store is restored from a backup."""
    offsets: dict[str, int]
    """By topic, the first offset that is not in the journal."""
    last_read: dict[str, LastRead] = {}
    gaps: dict[str, GapTimes] = {}
    commits: int = 0
    """Every commit changes the row, so that its owner notices if a failover loses any."""


_CLAIM = Codec(PartitionLease)


class FencedError(StorageError):
    """The partition's row is not as this owner left it: it has another owner, or the store has lost writes."""


class LeasedStore:
    """A `Store` that takes over a partition, and whose commits succeed only until someone else does."""

    def __init__(self, store: Store, partition: int, owner: str) -> None:
        self._store = store
        self._key = key_of(_CLAIMS, str(partition))

        def take(transaction: Transaction) -> bytes:
            before = transaction.get(Table.META, self._key)
            lease = _CLAIM.decode(before) if before else PartitionLease("", "", {})
            row = _CLAIM.encode(replace(lease, owner=owner, epoch=secrets.token_hex(8)))
            transaction.put(Table.META, self._key, row)
            return row

        self._row = transact(store, take)
        self.claim = _CLAIM.decode(self._row)

    def move_to(self, transaction: Transaction, topic: str, last: LastRead) -> None:
        """Advances the topic's offset, if the transaction commits."""
        offsets, last_read = {topic: last.offset + 1}, {topic: last}
        moved = replace(
            self.claim, offsets=self.claim.offsets | offsets, last_read=self.claim.last_read | last_read
        )
        transaction.put(Table.META, self._key, _CLAIM.encode(moved))

    def skip_to(self, transaction: Transaction, topic: str, offset: int, gap: GapTimes) -> None:
        """Moves the topic's offset past a gap, if the transaction commits."""
        moved = replace(
            self.claim,
            offsets=self.claim.offsets | {topic: offset},
            last_read={
                name: last
                for name, last in self.claim.last_read.items()
                if name != topic or last.offset + 1 == offset
            },
            gaps=self.claim.gaps | {topic: gap},
        )
        transaction.put(Table.META, self._key, _CLAIM.encode(moved))

    def verify(self) -> None:
        if self._store.get(Table.META, [self._key]) != [self._row]:
            raise FencedError from None

    def commit(self, changes: Changes) -> None:
        changes.expected.setdefault(Table.META, {})[self._key] = self._row
        counted = replace(self.claim, commits=self.claim.commits + 1)
        rows = {self._key: _CLAIM.encode(counted)} | changes.writes.get(Table.META, {})
        changes.writes[Table.META] = rows
        try:
            self._store.commit(changes)
        except ConflictError:
            self.verify()
            raise
        if row := rows[self._key]:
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
        """Does nothing, since the underlying store is shared."""


def claims(store: Store) -> dict[int, PartitionLease]:
    rows = scan_all(store, Table.META, *under(_CLAIMS))
    return dict(sorted((int(parts_of(key)[1]), _CLAIM.decode(row)) for key, row in rows))
