"""Finding receipts by what they hold, newest first, at a cost that does not grow with the ledger."""

from collections.abc import Iterator

from msgspec import Struct

from cleanstretch.ledger.storage.store import END, Store, Table, key_of, parts_of, time_key, under
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.model.codec import RECEIPT
from cleanstretch.model.receipt import Receipt

_KEYS_PER_SCAN = 256
_SCANS_PER_PAGE = 400
"""Filters that are common apart and rare together end a page early, with a cursor to go on from."""


class RunFilter(Struct, frozen=True, kw_only=True):
    """Empty means any."""

    agent: str = ""
    environment: str = ""
    release: str = ""
    path: str = ""
    outcome: str = ""
    detector: str = ""
    tool: str = ""
    since: int = 0
    until: int = 0
    """Of the run's start, in Unix nanoseconds."""


class RunPage(Struct):
    runs: list[Receipt]
    next: str | None


_SINGLE = ("agent", "environment", "release", "path", "outcome")


def file(transaction: Transaction, receipt: Receipt, key: str, *, present: bool) -> None:
    terms = {(field, getattr(receipt, field)) for field in _SINGLE}
    terms.update(("detector", finding.detector) for finding in receipt.findings)
    terms.update(("tool", step.tool) for step in receipt.steps)
    for field, value in terms:
        transaction.put(Table.RUN_INDEX, key_of(field, value, key), b"" if present else None)


def find_runs(store: Store, wanted: RunFilter, *, limit: int, cursor: str | None = None) -> RunPage:
    """`cursor` is an earlier page's `next`."""
    start = time_key(wanted.since)
    stop = min(cursor or END, time_key(wanted.until) if wanted.until else END)
    prefixes = [
        key_of(field, value, "")
        for field in (*_SINGLE, "detector", "tool")
        if (value := getattr(wanted, field))
    ]
    if not prefixes:
        rows = store.scan(Table.RECEIPTS, start, stop, limit=limit + 1, reverse=True)
        receipts = [RECEIPT.decode(row) for _, row in rows[:limit]]
        return RunPage(receipts, rows[limit - 1][0] if len(rows) > limit else None)

    keys: list[str] = []
    following = None
    postings = [_Postings(store, prefix, start) for prefix in prefixes]
    for key, in_all in _intersect(postings, stop):
        if in_all and len(keys) == limit:
            following = keys[-1]
            break
        if in_all:
            keys.append(key)
        elif sum(one.scans for one in postings) > _SCANS_PER_PAGE:
            following = key
            break
    return RunPage([RECEIPT.decode(row) for row in store.get(Table.RECEIPTS, keys) if row], following)


def indexed_values(store: Store, field: str, limit: int) -> list[str]:
    """What receipts have for one of a filter's fields, in order. One lookup a value, whatever the ledger's size."""
    values: list[str] = []
    start, stop = under(field)
    while len(values) < limit and (rows := store.scan(Table.RUN_INDEX, start, stop, limit=1)):
        values.append(parts_of(rows[0][0])[1])
        start = under(field, values[-1])[1]
    return values


class _Postings:
    """The keys of the receipts that have one value, read backwards a block at a time."""

    def __init__(self, store: Store, prefix: str, start: str) -> None:
        self._store, self._prefix, self._start = store, prefix, start
        self._block: list[str] = []
        self.scans = 0

    def last_before(self, stop: str) -> str | None:
        while self._block and self._block[-1] >= stop:
            self._block.pop()
        if not self._block:
            self.scans += 1
            prefix = self._prefix
            rows = self._store.scan(
                Table.RUN_INDEX, prefix + self._start, prefix + stop, limit=_KEYS_PER_SCAN, reverse=True
            )
            self._block = [key[len(prefix) :] for key, _ in reversed(rows)]
        return self._block[-1] if self._block else None


def _intersect(postings: list[_Postings], stop: str) -> Iterator[tuple[str, bool]]:
    """Each list leaps to where the sparsest stands. Yields each match, and each bound that holds none."""
    while True:
        heads = [one.last_before(stop) for one in postings]
        if None in heads:
            return
        lowest = min(filter(None, heads))
        in_all = heads.count(lowest) == len(heads)
        stop = lowest if in_all else lowest + "\x01"
        yield stop, in_all
