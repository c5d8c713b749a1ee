"""What all of a ledger's processes must agree on: the policy and the redaction key."""

import hashlib
import os
from enum import StrEnum

from cleanstretch.ledger.storage.store import Changes, Store, Table
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.model.errors import RefusedError

_TRIAL_BYTES = 256 << 10
_DIGEST_BYTES = 12
_POLICIES_KEPT = 1000


class Setting(StrEnum):
    POLICY = "policy"
    POLICY_PROBLEM = "policy_problem"
    """Why the latest edit of the policy's file was not taken."""
    PUBLISHED = "published_policies"
    """The digests of the policies that have been in force, the latest last."""
    REDACTION_KEY = "redaction_key"
    """The redaction key itself.

    Stored only if the ledger has no folder, and the key was made because none was given.
    """
    KEY_FINGERPRINT = "redaction_key_fingerprint"

    def get(self, transaction: Transaction) -> bytes | None:
        return transaction.get(Table.META, self.value)

    def put(self, transaction: Transaction, value: bytes | None) -> None:
        transaction.put(Table.META, self.value, value)


def read_settings(store: Store, *settings: Setting) -> list[bytes | None]:
    return store.get(Table.META, [setting.value for setting in settings])


def note_published(transaction: Transaction, *policies: bytes | None) -> None:
    new = [_digest(policy) for policy in policies if policy]
    old = [digest for digest in _digests(Setting.PUBLISHED.get(transaction)) if digest not in new]
    Setting.PUBLISHED.put(transaction, b"".join([*old, *new][-_POLICIES_KEPT:]) or None)


def was_replaced(transaction: Transaction, policy: bytes) -> bool:
    """Whether this text was in force once, and another is now."""
    if Setting.POLICY.get(transaction) in (None, policy):
        return False
    return _digest(policy) in _digests(Setting.PUBLISHED.get(transaction))


def _digest(policy: bytes) -> bytes:
    return hashlib.sha256(policy).digest()[:_DIGEST_BYTES]


def _digests(row: bytes | None) -> list[bytes]:
    return [row[at : at + _DIGEST_BYTES] for at in range(0, len(row), _DIGEST_BYTES)] if row else []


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
