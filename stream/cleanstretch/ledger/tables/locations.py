"""The trace that holds a finding, a model's response, or a run whose id does not name its trace."""

from typing import Literal

from cleanstretch.ledger.storage.store import Table, key_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.responses import is_waiting_trace

Kind = Literal["finding", "run"]


def put(transaction: LedgerTransaction, kind: Kind, name: str, trace_id: str | None) -> None:
    """Records which trace holds something. A `trace_id` of None forgets it."""
    transaction.rows.put(Table.LOCATIONS, key_of(kind, name), trace_id.encode() if trace_id else None)


def trace_of(transaction: LedgerTransaction, kind: Kind, name: str) -> str:
    """Empty if it is not known."""
    return (transaction.rows.peek(Table.LOCATIONS, key_of(kind, name)) or b"").decode()


def response_key(waiting_trace: str) -> str:
    return key_of("response", waiting_trace)


def stop_waiting(transaction: LedgerTransaction, trace_id: str) -> None:
    """For a trace whose events go. If it held evaluations of a response that never came, nothing leads to it."""
    key = response_key(trace_id)
    if is_waiting_trace(trace_id) and transaction.rows.get(Table.LOCATIONS, key) == trace_id.encode():
        transaction.rows.put(Table.LOCATIONS, key, None)
