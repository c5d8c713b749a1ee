"""Finding receipts by what they hold, newest first, at a cost that does not grow with the ledger."""

from collections.abc import Iterator

from msgspec import Struct

from cleanstretch.ledger.storage.store import END, Store, Table, key_of, parts_of, time_key, under
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.ledger.tables.run_filter import FILTER_FIELDS, SET, RunFilter
from cleanstretch.model.codec import RECEIPT
from cleanstretch.model.receipt import Receipt

_KEYS_PER_SCAN = 256
_SCANS_PER_PAGE = 400
"""Filters that are common apart and rare together end a page early, with a cursor to go on from."""


class RunPage(Struct):
    runs: list[Receipt]
    next: str | None


_SINGLE = ("agent", "environment", "release", "path", "outcome")


def _terms(receipt: Receipt) -> set[tuple[str, str]]:
    terms = {(field, getattr(receipt, field)) for field in _SINGLE}
    terms.update(("detector", finding.detector) for finding in receipt.findings)
    terms.update(("tool", step.tool) for step in receipt.steps)
    if receipt.crashed:
        terms.add(("crashed", SET))
    if any(finding.prevented and finding.severity != "note" for finding in receipt.findings):
        terms.add(("prevented", SET))
    return terms


def _wanted_terms(wanted: RunFilter) -> list[tuple[str, str]]:
    names = (field.name for field in FILTER_FIELDS if not field.is_time)
    return [(name, SET if value is True else value) for name in names if (value := getattr(wanted, name))]


def file(transaction: Transaction, receipt: Receipt, key: str, *, present: bool) -> None:
    for field, value in _terms(receipt):
        transaction.put(Table.RUN_INDEX, key_of(field, value, key), b"" if present else None)


def matches(receipt: Receipt, wanted: RunFilter) -> bool:
    """Whether `find_runs` would find it."""
    since, until = wanted.period()
    in_period = since <= receipt.start_ns and not 0 < until <= receipt.start_ns
    return in_period and _terms(receipt).issuperset(_wanted_terms(wanted))


def find_runs(store: Store, wanted: RunFilter, *, limit: int, cursor: str | None = None) -> RunPage:
    """`cursor` is an earlier page's `next`."""
    since, until = wanted.period()
    start, stop = time_key(since), min(cursor or END, time_key(until) if until else END)
    prefixes = [key_of(field, value, "") for field, value in _wanted_terms(wanted)]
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
