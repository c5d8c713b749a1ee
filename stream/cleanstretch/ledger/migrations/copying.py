"""Making one store's rows equal to another's. Only differences are written, so it resumes from any point."""

import secrets
from collections.abc import Callable, Iterator
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from cleanstretch.ledger.storage.store import Changes, ConflictError, Database, Store, Table, Tally
from cleanstretch.ledger.tables import server_lease
from cleanstretch.ledger.tables.settings import Setting
from cleanstretch.model.errors import RefusedError

Progress = Callable[[int, int], None]
"""A callback that takes the number of rows done, and roughly how many there are."""

_MARK = "copying"
"""The row that marks a target as an unfinished copy."""
_OF_THE_PLACE = {_MARK, server_lease.ROW, Setting.REDACTION_KEY, Setting.KEY_FINGERPRINT}
"""Rows of `meta` that are not copied as they are."""
_ROWS_AT_ONCE = 2000
_BYTES_AT_ONCE = 4 << 20


class _Row(NamedTuple):
    key: str
    wanted: Any
    held: Any
    """Both are None where the row is absent."""


def require_whole(store: Store) -> None:
    if store.get(Table.META, [_MARK]) != [None]:
        raise RefusedError(
            "This ledger is a copy that was cut short. Run the same `migrate` again to finish it."
        )


def require_room(target: Database, source_name: bytes) -> bytes | None:
    """Returns the mark of this source's unfinished copy, or None if the target is empty."""
    [mark] = target.get(Table.META, [_MARK])
    if mark is None and any(_page(target, table, "", 1) for table in (*Table, *Tally)):
        raise RefusedError(
            f"{target.address} is not empty: it holds a ledger, and a copy never replaces or joins one."
        )
    if mark and not mark.startswith(source_name):
        raise RefusedError(f"{target.address} is not empty: it holds an unfinished copy of another ledger.")
    return mark


class Copy:
    def __init__(self, source: Database, target: Database, source_name: bytes) -> None:
        """Takes over an unfinished copy, so that a process which is still at it can write no more."""
        self._source, self._target = source, target
        self._mark = require_room(target, source_name)
        self.resumed = self._mark is not None
        mark = source_name + secrets.token_bytes(8)
        self._commit(Changes({Table.META: {_MARK: mark}}))
        self._mark = mark
        self._total = sum(map(source.count, (*Table, *Tally)))

    def write(self, progress: Progress) -> None:
        done = 0
        for table in (*Table, *Tally):
            for rows in _batches(_paired(self._source, self._target, table)):
                self._mend(table, [row for row in rows if row.wanted != row.held])
                progress(done := done + len(rows), self._total)

    def verify(self, source: Database, progress: Progress) -> int:
        """Reads both stores again, and compares every row. Returns how many there are."""
        done = 0
        for table in (*Table, *Tally):
            for rows in _batches(_paired(source, self._target, table)):
                if any(row.wanted != row.held for row in rows):
                    raise RefusedError(
                        f"The copy differs from its source, in the table {table}. Stop every process that "
                        "uses either, and run this again."
                    )
                progress(done := done + len(rows), self._total)
        return done

    def finish(self, settings: dict[Setting, bytes | None]) -> None:
        rows = {setting.value: value for setting, value in settings.items()}
        self._commit(Changes({Table.META: rows | {_MARK: None}}))

    def _mend(self, table: Table | Tally, rows: list[_Row]) -> None:
        if rows and isinstance(table, Table):
            self._commit(Changes({table: {row.key: row.wanted for row in rows}}))
        elif rows and isinstance(table, Tally):
            # By way of zero, since adding the difference would not give the same float.
            self._commit(Changes(additions={table: {row.key: -row.held for row in rows if row.held}}))
            self._commit(Changes(additions={table: {row.key: row.wanted for row in rows if row.wanted}}))

    def _commit(self, changes: Changes) -> None:
        changes.expected = {Table.META: {_MARK: self._mark}}
        try:
            self._target.commit(changes)
        except ConflictError:
            raise RefusedError(
                f"Another `migrate` has taken over the copy in {self._target.address}."
            ) from None


def _page(store: Database, table: Table | Tally, start: str, limit: int) -> list[tuple[str, Any]]:
    if isinstance(table, Tally):
        return list(store.totals(table, start, limit=limit).items())
    return store.scan(table, start, limit=limit)


def _size(value: bytes | float | None) -> int:
    return len(value) if isinstance(value, bytes) else 0


def _rows(store: Database, table: Table | Tally, side: int) -> Iterator[tuple[str, int, Any]]:
    """Rows range from nothing to megabytes, so a page's length follows the sizes in the one before."""
    start, limit = "", 16
    while page := _page(store, table, start, limit):
        yield from (
            (key, side, value) for key, value in page if table != Table.META or key not in _OF_THE_PLACE
        )
        fitting = _BYTES_AT_ONCE * len(page) // (1 + sum(_size(value) for _, value in page))
        start, limit = page[-1][0] + "\x00", max(1, min(fitting, 4 * limit, _ROWS_AT_ONCE))


def _paired(source: Database, target: Database, table: Table | Tally) -> Iterator[_Row]:
    """Python orders text by code point, which is the order of its UTF-8 bytes."""
    for key, sides in groupby(merge(_rows(source, table, 0), _rows(target, table, 1)), itemgetter(0)):
        values = {side: value for _, side, value in sides}
        yield _Row(key, values.get(0), values.get(1))


def _batches(rows: Iterator[_Row]) -> Iterator[list[_Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += _size(row.wanted)
        if size >= _BYTES_AT_ONCE or len(batch) == _ROWS_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch
