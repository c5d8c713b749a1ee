"""The `Store` protocol, in SQL."""

import hashlib
import logging
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import psycopg

from cleanstretch.ledger.storage.postgres import schema, search, views
from cleanstretch.ledger.storage.postgres.connections import Connection, Connections
from cleanstretch.ledger.storage.postgres.schema import name_of
from cleanstretch.ledger.storage.store import END, FORMAT, Changes, ConflictError, Table, Tally, Writer
from cleanstretch.model.errors import CleanstretchError

_INDEXED_BYTES = 1024
"""How much of a key is indexed. An index takes no more than about 2,700 bytes."""
_ROWS_COUNTED = 100_000
_REWRITE_BYTES = 1 << 30
_REWRITE_SECONDS = 20
"""Rewriting a table stops its readers and writers, so a purge leaves out what would take long."""
_PURGE_SECONDS = 120
_COMMIT = """SELECT cleanstretch.ledger_commit(
    %s, %s, %b::text[], %b::integer[], %b::bytea[], %b::bytea[], %b::bytea[], %b::bytea[])"""
_log = logging.getLogger("cleanstretch")


class PostgresStore:
    """Opening it raises StorageError while PostgreSQL is down, and UnusableStoreError if waiting will not help."""

    def __init__(self, url: str, *, read_only: bool = False) -> None:
        self._writer = Writer()
        self._connections = Connections(url, read_only=read_only)
        self.address = self._connections.address
        try:
            prepare = schema.require_ledger if read_only else schema.prepare
            self._connections.run_first(partial(prepare, address=self.address))
            if not read_only and self._rows("SHOW synchronous_commit") == [("off",)]:
                _log.warning("%s has synchronous_commit off, so a crash can lose what it took.", self.address)
        except CleanstretchError:
            self.close()
            raise

    def get(self, table: Table, keys: Sequence[str]) -> list[bytes | None]:
        if not keys:
            return []
        indexed = [_indexed(key.encode()) for key in keys]
        found = dict(self._rows(f"SELECT key, value FROM {name_of(table)} WHERE key = ANY (%b)", indexed))
        return [found.get(key) for key in indexed]

    def scan(
        self, table: Table, start: str = "", stop: str = END, *, limit: int, reverse: bool = False
    ) -> list[tuple[str, bytes]]:
        return self._range(table, start.encode(), stop.encode(), limit, reverse)

    def search(self, terms: Sequence[bytes], start: str = "", stop: str = END, *, limit: int) -> list[str]:
        return self._connections.run(
            lambda db: search.search(db, terms, start.encode(), stop.encode(), limit)
        )

    def totals(
        self, tally: Tally, start: str = "", stop: str = END, *, limit: int | None = None
    ) -> dict[str, float]:
        return dict(self._range(tally, start.encode(), stop.encode(), limit))

    def count(self, table: Table | Tally) -> int:
        [(estimate,)] = self._rows("SELECT reltuples FROM pg_class WHERE oid = %s::regclass", name_of(table))
        return int(
            estimate
            if estimate > _ROWS_COUNTED
            else self._rows(f"SELECT count(*) FROM {name_of(table)}")[0][0]
        )

    def commit(self, changes: Changes) -> None:
        """If PostgreSQL goes down during a commit and stays down, StorageError leaves it unknown whether it was
        applied.
        """
        steps: list[str] = []
        sizes: list[int] = []
        keys: list[bytes] = []
        values: list[bytes | None] = []
        texts: list[bytes | None] = []

        def step(action: str, table: Table | Tally, rows: dict[str, Any]) -> None:
            if rows:
                steps.append(f"{action} {table}")
                sizes.append(len(rows))
                keys.extend(map(str.encode, rows))
                values.extend(rows.values())

        for table, rows in changes.expected.items():
            step("expect", table, rows)
        for table, rows in changes.writes.items():
            step("put", table, put := {key: value for key, value in rows.items() if value is not None})
            step("delete", table, {key: None for key, value in rows.items() if value is None})
            if table in views.SHOWN:
                texts += [views.shown(table, value) for value in put.values()]
        for tally, amounts in changes.additions.items():
            step("add", tally, {key: repr(float(by)).encode() for key, by in amounts.items() if by})
            step("delete", tally, {key: None for key, by in amounts.items() if by < 0})
        long_keys: list[bytes | None] = []
        if max(map(len, keys), default=0) > _INDEXED_BYTES:
            long_keys = [key if len(key) > _INDEXED_BYTES else None for key in keys]
            keys = list(map(_indexed, keys))
        writer = self._writer.name, next(self._writer.numbers)
        if self._rows(_COMMIT, *writer, steps, sizes, keys, long_keys, values, texts) != [(True,)]:
            raise ConflictError

    def mark_format(self) -> None:
        query = "UPDATE cleanstretch.ledger_format SET format = %s WHERE format < %s RETURNING format"
        self._rows(query, FORMAT, FORMAT)

    def purge(self) -> list[str]:
        unreached = []
        if left := self._connections.run(_rewrite_tables, _PURGE_SECONDS):
            unreached.append(
                "These tables are large, busy or another role's, so erased bytes may stay in their free space "
                f"until it is used again. To rewrite them, run: VACUUM FULL {', '.join(left)}"
            )
        unreached.append(
            "PostgreSQL's write-ahead log holds the erased data until it is written over, and so do its archives."
        )
        return unreached

    def close(self) -> None:
        self._connections.close()

    def _rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._connections.run(lambda db: db.execute(query, parameters, binary=True).fetchall())

    def _range(
        self, table: Table | Tally, start: bytes, stop: bytes, limit: int | None, reverse: bool = False
    ) -> list[tuple[str, Any]]:
        def select(low: bytes, high: bytes, order: str) -> list[tuple[Any, ...]]:
            query = f"""
                SELECT coalesce(long_key, key) AS whole, value FROM {name_of(table)}
                WHERE key >= %s AND key < %s AND (long_key IS NULL OR long_key >= %s AND long_key < %s)
                {"AND value <> 0" if isinstance(table, Tally) else ""}
                ORDER BY {order} {"DESC" if reverse else "ASC"} LIMIT %s::bigint"""
            return self._rows(query, low, high, start, stop, limit)

        low = _group_of(start)[0] if len(start) > _INDEXED_BYTES else start
        rows = select(low, _group_of(stop)[1] if len(stop) > _INDEXED_BYTES else stop, "key")
        if any(len(key) > _INDEXED_BYTES for key, _ in rows):
            # Long keys with one start are in the order of their digests, and the limit may have cut such a group.
            if len(rows) == limit and len(rows[-1][0]) > _INDEXED_BYTES:
                rows += select(*_group_of(rows[-1][0]), "whole")
            rows = sorted(dict(rows).items(), reverse=reverse)[:limit]
        return [(key.decode(), value) for key, value in rows]


