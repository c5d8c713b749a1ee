"""Brings an evaluation to the trace of the model response that it names, whichever of the two comes first."""

from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables import journal, stale
from cleanstretch.ledger.tables.locations import response_key, stop_waiting
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction

_SHARED = b"-"
"""Marks a response that several traces have, as from a cache, so that its id names none of them."""


def prefetch(transaction: LedgerTransaction, waiting_traces: set[str]) -> None:
    """For all the traces of a commit, in one round trip."""
    transaction.rows.prefetch(Table.LOCATIONS, map(response_key, waiting_traces))


def register(transaction: LedgerTransaction, record: TraceRecord, waiting_traces: set[str]) -> None:
    """Records which trace holds these responses. The caller saves the record."""
    news = sorted(waiting_traces.difference(record.responses))
    if not news:
        return
    record.responses = record.responses + news
    rows = transaction.rows
    prefetch(transaction, set(news))
    for name in news:
        holder = rows.get(Table.LOCATIONS, key := response_key(name))
        is_awaited = holder == name.encode()
        if holder != _SHARED:
            is_first = is_awaited or not holder
            rows.put(Table.LOCATIONS, key, record.trace_id.encode() if is_first else _SHARED)
        if is_awaited and (waiting := transaction.trace(name)):
            _copy(transaction, waiting, record)


def forward(transaction: LedgerTransaction, waiting: TraceRecord) -> None:
    """Until a run has the response, its id leads to the waiting trace itself."""
    own = waiting.trace_id.encode()
    holder = transaction.rows.get(Table.LOCATIONS, response_key(waiting.trace_id))
    if not holder:
        transaction.rows.put(Table.LOCATIONS, response_key(waiting.trace_id), own)
    elif holder not in (_SHARED, own) and (record := transaction.trace(holder.decode())):
        _copy(transaction, waiting, record)
        transaction.save(record)


def forget(transaction: LedgerTransaction, record: TraceRecord) -> None:
    """Forgets the trace's responses. The caller saves the record."""
    for name in record.responses:
        transaction.rows.put(Table.LOCATIONS, response_key(name), None)
    record.responses = []
    stop_waiting(transaction, record.trace_id)


def _copy(transaction: LedgerTransaction, waiting: TraceRecord, record: TraceRecord) -> None:
    if events := journal.read(transaction.rows, waiting)[0]:
        journal.append(transaction, record, journal.Chunk.of(record.trace_id, events))
        stale.mark(transaction, record.trace_id)
