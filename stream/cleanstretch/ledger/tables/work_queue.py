"""Work that waits in the ledger, written in the same commit as its cause. Any process may take it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import lru_cache, partial
from hashlib import blake2b
from typing import NamedTuple, Protocol, TypeVar

from msgspec import Struct

from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.storage.store import Store, Table, Tally, key_of, parts_of, time_key, under
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec

POLL_SECONDS = 0.25


class Work(Struct, omit_defaults=True):
    """A piece of queued work. It only points into the ledger, so erasure and retention leave nothing behind here."""

    lane: str
    """Each lane has its own limit on concurrent work, so an address that hangs delays no other."""
    trace_id: str
    subject: list[str]
    lease_seconds: float
    """If whoever took it has not finished by then, another may take it."""
    since: int = 0
    attempts: int = 0


class Lease(NamedTuple):
    key: str
    work: Work


_T = TypeVar("_T")


class Transactor(Protocol):
    def transact(self, work: Callable[[LedgerTransaction], _T], /) -> _T: ...


class LeasedWork(NamedTuple):
    lane: str
    leases: list[Lease]
    """The leased pieces of work, all from one trace."""
    places: int
    """How many of them may be worked on at once."""


_WORK = Codec(Work)


def after(transaction: LedgerTransaction, seconds: float) -> int:
    return transaction.now + int(seconds * 1e9)


@lru_cache(maxsize=256)
def lane_to(url: str) -> str:
    return blake2b(url.encode(), digest_size=4).hexdigest()


def _key(work: Work, due: int) -> str:
    return key_of(work.lane, time_key(due), work.trace_id, *work.subject)


class WorkQueue:
    """A lane's rows are ordered by when they are due. Taking one moves it to the end of its lease."""

    def __init__(self, table: Table, gauge: Metric, *, batch_seconds: float = 0) -> None:
        """With `batch_seconds`, a trace's work is taken as one batch, leased that much longer for each piece."""
        self._table = table
        self._gauge = gauge
        self.batch_seconds = batch_seconds

    def put(self, transaction: LedgerTransaction, work: Work, due: int) -> Lease:
        key = _key(work, due)
        if transaction.rows.get(self._table, key) is None:
            transaction.count(self._gauge)
        transaction.rows.put(self._table, key, _WORK.encode(work))
        return Lease(key, work)

    def has(self, transaction: LedgerTransaction, work: Work, due: int) -> bool:
        """Whether it still waits for `due`."""
        return transaction.rows.get(self._table, _key(work, due)) is not None

    def bring_forward(self, transaction: LedgerTransaction, work: Work, due: int) -> None:
        """Makes work due now, if it still waits for `due`."""
        if due > transaction.now and self.remove(transaction, Lease(_key(work, due), work)):
            self.put(transaction, work, transaction.now)

    def remove(self, transaction: LedgerTransaction, lease: Lease) -> bool:
        """False if the lease ran out and another has taken the work, which is then theirs to finish."""
        if transaction.rows.get(self._table, lease.key) is None:
            return False
        transaction.rows.put(self._table, lease.key, None)
        transaction.count(self._gauge, amount=-1)
        return True

    def size(self, transaction: LedgerTransaction) -> float:
        name, rows = self._gauge.name, transaction.rows
        stored = rows.store.totals(Tally.COUNTERS, name, under(name)[1]).get(name, 0)
        return stored + rows.changes.additions.get(Tally.COUNTERS, {}).get(name, 0)

    def take(self, transaction: LedgerTransaction, places: int, busy: Mapping[str, int]) -> list[LeasedWork]:
        """Leases due work, up to each lane's `places` less those that are `busy`."""
        batches = []
        for lane in self._lanes(transaction.rows.store):
            free = places - busy.get(lane, 0)
            for due in self._due(transaction, lane, free) if free > 0 else ():
                longer = self.batch_seconds * (len(due) - 1)
                leases = [
                    self.put(transaction, one.work, after(transaction, one.work.lease_seconds + longer))
                    for one in due
                    if self.remove(transaction, one)
                ]
                if leases:
                    batches.append(LeasedWork(lane, leases, min(len(leases), free)))
                    free -= batches[-1].places
        return batches

    def _lanes(self, store: Store) -> Iterator[str]:
        start = ""
        while rows := store.scan(self._table, start, limit=1):
            lane = parts_of(rows[0][0])[0]
            yield lane
            start = under(lane)[1]

    def _due(self, transaction: LedgerTransaction, lane: str, limit: int) -> list[list[Lease]]:
        """Only the last batch can take it past the limit."""
        store = transaction.rows.store
        rows = store.scan(
            self._table, under(lane)[0], key_of(lane, time_key(transaction.now + 1)), limit=limit
        )
        if self.batch_seconds and len(rows) == limit:
            last = rows[-1][0]
            rows += scan_all(store, self._table, last + "\x01", under(*parts_of(last)[:3])[1])
        transaction.rows.prefetch(self._table, [key for key, _ in rows])
        batches: dict[str, list[Lease]] = {}
        for key, row in rows:
            work = _WORK.decode(row)
            name = work.trace_id if self.batch_seconds else key
            batches[name] = batches.pop(name, [])  # Moved to the end, so that each is left a place.
            batches[name].append(Lease(key, work))
        return list(batches.values())

    async def work_off(
        self, ledger: Transactor, do: Callable[[LeasedWork], Awaitable[None]], places: int
    ) -> None:
        """Returns when nothing is due. Slow work holds only its own places, and not the rest."""
        running: dict[asyncio.Future[None], LeasedWork] = {}
        try:
            while True:
                busy: Counter[str] = Counter()
                for batch in running.values():
                    busy[batch.lane] += batch.places
                taken = await asyncio.to_thread(ledger.transact, partial(self.take, places=places, busy=busy))
                running |= {asyncio.ensure_future(do(batch)): batch for batch in taken}
                if not running:
                    return
                done, _ = await asyncio.wait(running, timeout=POLL_SECONDS, return_when="FIRST_COMPLETED")
                running = {task: batch for task, batch in running.items() if task not in done}
                await asyncio.gather(*done)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
