"""Lets only one `serve` use a ledger that has no folder to lock.

The holder shows that it is alive by changing a row.
"""

import secrets
import time
from contextlib import suppress

from cleanstretch.ledger.storage.store import Changes, ConflictError, Store, Table

ROW = "server"
RENEW_SECONDS = 1.0
_SILENCE_SECONDS = 4.0
"""After so long without a change, the holder is taken for dead. No two clocks are compared."""
_LOOK_SECONDS = 0.2


class ServerLease:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = secrets.token_bytes(8)

    def renew(self) -> bool:
        """Takes or keeps the lease, unless another live server has it."""
        while True:
            [row] = self._store.get(Table.META, [ROW])
            if row and not row.startswith(self._name) and is_served(self._store):
                return False
            with suppress(ConflictError):
                self._replace(row, self._name + secrets.token_bytes(8))
                return True

    def release(self) -> None:
        [row] = self._store.get(Table.META, [ROW])
        if row and row.startswith(self._name):
            with suppress(ConflictError):
                self._replace(row, None)

    def _replace(self, old: bytes | None, new: bytes | None) -> None:
        self._store.commit(Changes({Table.META: {ROW: new}}, expected={Table.META: {ROW: old}}))


def is_served(store: Store) -> bool:
    """Whether a live server has the lease. Finding out takes a few seconds if the last one was killed."""
    [first] = store.get(Table.META, [ROW])
    deadline = time.monotonic() + _SILENCE_SECONDS
    while first and time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS)
        if (now := store.get(Table.META, [ROW])[0]) != first:
            return now is not None
    return False
