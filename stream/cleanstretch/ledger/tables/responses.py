"""Brings an evaluation to the trace of the model response that it names, whichever of the two comes first."""

from cleanstretch.ledger.storage.store import Table, key_of
from cleanstretch.ledger.tables import journal, stale
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction

_SHARED = b"-"
"""Several traces have this response, as from a cache, so its id names none of them."""


def register(transaction: LedgerTransaction, record: TraceRecord, waiting_traces: set[str]) -> None:
    """The caller saves the record."""
    news = sorted(waiting_traces.difference(record.responses))
    if not news:
        return
    record.responses = record.responses + news
    rows = transaction.rows
    rows.prefetch(Table.LOCATIONS, map(_key, news))
    rows.prefetch(Table.TRACES, news)
    for name in news:
        holder = rows.get(Table.LOCATIONS, _key(name))
        if holder != _SHARED:
            rows.put(Table.LOCATIONS, _key(name), _SHARED if holder else record.trace_id.encode())
        if not holder and (waiting := transaction.trace(name)):
            _copy(transaction, waiting, record)


def forward(transaction: LedgerTransaction, waiting: TraceRecord) -> None:
    holder = transaction.rows.get(Table.LOCATIONS, _key(waiting.trace_id))
    if holder and holder != _SHARED and (record := transaction.trace(holder.decode())):
        _copy(transaction, waiting, record)
        transaction.save(record)


def forget(transaction: LedgerTransaction, record: TraceRecord) -> None:
    """The caller saves the record."""
    for name in record.responses:
        transaction.rows.put(Table.LOCATIONS, _key(name), None)
    record.responses = []


def _copy(transaction: LedgerTransaction, waiting: TraceRecord, record: TraceRecord) -> None:
    if events := journal.read(transaction.rows, waiting)[0]:
        journal.append(transaction, record, journal.Chunk.of(record.trace_id, events))
        stale.mark(transaction, record.trace_id)


def _key(waiting_trace: str) -> str:
    return key_of("response", waiting_trace)
