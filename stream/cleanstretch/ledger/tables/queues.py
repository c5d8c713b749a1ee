"""Every trace that still holds data waits in one of three queues, in order of arrival."""

from enum import Enum
from typing import Annotated, NamedTuple

from msgspec import Meta

from cleanstretch.ledger.storage.store import END, Store, Table, key_of, parts_of, time_key
from cleanstretch.ledger.tables.journal import arrival_key
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction

Cursor = Annotated[str, Meta(pattern=r"^([0-9a-f]{16}-[0-9a-f]{32}-[0-9a-f]{16})?$(?!\n)")]
"""A walk's position and its end. Empty at the start."""


class Queue(Enum):
    """A trace only ever moves down this list."""

    FRESH = Table.ARRIVALS
    FROZEN = Table.FROZEN
    FLAGGED = Table.FLAGGED

    def after(self, store: Store, position: str, stop: str = END, *, limit: int) -> list[str]:
        return [key for key, _ in store.scan(self.value, position + "\x01", stop, limit=limit)]

    def before(self, store: Store, position: str, nanoseconds: int, *, limit: int) -> list[str]:
        """Those after `position` that arrived before that time."""
        return self.after(store, position, time_key(nanoseconds), limit=limit)

    def prefetch(self, transaction: LedgerTransaction, positions: list[str]) -> None:
        transaction.rows.prefetch(self.value, positions)

    def holds(self, transaction: LedgerTransaction, position: str) -> bool:
        return transaction.rows.get(self.value, position) is not None

    def drop(self, transaction: LedgerTransaction, position: str) -> None:
        transaction.rows.put(self.value, position, None)


def move(transaction: LedgerTransaction, record: TraceRecord, to: Queue | None) -> None:
    for queue in Queue:
        transaction.rows.put(queue.value, arrival_key(record), b"" if queue is to else None)


def arrival_of(position: str) -> int:
    return int(parts_of(position)[0], 16)


def trace_at(position: str) -> str:
    return parts_of(position)[1]


class QueuePage(NamedTuple):
    positions: list[str]
    next: str | None


def walk(store: Store, cursor: str, queues: tuple[Queue, ...], limit: int) -> QueuePage:
    """The next traces, oldest first. It ends with those that had arrived when it began, so it does end.

    Queues are read in the order in which traces move, so one that moves meanwhile is seen once.
    """
    if cursor:
        arrived, trace_id, stop = cursor.split("-")
        position = key_of(arrived, trace_id)
    else:
        newest = [key for queue in queues for key, _ in store.scan(queue.value, limit=1, reverse=True)]
        position, stop = "", time_key(max(map(arrival_of, newest), default=0) + 1)
    found = sorted({key for queue in queues for key in queue.after(store, position, stop, limit=limit + 1)})
    more = len(found) > limit
    return QueuePage(found[:limit], "-".join((*parts_of(found[limit - 1]), stop)) if more else None)
