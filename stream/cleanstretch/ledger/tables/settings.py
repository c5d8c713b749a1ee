"""What all of a ledger's processes must agree on: the policy and the redaction key."""

import hashlib
import os
from enum import StrEnum

from cleanstretch.ledger.storage.store import Changes, Store, Table
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.model.errors import RefusedError

_TRIAL_BYTES = 256 << 10


class Setting(StrEnum):
    POLICY = "policy"
    POLICY_PROBLEM = "policy_problem"
    """Why the latest edit of the policy's file was not taken."""
    REDACTION_KEY = "redaction_key"
    """Only of a key that was made because none was given, in a ledger with no folder."""
    KEY_FINGERPRINT = "redaction_key_fingerprint"

    def get(self, transaction: Transaction) -> bytes | None:
        return transaction.get(Table.META, self.value)

    def put(self, transaction: Transaction, value: bytes | None) -> None:
        transaction.put(Table.META, self.value, value)


def read_settings(store: Store, *settings: Setting) -> list[bytes | None]:
    return store.get(Table.META, [setting.value for setting in settings])


def agree_on_key(
    transaction: Transaction, given: str | None, fallback: bytes, replace: bool = False
) -> bytes:
    """The redaction key. `fallback` becomes it if none is given, and the ledger has none."""
    known = Setting.KEY_FINGERPRINT.get(transaction)
    if given:
        key = given.encode(errors="surrogateescape")
        if known == fingerprint_of(key):
            return key
        if known and not replace:
            raise RefusedError(
                "This ledger is kept under another redaction key. Give that one, or --replace-redaction-key: "
                "new tokens then do not equal stored ones."
            )
        Setting.REDACTION_KEY.put(transaction, None)
    elif kept := Setting.REDACTION_KEY.get(transaction):
        return kept
    elif known:
        raise RefusedError("This ledger's redaction key is not kept with it. Give it as --redaction-key.")
    else:
        key = fallback
        Setting.REDACTION_KEY.put(transaction, key)
    Setting.KEY_FINGERPRINT.put(transaction, fingerprint_of(key))
    return key


def fingerprint_of(key: bytes) -> bytes:
    return hashlib.sha256(b"cleanstretch redaction key\0" + key).digest()[:8]


def try_writing(store: Store) -> None:
    """Raises StorageError if it cannot. The bytes are random: SQLite skips a write that changes nothing."""
    for value in (os.urandom(_TRIAL_BYTES), None):
        store.commit(Changes({Table.META: {"trial": value}}))
