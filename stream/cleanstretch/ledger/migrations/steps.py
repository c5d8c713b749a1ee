"""Every migration, in the order in which they run. Add new ones at the end, and never rename one."""

from cleanstretch.ledger.migrations import evidence, search, turns
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables.migrations import Migration

MIGRATIONS: tuple[Migration, ...] = (
    Migration("crashes and checked runs", Table.FACTS, evidence.mark_again),
    Migration("release names", Table.FACTS, evidence.note_release),
    Migration("every turn", Table.RECEIPTS, turns.file_turn),
    Migration("the old index", Table.RUN_INDEX, search.drop_old_row),
    Migration("search and daily totals", Table.RECEIPTS, search.file_run),
)
