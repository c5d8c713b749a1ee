"""What a server was sent and kept nothing of. It is counted in memory, and saved in one row for `doctor`."""

import threading
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from cleanstretch.ledger.storage.store import ConflictError, Store, Table, parts_of
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.ledger.tables import journal
from cleanstretch.ledger.tables.records import TraceRecord, decode_trace
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec
from cleanstretch.model.events import Event

_ROW = "notices"
_MOST = 40
_DETAIL_CHARACTERS = 200
_TRACES_READ = 200
_LARGEST_TRACE_BYTES = 256 << 10
_KEPT_NS = 24 * 3600 * 10**9


class Notice(Struct):
    cause: str
    """The reason of a refusal, `invalid_records` or `unused_logs`."""
    detail: str
    count: int
    last_at: int


_NOTICES = Codec(list[Notice])
Counts = dict[tuple[str, str], int]


class PendingNotices:
    """Notices not yet saved.

    Safe in any thread. However many requests are refused, they cost one write for each `take`.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counts = {}

    def add(self, cause: str, detail: str = "", count: int = 1) -> None:
        """`detail` is stored, so it must have been redacted."""
        with self._lock:
            key = cause, detail[:_DETAIL_CHARACTERS]
            if key not in self._counts and len(self._counts) >= _MOST // 2:
                key = cause, ""
            self._counts[key] = self._counts.get(key, 0) + count

    def take(self) -> Counts:
        with self._lock:
            counts, self._counts = self._counts, {}
        return counts


def save(counts: Counts, transaction: LedgerTransaction) -> None:
    kept = {
        (one.cause, one.detail): one
        for one in _fresh(transaction.rows.get(Table.META, _ROW), transaction.now)
    }
    for key, count in counts.items():
        kept[key] = Notice(*key, count + (kept[key].count if key in kept else 0), transaction.now)
    newest = sorted(kept.values(), key=lambda one: -one.last_at)[:_MOST]
    transaction.rows.put(Table.META, _ROW, _NOTICES.encode(newest))


def recent(store: Store, now: int) -> list[Notice]:
    """Those last seen within a day, the latest first."""
    return _fresh(store.get(Table.META, [_ROW])[0], now)


def latest_without_runs(store: Store) -> Iterator[tuple[TraceRecord, list[Event]]]:
    """Among the latest traces, those with no closed run. They need no notice: the journal still has them."""
    latest = [parts_of(key)[1] for key, _ in store.scan(Table.ARRIVALS, limit=_TRACES_READ, reverse=True)]
    rows = zip(latest, store.get(Table.TRACES, latest), strict=True)
    for record in (decode_trace(trace_id, row) for trace_id, row in rows if row):
        if not (record.runs or record.frozen or record.size > _LARGEST_TRACE_BYTES):
            with suppress(ConflictError):  # It has just been dropped.
                yield record, journal.read(Transaction(store), record)[0]


def _fresh(stored: bytes | None, now: int) -> list[Notice]:
    return [one for one in _NOTICES.decode(stored) if now - one.last_at < _KEPT_NS] if stored else []
