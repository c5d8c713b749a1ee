"""A migration visits each row of one table. How far it has come is stored in the same commit as its writes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cleanstretch.ledger.storage.store import END, Store, Table, key_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction

_DONE = END.encode()


class Migration(NamedTuple):
    name: str
    """Its progress is stored under this."""
    table: Table
    visit: Callable[[LedgerTransaction, str, bytes], None]
    """Takes a row's key and value. Its writes are committed exactly once for each row, so it may add to tallies.
    It may change or delete that row, but a row that it adds later in the same table is visited too."""


def _progress_key(migration: Migration) -> str:
    return key_of("migration", migration.name)


def pending(store: Store, migrations: Sequence[Migration]) -> list[Migration]:
    progress = store.get(Table.META, [_progress_key(one) for one in migrations])
    return [one for one, reached in zip(migrations, progress, strict=True) if reached != _DONE]


def advance(transaction: LedgerTransaction, migrations: Sequence[Migration], limit: int) -> int:
    """Visits the next rows of the first migration that has any left, and returns how many: 0 when all are done.

    Of two processes that take the same rows, one conflicts over the progress row and starts again after them.
    """
    rows = transaction.rows
    for migration in migrations:
        reached = rows.get(Table.META, _progress_key(migration))
        if reached == _DONE:
            continue
        page = rows.store.scan(migration.table, reached.decode() + "\x01" if reached else "", limit=limit)
        for key, value in page:
            migration.visit(transaction, key, value)
        rows.put(Table.META, _progress_key(migration), page[-1][0].encode() if len(page) == limit else _DONE)
        if page:
            return len(page)  # The next migration scans the store, so these writes must be committed first.
    return 0
