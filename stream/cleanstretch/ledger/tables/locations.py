"""The trace that holds a finding, or a run whose id does not name its trace."""

from typing import Literal

from cleanstretch.ledger.storage.store import Table, key_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction

Kind = Literal["finding", "run"]


def put(transaction: LedgerTransaction, kind: Kind, name: str, trace_id: str | None) -> None:
    """None forgets it."""
    transaction.rows.put(Table.LOCATIONS, key_of(kind, name), trace_id.encode() if trace_id else None)


def trace_of(transaction: LedgerTransaction, kind: Kind, name: str) -> str:
    """Empty if it is not known."""
    return (transaction.rows.peek(Table.LOCATIONS, key_of(kind, name)) or b"").decode()
