"""What all of a ledger's processes must agree on: the policy and the redaction key."""

import os
from enum import StrEnum

from cleanstretch.ledger.storage.store import Changes, Store, Table
from cleanstretch.ledger.storage.transaction import Transaction

_TRIAL_BYTES = 256 << 10


class Setting(StrEnum):
    POLICY = "policy"
    REDACTION_KEY = "redaction_key"
    """Only of a key that a cluster made, because none was given."""
    KEY_FINGERPRINT = "redaction_key_fingerprint"

    def get(self, transaction: Transaction) -> bytes | None:
        return transaction.get(Table.META, self.value)

    def put(self, transaction: Transaction, value: bytes | None) -> None:
        transaction.put(Table.META, self.value, value)


def read_settings(store: Store, *settings: Setting) -> list[bytes | None]:
    return store.get(Table.META, [setting.value for setting in settings])


def try_writing(store: Store) -> None:
    """Raises StorageError if it cannot. The bytes are random: SQLite skips a write that changes nothing."""
    for value in (os.urandom(_TRIAL_BYTES), None):
        store.commit(Changes({Table.META: {"trial": value}}))
