"""A store in one SQLite file."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cleanstretch.ledger.storage import sqlite_search
from cleanstretch.ledger.storage.store import END, FORMAT, Changes, ConflictError, Table, Tally
from cleanstretch.model.errors import StorageError

_APPLICATION_ID = 0x434C5354
_BUSY_SECONDS = 5
_BUSY_PAUSE_SECONDS = 0.001
_HAS_WAL_RESET_BUG = sqlite3.sqlite_version_info < (3, 51, 3)
"""A checkpoint can then lose commits, if another connection writes at that instant: sqlite.org/wal.html."""
_KEYS_PER_QUERY = 500
_LOG_BYTES = 16 << 20
"""What the write-ahead log shrinks back to after a long read or a large commit."""
_LARGE_ROWS = (Table.EVENTS, Table.RECEIPTS, Table.TRACES, Table.CONVERSATIONS)
"""Tables with large rows. They keep a rowid, so that their keys stay in a small index of their own."""


class SqliteStore:
    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path = path
        self.address = str(path.parent)
        self._read_only = read_only
        self._uri = path.absolute().as_uri()
        if read_only:
            # Without a log there is no writer, and even `ro` would leave a log's files behind.
            self._uri += "?mode=ro" if Path(f"{path}-wal").exists() else "?immutable=1"
        self._missing: set[str] = set()
        """The tables that a ledger of an earlier format lacks, if it is only read."""
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []
        self._lock = threading.Lock()
        with self._connection() as db:
            self._prepare(db)

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]:
        with self._connection() as db:
            found = {} if table in self._missing else _fetch(db, table, keys)
        return [found.get(key) for key in keys]

    def scan(
        self, table: Table, start: str = "", stop: str = END, *, limit: int, reverse: bool = False
    ) -> list[tuple[str, bytes]]:
        order = "DESC" if reverse else "ASC"
        query = f'SELECT key, value FROM "{table}" WHERE key >= ? AND key < ? ORDER BY key {order} LIMIT ?'
        with self._connection() as db:
            return [] if table in self._missing else db.execute(query, (start, stop, limit)).fetchall()

    def search(self, terms: Sequence[bytes], start: str = "", stop: str = END, *, limit: int) -> list[str]:
        with self._connection() as db:
            return sqlite_search.search(db, terms, start, stop, limit)

    def totals(
        self, tally: Tally, start: str = "", stop: str = END, *, limit: int | None = None
    ) -> dict[str, float]:
        query = (
            f'SELECT key, value FROM "{tally}" WHERE key >= ? AND key < ? AND value != 0 ORDER BY key LIMIT ?'
        )
        with self._connection() as db:
            return {} if tally in self._missing else dict(db.execute(query, (start, stop, limit or -1)))

    def count(self, table: Table | Tally) -> int:
        with self._connection() as db:
            return (
                0
                if table in self._missing
                else int(db.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0])
            )

    def commit(self, changes: Changes) -> None:
        with self._writing(), self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            try:
                _apply(db, changes)
                db.execute("COMMIT")
            finally:
                db.rollback()

    def format(self) -> int:
        with self._connection() as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

    def mark_format(self) -> None:
        if self.format() < FORMAT:
            with self._writing(), self._connection() as db:
                db.execute(f"PRAGMA user_version = {FORMAT}")

    def copy_to(self, path: Path) -> None:
        """Copies the database as of one moment, without free pages. Writers go on meanwhile."""
        with self._connection() as db:
            db.execute("VACUUM INTO ?", (str(path),))

    def purge(self) -> list[str]:
        """Leaves no deleted byte in the file or its log. Writers wait, and the disk must hold two more copies.

        `secure_delete` is not enough: a row that moves between pages leaves a copy of itself behind.
        """
        with self._writing(), self._connection() as db:
            sqlite_search.drop_deleted(db)
            db.execute("VACUUM")
            busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise StorageError(
                f"A long read, such as a backup, keeps deleted data in the log of {self.path}. Try again after it."
            )
        return []

    def close(self) -> None:
        for db in self._connections:
            db.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """One writer at a time, with the checkpoint that follows its commit, which SQLite's own lock leaves out."""
        with self._lock, ExitStack() as stack:
            if _HAS_WAL_RESET_BUG:
                try:
                    # Not the database itself: closing any descriptor of that would release SQLite's locks.
                    folder = os.open(self.path.parent, os.O_RDONLY)
                    stack.callback(os.close, folder)
                    _lock_within(_BUSY_SECONDS, folder)
                except OSError as error:
                    cause = "database is locked" if isinstance(error, BlockingIOError) else error.strerror
                    raise StorageError(f"The ledger {self.path} cannot be used: {cause}.") from error
            yield

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """This thread's connection. Each has its own, so that readers never wait for the writer."""
        try:
            if not hasattr(self._local, "db"):
                db = sqlite3.connect(
                    self._uri, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
                )
                db.execute("PRAGMA synchronous = FULL")
                db.execute("PRAGMA secure_delete = FAST")
                db.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
                self._connections.append(db)
                self._local.db = db
            yield self._local.db
        except sqlite3.Error as error:
            raise StorageError(f"The ledger {self.path} cannot be used: {error}.{_hint(error)}") from error

    def _prepare(self, db: sqlite3.Connection) -> None:
        (application,), (version,) = (
            db.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version")
        )
        existing = {name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}
        if existing and application != _APPLICATION_ID:
            raise StorageError(f"{self.path} is some other program's database, not a ledger.")
        if version > FORMAT:
            raise StorageError(
                f"The ledger {self.path} has format {version}, from a newer cleanstretch; this one reads up to "
                f"format {FORMAT}. Upgrade cleanstretch. The ledger is untouched."
            )
        if self._read_only:
            self._missing = {*Table, *Tally} - existing
            return
        db.execute("PRAGMA journal_mode = WAL")  # A backup is made without it.
        if existing >= {*Table, *Tally}:
            return
        columns = "(key TEXT PRIMARY KEY NOT NULL, value NOT NULL)"
        tables = sqlite_search.SCHEMA + "".join(
            f'CREATE TABLE IF NOT EXISTS "{name}" {columns}{"" if name in _LARGE_ROWS else " WITHOUT ROWID"};'
            for name in (*Table, *Tally)
        )
        marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
        with self._writing():
            db.executescript(f"BEGIN IMMEDIATE; {tables} {'' if existing else marks} COMMIT;")


