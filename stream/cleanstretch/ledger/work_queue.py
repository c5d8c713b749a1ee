"""Work that waits in the ledger, written in the same commit as its cause. Any process may take it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from cleanstretch.ledger.entry import Entry
from cleanstretch.metrics.catalog import Metric
from cleanstretch.storage.codec import Codec
from cleanstretch.storage.store import Table, Tally, key_of, time_key, under

if TYPE_CHECKING:
    from cleanstretch.ledger.ledger import Ledger

POLL_SECONDS = 0.25


class Work(Struct, omit_defaults=True):
    """It only points into the ledger, so erasure and retention leave nothing behind here."""

    trace_id: str
    subject: list[str]
    lease_seconds: float
    """If whoever took it has not finished by then, another may take it."""
    since: int = 0
    attempts: int = 0


class Lease(NamedTuple):
    key: str
    work: Work


_WORK = Codec(Work)


def after(entry: Entry, seconds: float) -> int:
    return entry.now + int(seconds * 1e9)


class WorkQueue:
    """Rows are ordered by when they are due. Taking one moves it to the end of its lease."""

    def __init__(self, table: Table, gauge: Metric) -> None:
        self._table = table
        self._gauge = gauge

    def put(self, entry: Entry, work: Work, due: int) -> Lease:
        key = key_of(time_key(due), work.trace_id, *work.subject)
        if entry.transaction.get(self._table, key) is None:
            entry.count(self._gauge)
        entry.transaction.put(self._table, key, _WORK.encode(work))
        return Lease(key, work)

    def remove(self, entry: Entry, lease: Lease) -> bool:
        """False if the lease ran out and another has taken the work, which is then theirs to finish."""
        if entry.transaction.get(self._table, lease.key) is None:
            return False
        entry.transaction.put(self._table, lease.key, None)
        entry.count(self._gauge, amount=-1)
        return True

    def size(self, entry: Entry) -> float:
        name, transaction = self._gauge.name, entry.transaction
        stored = transaction.store.totals(Tally.COUNTERS, name, under(name)[1]).get(name, 0)
        return stored + transaction.changes.additions.get(Tally.COUNTERS, {}).get(name, 0)

    def take(self, entry: Entry, limit: int) -> list[Lease]:
        rows = entry.transaction.store.scan(self._table, stop=time_key(entry.now + 1), limit=limit)
        entry.transaction.prefetch(self._table, [key for key, _ in rows])
        due = [Lease(key, _WORK.decode(row)) for key, row in rows]
        return [
            self.put(entry, one.work, after(entry, one.work.lease_seconds))
            for one in due
            if self.remove(entry, one)
        ]

    async def work_off(self, ledger: "Ledger", do: Callable[[Lease], Awaitable[None]], at_once: int) -> None:
        """Returns when nothing is due. Slow work holds only its own place, and not the rest."""
        running: set[asyncio.Future[None]] = set()
        try:
            while True:
                if len(running) < at_once:
                    leases = await asyncio.to_thread(
                        ledger.transact, partial(self.take, limit=at_once - len(running))
                    )
                    running.update(asyncio.ensure_future(do(lease)) for lease in leases)
                if not running:
                    return
                done, _ = await asyncio.wait(running, timeout=POLL_SECONDS, return_when="FIRST_COMPLETED")
                running -= done
                await asyncio.gather(*done)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
