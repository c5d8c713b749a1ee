"""Runs the migrations that a ledger has not had. It may be cut short, and run by several processes at once."""

import logging
import time
from collections.abc import Sequence
from functools import partial

from cleanstretch.ledger.migrations.steps import MIGRATIONS
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.storage.transaction import ContendedError
from cleanstretch.ledger.tables.migrations import Migration, advance, pending

_ROWS_PER_COMMIT = 500
_LOG_EVERY_SECONDS = 5
_log = logging.getLogger("cleanstretch")


def migrate(ledger: Ledger, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Returns when the ledger is up to date. A new ledger has no rows to visit, and takes one commit."""
    ledger.store.mark_format()  # First, so that no earlier release opens a ledger that is half migrated.
    visited, logged_at = 0, time.monotonic()
    while left := pending(ledger.store, migrations):
        try:
            visited += ledger.transact(partial(advance, migrations=left, limit=_ROWS_PER_COMMIT))
        except ContendedError:
            continue  # Another process is making faster progress with the same rows.
        if time.monotonic() - logged_at > _LOG_EVERY_SECONDS:
            logged_at = time.monotonic()
            _log.warning(
                "Upgrading the ledger (%s): %d rows so far. If stopped, it resumes at the next start.",
                left[0].name,
                visited,
            )