def _lock_within(seconds: float, descriptor: int) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(_BUSY_PAUSE_SECONDS)


def _hint(error: sqlite3.Error) -> str:
    """SQLite reports a quota, or a limit on a file's size, as a mere I/O error."""
    writing = getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
    return " The disk, or a quota, may be full." if writing else ""


def _fetch(db: sqlite3.Connection, table: Table, keys: Sequence[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for first in range(0, len(keys), _KEYS_PER_QUERY):
        some = keys[first : first + _KEYS_PER_QUERY]
        found.update(
            db.execute(f'SELECT key, value FROM "{table}" WHERE key IN ({"?," * (len(some) - 1)}?)', some)
        )
    return found


def _apply(db: sqlite3.Connection, changes: Changes) -> None:
    for table, expected in changes.expected.items():
        found = _fetch(db, table, list(expected))
        if any(found.get(key) != value for key, value in expected.items()):
            raise ConflictError
    for table, rows in changes.writes.items():
        if table is Table.RUN_TERMS:
            sqlite_search.write(db, rows)
            continue
        db.executemany(
            f'INSERT INTO "{table}" VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value',
            [row for row in rows.items() if row[1] is not None],
        )
        db.executemany(f'DELETE FROM "{table}" WHERE key = ?', [(key,) for key in rows if rows[key] is None])
    for tally, amounts in changes.additions.items():
        db.executemany(
            f'INSERT INTO "{tally}" VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = value + excluded.value',
            [row for row in amounts.items() if row[1]],
        )
        db.executemany(
            f'DELETE FROM "{tally}" WHERE key = ? AND value = 0',
            [(key,) for key in amounts if amounts[key] < 0],
        )
