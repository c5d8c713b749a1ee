"""A ledger together with the policy and the redaction key that it is kept under."""

import fcntl
import os
import secrets
from pathlib import Path

from cleanstretch.ingest.intake import Intake
from cleanstretch.ledger.ladder.decisions import settle_decisions
from cleanstretch.ledger.migrations.copying import require_whole
from cleanstretch.ledger.migrations.runner import migrate
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.storage import FORMAT, Store
from cleanstretch.ledger.storage.places import LEDGER_FILE as LEDGER_FILE
from cleanstretch.ledger.storage.places import Place, require_folder, require_ledger_in
from cleanstretch.ledger.storage.transaction import transact
from cleanstretch.ledger.tables import regrades
from cleanstretch.ledger.tables.settings import (
    Setting,
    agree_on_key,
    note_published,
    read_settings,
    was_replaced,
)
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import PolicyError, RefusedError, StorageError
from cleanstretch.model.policy.loader import parse_policy, read_text
from cleanstretch.model.policy.policy import NO_POLICY

KEY_FILE = "redaction.key"
SERVER_LOCK_FILE = "serve.lock"


class LedgerContext:
    """What the API, the pages and the background jobs work with. Read `intake` and `ledger.policy` afresh
    for each piece of work: a reload replaces them."""

    def __init__(self, store: Store, redaction_key: bytes, policy_file: Path | None = None) -> None:
        """Upgrades a ledger of an earlier format. With no policy file, it uses the policy that was last served."""
        require_whole(store)
        self.store = store
        self.redaction_key = redaction_key
        self.policy_file = policy_file
        self.ledger = Ledger(store, NO_POLICY)
        self.policy_text = ""
        self.intake = Intake(NO_POLICY, redaction_key)
        self.load_policy()
        migrate(self.ledger)

    def load_policy(self) -> None:
        """Raises PolicyError, and keeps the policy it has, if the new one is bad."""
        if self.policy_file:
            self.use_policy(read_text(self.policy_file), str(self.policy_file))
        elif stored := read_settings(self.store, Setting.POLICY)[0]:
            self.use_policy(stored.decode(), "the ledger's policy")

    def reload_policy(self) -> None:
        """Loads the policy file and publishes it. If either step fails, the old policy stays in use."""
        before = self.policy_text
        self.load_policy()
        try:
            self.publish_policy()
        except StorageError:
            self.use_policy(before or "version: 1", "the ledger's policy")
            raise

    def use_policy(self, text: str, name: str) -> None:
        self.intake = Intake(parse_policy(text, name), self.redaction_key)
        self.policy_text = text
        self.ledger.policy = self.intake.policy

    def publish_policy(self, *, roll_back: bool = True) -> bool:
        """Stores the policy, so that commands on this ledger need no `--policy`.

        If it grades otherwise than the stored one, this starts a regrade, which a server then carries out.
        Without `roll_back`, it stores no policy that a later one has replaced, and returns False.
        """

        def publish(transaction: LedgerTransaction) -> bool:
            stored, text = Setting.POLICY.get(transaction.rows), self.policy_text.encode() or None
            if text and not roll_back and was_replaced(transaction.rows, text):
                return False
            if stored != text and self._rubrics_of(stored) != regrades.rubrics_digest(transaction.policy):
                regrades.start(transaction)
            if stored != text:
                settle_decisions(transaction)
                note_published(transaction.rows, stored, text)
            Setting.POLICY.put(transaction.rows, text)
            Setting.POLICY_PROBLEM.put(transaction.rows, None)
            return True

        return self.ledger.transact(publish)

    def _rubrics_of(self, text: bytes | None) -> str:
        try:
            policy = parse_policy(text.decode()) if text else NO_POLICY
        except PolicyError:
            return ""  # It may name a detector that is no longer installed.
        return regrades.rubrics_digest(Intake(policy, self.redaction_key).policy)


def open_ledger(
    place: Place, policy_file: Path | None = None, redaction_key: str | None = None, replace_key: bool = False
) -> LedgerContext:
    """Opens the ledger in any store, creating or upgrading it if need be."""
    if place.folder:
        return open_folder(place.folder, policy_file, create=True, redaction_key=redaction_key)
    store = place.open()
    try:
        return LedgerContext(store, shared_key(store, redaction_key, replace_key), policy_file)
    except BaseException:
        store.close()
        raise


def shared_key(store: Store, given: str | None, replace: bool = False, fallback: bytes = b"") -> bytes:
    """The redaction key of a ledger with no folder. If it has none and none is given, a new one is stored."""
    require_whole(store)
    fallback = fallback or secrets.token_hex(32).encode()
    return transact(store, lambda transaction: agree_on_key(transaction, given, fallback, replace))


def open_folder(
    folder: Path, policy_file: Path | None = None, *, create: bool = False, redaction_key: str | None = None
) -> LedgerContext:
    """The ledger in a data folder. Unless one is given, the folder keeps a redaction key of its own."""
    from cleanstretch.ledger.storage.sqlite import SqliteStore

    require_folder(folder)
    if not create:
        require_ledger_in(folder)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        key = redaction_key or _folder_key(folder / KEY_FILE, create)
    except OSError as error:
        raise StorageError(f"The data folder {folder} cannot be used: {error.strerror}.") from error
    store = SqliteStore(folder / LEDGER_FILE)
    # Asked again after the lock, since a server of this release may have upgraded it meanwhile.
    if store.format() < FORMAT and _is_served(folder) and store.format() < FORMAT:
        store.close()
        raise RefusedError(
            f"A server of an earlier cleanstretch is using {folder}, so its ledger cannot be upgraded. "
            "Stop that server first, or reach it with --url."
        )
    return LedgerContext(store, key.encode(), policy_file)


def _is_served(folder: Path) -> bool:
    with (folder / SERVER_LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _folder_key(path: Path, create: bool) -> str:
    if not path.exists():
        if not create:
            # Its server is given a key, and a key file here would be mistaken for that one.
            return secrets.token_hex(32)
        keep_key(path, secrets.token_hex(32))
    return path.read_text().strip()


def keep_key(path: Path, key: str) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(key + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
