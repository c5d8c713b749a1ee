"""Reads rows from SQLite or PostgreSQL, over a connection that cannot write."""

import asyncio
import math
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from cleanstretch.model import limits
from cleanstretch.model.policy.connections import scheme_of
from cleanstretch.model.policy.probe_syntax import sql_parameters, with_numbered_parameters
from cleanstretch.model.policy.probes import POSTGRES, SQLITE
from cleanstretch.server.probes.records import ProbeError, too_large
from cleanstretch_detectors.values import as_text

Row = dict[str, Any]

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_INSTRUCTIONS_PER_LOOK_AT_CLOCK = 10_000


@cache
def _threads_for(path: Path) -> ThreadPoolExecutor:
    """A thread pool for each file, so that slow queries cannot take the threads of another target, or of the API."""
    return ThreadPoolExecutor(4, "probe")


async def query_rows(url: str, statement: str, values: dict[str, Any], seconds: float) -> list[Row]:
    if scheme_of(url) in POSTGRES:
        return await _from_postgres(url, statement, values, seconds)
    if scheme_of(url) not in SQLITE:
        raise ProbeError("`sql` needs a postgresql:// or sqlite:/// target.")
    path = Path(url[len("sqlite:///") :])
    return await asyncio.wrap_future(
        _threads_for(path).submit(_from_sqlite, path, statement, values, time.monotonic() + seconds)
    )


class _Rows:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._bytes = 0

    def add(self, row: Row) -> None:
        plain = {column: _plain(value) for column, value in row.items()}
        self._bytes += len(msgspec.json.encode(plain))
        if self._bytes > limits.PROBE_BYTES or len(self.rows) == limits.PROBE_RECORDS:
            raise too_large()
        self.rows.append(plain)


def _plain(value: Any) -> Any:
    """As JSON, which is how a tool would have reported it."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    return msgspec.to_builtins(value, enc_hook=str)


def _from_sqlite(path: Path, statement: str, values: dict[str, Any], deadline: float) -> list[Row]:
    found = _Rows()
    try:
        with closing(
            sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=ro", timeout=deadline - time.monotonic(), uri=True
            )
        ) as connection:
            connection.row_factory = sqlite3.Row
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.PROBE_BYTES)
            connection.set_authorizer(_only_reads)
            connection.set_progress_handler(
                lambda: time.monotonic() > deadline, _INSTRUCTIONS_PER_LOOK_AT_CLOCK
            )
            for row in connection.execute(statement, values):
                found.add(dict(row))
    except (sqlite3.Error, OverflowError) as error:
        if time.monotonic() > deadline:
            raise TimeoutError from None
        raise ProbeError(f"SQLite said: {error}.") from None
    return found.rows


def _only_reads(action: int, table: str | None, *_: str | None) -> int:
    # Opening a table-valued function such as json_each asks for this. The read-only file still refuses it.
    declares = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or declares else sqlite3.SQLITE_DENY


async def _from_postgres(url: str, statement: str, values: dict[str, Any], seconds: float) -> list[Row]:
    try:
        import psycopg
        from psycopg.rows import dict_row
    except ImportError:
        raise ProbeError("PostgreSQL needs its driver: pip install 'cleanstretch[postgres]'.") from None

    try:
        connection = await psycopg.AsyncConnection.connect(url, fallback_application_name="cleanstretch")
    except psycopg.Error as error:
        # Its message can quote the URL.
        raise ProbeError(f"Connecting to PostgreSQL failed with {type(error).__name__}.") from None
    found = _Rows()
    try:
        await connection.set_read_only(True)
        await connection.execute(
            "SELECT set_config('statement_timeout', %s, true)", [str(math.ceil(seconds * 1000))]
        )
        # As text, so that the server reads each as its column's type, and the id 7 finds "7".
        parameters = [as_text(values[name]) for name in sql_parameters(statement)]
        cursor = psycopg.AsyncRawCursor(connection, row_factory=dict_row)
        # Streaming holds one row at a time, and its protocol allows only one statement.
        stream: Any = cursor.stream(with_numbered_parameters(statement).encode(), parameters)
        async with aclosing(stream) as rows:
            async for row in rows:
                found.add(row)
    except psycopg.errors.QueryCanceled:
        raise TimeoutError from None
    except psycopg.Error as error:
        # The message of a data error quotes the data, which no field's name would mark for redaction.
        said = None if isinstance(error, psycopg.DataError) else error.diag.message_primary
        raise ProbeError(f"PostgreSQL said: {said or type(error).__name__}.") from None
    finally:
        await connection.close()
    return found.rows
