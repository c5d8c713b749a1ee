"""Every migration, in the order in which they run. Add new ones at the end, and never rename one."""

from cleanstretch.ledger.tables.migrations import Migration

MIGRATIONS: tuple[Migration, ...] = ()
