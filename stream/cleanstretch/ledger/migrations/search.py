"""Format 2 indexes a run's words, in one row in place of one for each filter, and keeps daily totals."""

from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables import daily, run_index
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import RECEIPT


def file_run(transaction: LedgerTransaction, key: str, row: bytes) -> None:
    receipt = RECEIPT.decode(row)
    run_index.file(transaction, key, None, receipt)
    daily.count(transaction, receipt, 1)


def drop_old_row(transaction: LedgerTransaction, key: str, row: bytes) -> None:
    transaction.rows.put(Table.RUN_INDEX, key, None)
