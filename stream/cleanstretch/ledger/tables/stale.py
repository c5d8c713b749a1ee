"""Traces that must be graded again, because a turn before them has changed or an evaluation has come."""

from cleanstretch.ledger.storage.store import Store, Table
from cleanstretch.ledger.tables.transaction import LedgerTransaction


def waiting(store: Store, limit: int) -> list[str]:
    return [trace_id for trace_id, _ in store.scan(Table.STALE, limit=limit)]


def mark(transaction: LedgerTransaction, trace_id: str) -> None:
    transaction.rows.put(Table.STALE, trace_id, b"")


def clear(transaction: LedgerTransaction, trace_id: str) -> None:
    transaction.rows.put(Table.STALE, trace_id, None)


def uncommitted(transaction: LedgerTransaction) -> dict[str, bytes | None]:
    """The marks that this transaction will write, by trace id, for the caller to edit. None clears a mark."""
    return transaction.rows.changes.writes.get(Table.STALE, {})
