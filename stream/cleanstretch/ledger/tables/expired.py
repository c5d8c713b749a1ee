"""What is left of expired traces: their ids, and a note of when their evidence was last folded."""

from msgspec import Struct

from cleanstretch.ledger.storage.store import Store, Table
from cleanstretch.ledger.tables.records import decode_trace
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec

_ROW = "folded"


class LastFolding(Struct):
    removed_receipts: int = 0
    """The ledger's count of removed receipts when the pass began."""
    rows_left: int = 0
    """The rows that the next pass must read again."""


_LAST = Codec(LastFolding)


def last_folding(store: Store) -> LastFolding:
    [row] = store.get(Table.META, [_ROW])
    return _LAST.decode(row) if row else LastFolding()


def note_folding(transaction: LedgerTransaction, folding: LastFolding) -> None:
    transaction.rows.put(Table.META, _ROW, _LAST.encode(folding))


def trace_ids(store: Store, after: str, arrived_before: int, limit: int) -> dict[str, bool]:
    """The next traces, each with whether it is that old, and only its id is left."""
    records = (decode_trace(*row) for row in store.scan(Table.TRACES, after + "\x00", limit=limit))
    return {record.trace_id: record.is_bare and record.arrived_at < arrived_before for record in records}


def forget(transaction: LedgerTransaction, old_ids: list[str]) -> int:
    """Returns how many were still there."""
    transaction.prefetch_traces(old_ids)
    bare = [one for one in old_ids if (record := transaction.trace(one)) and record.is_bare]
    for trace_id in bare:
        transaction.rows.put(Table.TRACES, trace_id, None)
    return len(bare)
