"""The protocol that SQLite, PostgreSQL and Redis implement."""

import itertools
import secrets
import threading
from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from cleanstretch.model.errors import CleanstretchError

FORMAT = 2
"""The version of everything in a store: tables, keys and records.

A newer one is refused, and an older one migrated.
"""

_SEPARATOR = "\x1f"
END = "\U0010ffff"
"""Sorts after every key."""
TERM_BYTES = 4
TIME_KEY_LENGTH = 16


class Table(StrEnum):
    """Rows of bytes, ordered by key. docs/architecture.md describes each."""

    META = "meta"
    EVENTS = "events"
    TRACES = "traces"
    OPEN = "open"
    ARRIVALS = "arrivals"
    FROZEN = "frozen"
    FLAGGED = "flagged"
    ERASURES = "erasures"
    DISCARDS = "discards"
    STALE = "stale"
    SILENCES = "silences"
    RECEIPTS = "receipts"
    RUN_TERMS = "run_terms"
    """The only table that can be searched. A key begins with a `time_key`, and a row is terms of TERM_BYTES each."""
    RUN_INDEX = "run_index"
    """Format 1's index. It is empty once the ledger is upgraded."""
    LOCATIONS = "locations"
    CONVERSATIONS = "conversations"
    FACTS = "facts"
    FINDINGS = "findings"
    HISTORY = "history"
    EVIDENCE = "evidence"
    LABELS = "labels"
    JUDGMENTS = "judgments"
    PROBES = "probes"
    OUTBOX = "outbox"


class Tally(StrEnum):
    """Numbers, ordered by key. Additions commute, so writers never conflict over them."""

    COUNTERS = "counters"
    EVIDENCE = "evidence_totals"
    RUN_VALUES = "run_values"
    DAILY = "daily_totals"


def key_of(*parts: str) -> str:
    """Joins parts so that keys sort by part, and no text from a trace can pose as another part."""
    key = _SEPARATOR.join(parts)
    if key.count(_SEPARATOR) == len(parts) - 1 and END not in key:
        return key
    return _SEPARATOR.join(part.replace(_SEPARATOR, "\ufffd").replace(END, "\ufffd") for part in parts)


def parts_of(key: str) -> list[str]:
    return key.split(_SEPARATOR)


def under(*parts: str) -> tuple[str, str]:
    """The range of the keys that begin with these parts."""
    start = key_of(*parts, "")
    return start, start + END


def time_key(nanoseconds: int) -> str:
    return f"{max(nanoseconds, 0):016x}"


class Changes(Struct):
    writes: dict[Table, dict[str, bytes | None]] = {}
    """None deletes the row."""
    additions: dict[Tally, dict[str, float]] = {}
    expected: dict[Table, dict[str, bytes | None]] = {}
    """What these rows must still hold, or the commit is refused. None means absent."""


class ConflictError(Exception):
    """A row changed between the read and the commit. Nothing was written."""


class UnusableStoreError(CleanstretchError):
    """Waiting will not help: the address, the credentials or the server's settings must change."""


class Writer(threading.local):
    """A server keeps each thread's last commit number, so a commit that is sent again is not applied again."""

    def __init__(self) -> None:
        self.name = secrets.token_hex(8)
        self.numbers = itertools.count(1)


class Store(Protocol):
    """Every method blocks, is safe in any thread, and raises StorageError when the database fails.

    Keys are ordered by their UTF-8 bytes. A range includes `start`, and excludes `stop`.
    """

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]: ...

    def scan(
        self, table: Table, start: str = "", stop: str = END, *, limit: int, reverse: bool = False
    ) -> list[tuple[str, bytes]]: ...

    def search(self, terms: Sequence[bytes], start: str = "", stop: str = END, *, limit: int) -> list[str]:
        """The keys in RUN_TERMS whose rows have all of one or more terms, the last first."""

    def totals(
        self, tally: Tally, start: str = "", stop: str = END, *, limit: int | None = None
    ) -> dict[str, float]:
        """In key order. A total of zero is left out."""

    def commit(self, changes: Changes) -> None:
        """All or nothing, and durable on return. Raises ConflictError if an expectation fails."""

    def mark_format(self) -> None:
        """Marks the store as of FORMAT, so that earlier releases refuse it. Opening it does not."""

    def purge(self) -> list[str]:
        """Rewrites the database's files and logs, where deleted rows linger. It may take long.

        Returns a sentence for each place that it cannot reach.
        """

    def close(self) -> None: ...


class Database(Store, Protocol):
    """An opened store, with the extra methods that copying one needs."""

    address: str
    """The store's address for messages, without a password."""

    def count(self, table: Table | Tally) -> int:
        """The number of rows in a table. It may be an estimate."""