def _indexed(key: bytes) -> bytes:
    return key if len(key) <= _INDEXED_BYTES else key[:_INDEXED_BYTES] + hashlib.sha256(key).digest()


def _group_of(long_key: bytes) -> tuple[bytes, bytes]:
    """The range of the index that holds the long keys with this one's start."""
    head = long_key[:_INDEXED_BYTES]
    return head + b"\x00", head + b"\xff" * 33


def _rewrite_tables(db: Connection) -> list[str]:
    """Rewrites the tables, and returns those that it left to autovacuum."""
    deadline, left = time.monotonic() + _REWRITE_SECONDS, []
    for name, size in _by_size(db, map(name_of, Table)):
        file = "SELECT pg_relation_filenode(%s)", [name]
        before = db.execute(*file).fetchone()
        if size <= _REWRITE_BYTES and time.monotonic() < deadline:
            try:
                db.execute(f"VACUUM FULL {name}")
            except psycopg.errors.LockNotAvailable:
                deadline = 0
        if db.execute(*file).fetchone() == before:  # A role without the right gets only a warning.
            left.append(name)
    return left


def _by_size(db: Connection, names: Iterable[str]) -> list[tuple[Any, ...]]:
    query = "SELECT name, pg_total_relation_size(name) FROM unnest(%s::text[]) AS name ORDER BY 2"
    return db.execute(query, [list(names)]).fetchall()
