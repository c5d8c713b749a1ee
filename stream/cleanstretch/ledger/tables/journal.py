"""The journal: each trace's events, in the batches in which they came."""

from collections.abc import Iterator
from typing import NamedTuple

from cleanstretch.grading.runs.excerpts import Excerpt
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import (
    END,
    ConflictError,
    Store,
    Table,
    key_of,
    parts_of,
    time_key,
    under,
)
from cleanstretch.ledger.storage.transaction import Transaction, scan_all
from cleanstretch.ledger.tables import clock, locations, repeats
from cleanstretch.ledger.tables.records import OPEN_RUNS, OpenRunRow, TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.codec import EVENTS, Codec, compress, decompress
from cleanstretch.model.events import LOST_SPAN, Event, Kind

_NO_RUNS_YET = OPEN_RUNS.encode([])
_EXCERPT = Codec(Excerpt, compressed=True)
_ROW_BYTES = 200
"""About what a row takes beside its value."""
_PLAIN = Codec(list[Event])
_WHOLE_CHUNKS = 2
_WHOLE_BYTES = 4096
"""A trace's first chunks, and small ones, are stored whole, so that a short run pays nothing to look for repeats."""


class Chunk(NamedTuple):
    trace_id: str
    events: list[Event]
    plain: bytes

    @classmethod
    def of(cls, trace_id: str, events: list[Event]) -> "Chunk":
        return cls(trace_id, events, _PLAIN.encode(events))


def chunk_key(record: TraceRecord, number: int) -> str:
    """A chunk's key. It starts with the arrival time, so that new rows land side by side in the index."""
    return f"{time_key(record.arrived_at)}{record.trace_id}{number:08x}"


def open_key(record: TraceRecord) -> str:
    return key_of(record.shard, time_key(record.arrived_at), record.trace_id)


def arrival_key(record: TraceRecord) -> str:
    return key_of(time_key(record.arrived_at), record.trace_id)


def record_for(transaction: LedgerTransaction, trace_id: str) -> TraceRecord:
    record = transaction.trace(trace_id)
    if record is None:
        record = TraceRecord(trace_id, transaction.now)
        transaction.rows.put(Table.ARRIVALS, arrival_key(record), b"")
    return record


def append(transaction: LedgerTransaction, record: TraceRecord, chunk: Chunk) -> int | None:
    """Returns the chunk's number in its trace, or None if the trace is frozen. The caller saves the record."""
    spans = len([one for one in chunk.events if one.kind is not Kind.ADDENDUM and one.span_id != LOST_SPAN])
    transaction.count(catalog.SPANS, amount=spans)
    if record.frozen:
        transaction.count(catalog.DROPPED_SPANS, "frozen", amount=spans)
        return None
    row = compress(_without_repeats(transaction.rows, record, chunk.plain))
    transaction.rows.put(Table.EVENTS, chunk_key(record, record.chunks), row)
    size = len(row) + _ROW_BYTES
    transaction.count(catalog.STORED_BYTES, "runs", amount=size)
    record.size += size
    record.chunks += 1
    record.spans += spans
    return record.chunks - 1


def _without_repeats(rows: Transaction, record: TraceRecord, plain: bytes) -> bytes:
    if record.chunks < _WHOLE_CHUNKS or len(plain) < _WHOLE_BYTES:
        return plain
    stored, remembered = repeats.shorten(plain, record.chunks, rows.peek(Table.EVENTS, _repeats_key(record)))
    rows.put(Table.EVENTS, _repeats_key(record), remembered)
    return stored


def _forget_repeats(rows: Transaction, record: TraceRecord) -> None:
    """Deletes the row that tracks a trace's repeats. Only writing needs it."""
    if record.chunks > _WHOLE_CHUNKS:
        rows.put(Table.EVENTS, _repeats_key(record), None)


def _repeats_key(record: TraceRecord) -> str:
    return f"{time_key(record.arrived_at)}{record.trace_id}~"


def mark_open(transaction: LedgerTransaction, record: TraceRecord, shard: str) -> None:
    """After a crash, the shard's next owner grades every open trace again."""
    if record.open and record.shard != shard:
        mark_closed(transaction, record)
    if not record.open:
        record.open, record.shard = True, shard
        transaction.rows.put(Table.OPEN, open_key(record), _NO_RUNS_YET)
        transaction.count(catalog.OPEN_TRACES)


def show_open_runs(transaction: LedgerTransaction, record: TraceRecord, runs: list[OpenRunRow]) -> None:
    if record.open:
        transaction.rows.put(Table.OPEN, open_key(record), OPEN_RUNS.encode(runs))


def open_traces(store: Store, shard: str) -> Iterator[str]:
    """A ledger may have been left by the other mode. `serve` then takes all, and partition 0 those of `serve`."""
    ranges = [("", END)] if not shard else [under(""), under(shard)] if shard == "0" else [under(shard)]
    return (parts_of(key)[-1] for one in ranges for key, _ in scan_all(store, Table.OPEN, *one))


def open_runs(store: Store, traces: int) -> list[OpenRunRow]:
    """The open runs of the latest `traces` open traces."""
    rows = store.scan(Table.OPEN, limit=traces, reverse=True)
    return [run for _, row in rows for run in OPEN_RUNS.decode(row)]


def mark_closed(transaction: LedgerTransaction, record: TraceRecord) -> None:
    if record.open:
        record.open = False
        _forget_repeats(transaction.rows, record)
        transaction.rows.put(Table.OPEN, open_key(record), None)
        transaction.count(catalog.OPEN_TRACES, amount=-1)


def mark_workless(transaction: LedgerTransaction, record: TraceRecord) -> None:
    """Marks a trace with no agent work.

    It is dropped only after a while, since another service may yet report some.
    """
    record.workless_since = transaction.now
    transaction.rows.put(Table.DISCARDS, key_of(time_key(transaction.now), record.trace_id), b"")


def discard_workless(transaction: LedgerTransaction, limit: int) -> int:
    """Drops traces that have waited long enough for agent work. Returns how many it looked at."""
    cutoff = clock.timeline(transaction).cutoff(limits.WORKLESS_SECONDS)
    keys = [key for key, _ in transaction.rows.store.scan(Table.DISCARDS, stop=time_key(cutoff), limit=limit)]
    transaction.rows.prefetch(Table.TRACES, [parts_of(key)[1] for key in keys])
    for key in keys:
        transaction.rows.put(Table.DISCARDS, key, None)
        record = transaction.trace(parts_of(key)[1])
        if record and record.workless_since <= cutoff and is_workless(record):
            forget(transaction, record)
    return len(keys)


def is_workless(record: TraceRecord) -> bool:
    return not (record.open or record.frozen or record.runs or record.findings)


def read(transaction: Transaction, record: TraceRecord) -> tuple[list[Event], int]:
    """The trace's events, and their size in bytes before compression."""
    keys = [] if record.frozen else [chunk_key(record, number) for number in range(record.chunks)]
    unwritten = transaction.changes.writes.get(Table.EVENTS, {})
    chunks: list[bytes] = []
    for key, stored in zip(keys, transaction.store.get(Table.EVENTS, keys), strict=True):
        chunk = stored or unwritten.get(key)
        if chunk is None:
            raise ConflictError  # It was frozen or erased after its record was read.
        chunks.append(repeats.restore(decompress(chunk), chunks))
    return [event for plain in chunks for event in _PLAIN.decode(plain)], sum(map(len, chunks))


def read_excerpt(transaction: LedgerTransaction, record: TraceRecord, run_id: str) -> Excerpt | None:
    stored = transaction.rows.peek(Table.EVENTS, _excerpt_key(record, run_id)) if record.excerpts else None
    return _EXCERPT.decode(stored) if stored else None


def replace_excerpts(
    transaction: LedgerTransaction, record: TraceRecord, excerpts: dict[str, Excerpt]
) -> None:
    """Call it before `record.runs` changes. The caller saves the record."""
    if not (record.excerpts or excerpts):
        return
    for run_id in record.runs if record.excerpts else ():
        transaction.rows.put(Table.EVENTS, _excerpt_key(record, run_id), None)
    size = 0
    for run_id, excerpt in excerpts.items():
        transaction.rows.put(Table.EVENTS, _excerpt_key(record, run_id), row := _EXCERPT.encode(excerpt))
        size += len(row) + _ROW_BYTES
    transaction.count(catalog.STORED_BYTES, "runs", amount=size - record.excerpts)
    record.size += size - record.excerpts
    record.excerpts = size


def _excerpt_key(record: TraceRecord, run_id: str) -> str:
    return f"{time_key(record.arrived_at)}{record.trace_id}-{run_id.removeprefix(record.trace_id)}"


def put_silence(transaction: LedgerTransaction, silence: Event, due: int) -> None:
    """Stores a run's silence, to be recorded if it lasts until `due`."""
    transaction.rows.put(Table.SILENCES, key_of(time_key(due), silence.trace_id), EVENTS.encode([silence]))


def take_silences(transaction: LedgerTransaction, limit: int) -> list[Event]:
    rows = transaction.rows.store.scan(Table.SILENCES, stop=time_key(transaction.now + 1), limit=limit)
    for key, _ in rows:
        transaction.rows.put(Table.SILENCES, key, None)
    return [silence for _, row in rows for silence in EVENTS.decode(row)]


def drop_events(transaction: LedgerTransaction, record: TraceRecord) -> None:
    replace_excerpts(transaction, record, {})
    _forget_repeats(transaction.rows, record)
    for number in range(record.chunks):
        transaction.rows.put(Table.EVENTS, chunk_key(record, number), None)
    transaction.count(catalog.STORED_BYTES, "runs", amount=-record.size)
    record.size = 0


def forget(transaction: LedgerTransaction, record: TraceRecord) -> None:
    """Removes a workless trace, and leaves no sign of it."""
    transaction.count(catalog.DROPPED_SPANS, "no_agent_work", amount=record.spans)
    drop_events(transaction, record)
    locations.stop_waiting(transaction, record.trace_id)
    transaction.rows.put(Table.ARRIVALS, arrival_key(record), None)
    transaction.rows.put(Table.TRACES, record.trace_id, None)
