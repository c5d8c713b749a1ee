"""A few connections to whichever server is the primary, opened again when it changes."""

import os
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from cleanstretch.ledger.storage.store import UnusableStoreError
from cleanstretch.model.errors import InputError, StorageError

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

_CONNECTIONS = 8
_ANSWER_SECONDS = 20.0
_RETRY_PAUSES = (0, 0.05, 0.2)
_WATCH_SECONDS = 1.0
_SESSION = """
SET default_transaction_isolation = 'read committed'; SET lock_timeout = '10s'; SET jit = off;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET plan_cache_mode = force_generic_plan
"""
"""Session settings that make every query use a primary key, even if its table was empty when it was planned."""
_REFUSALS = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied|"
    r"not permitted to log in|certificate|invalid \w+ value|SSL was required"
)
"""Messages that mean the server refused us. libpq gives no error code for a failure to connect."""


class Connections:
    def __init__(self, url: str, *, read_only: bool = False) -> None:
        defaults = {"connect_timeout": "3", "application_name": "cleanstretch", "client_encoding": "UTF8"}
        defaults["target_session_attrs"] = "any" if read_only else "read-write"
        self._parameters: dict[str, Any] = defaults | _parameters_in(url)
        self.address = _address(self._parameters)
        self._session = _SESSION + ("; SET default_transaction_read_only = on" if read_only else "")
        self._room = threading.Semaphore(_CONNECTIONS)
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._deadlines: dict[socket.socket, float] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._hang_up_when_overdue, name="postgres watch", daemon=True).start()

    def run(self, work: Callable[[Connection], T], seconds: float = _ANSWER_SECONDS) -> T:
        """If the connection is lost, `work` runs again on a new one, so it must be safe to repeat."""
        pauses = iter(_RETRY_PAUSES)
        with self._room:
            while True:
                connection, deadline = None, time.monotonic() + seconds
                try:
                    connection = self._take()
                    result = self._before(deadline, work, connection)
                except psycopg.Error as error:
                    lost = connection is None or connection.broken
                    demoted = isinstance(error, psycopg.errors.ReadOnlySqlTransaction)
                    if connection:
                        connection.close()
                    if lost or demoted:
                        self._close_idle()  # They lead to the same server.
                    overdue = time.monotonic() > deadline
                    if not (lost or demoted) or overdue or (pause := next(pauses, None)) is None:
                        cause = f"no answer in {seconds:g} s" if lost and overdue else _cause(error)
                        raise StorageError(f"{self.address} cannot be used: {cause}.") from error
                    time.sleep(pause)
                except BaseException:
                    if connection:
                        connection.close()
                    raise
                else:
                    self._give_back(connection)
                    return result

    def run_first(self, work: Callable[[Connection], T]) -> T:
        """Like `run`, but a refusal is not an outage: nothing has shown yet that the URL is right."""
        try:
            return self.run(work)
        except StorageError as error:
            if _REFUSALS.search(str(error)):
                raise UnusableStoreError(str(error).replace("cannot be used", "refused", 1)) from None
            raise

    def close(self) -> None:
        self._closed.set()
        self._close_idle()

    def _take(self) -> Connection:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        connection = psycopg.connect(autocommit=True, **self._parameters)
        try:
            self._before(time.monotonic() + _ANSWER_SECONDS, lambda db: db.execute(self._session), connection)
        except psycopg.Error:
            connection.close()
            raise
        return connection

    def _give_back(self, connection: Connection) -> None:
        with self._lock:
            self._idle.append(connection)
        if self._closed.is_set():
            self._close_idle()

    def _close_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _before(self, deadline: float, work: Callable[[Connection], T], connection: Connection) -> T:
        # A copy of the descriptor, since libpq may close its own, and the number then goes to another file.
        with socket.socket(fileno=os.dup(connection.fileno())) as line:
            with self._lock:
                self._deadlines[line] = deadline
            try:
                return work(connection)
            finally:
                with self._lock:
                    del self._deadlines[line]

    def _hang_up_when_overdue(self) -> None:
        """libpq has no time limit for an answer, and would wait for a frozen server for ever."""
        while not self._closed.wait(_WATCH_SECONDS):
            with self._lock:
                for line, deadline in self._deadlines.items():
                    if time.monotonic() > deadline:
                        with suppress(OSError):
                            line.shutdown(socket.SHUT_RDWR)


def _parameters_in(url: str) -> dict[str, Any]:
    """The errors do not quote the URL, and no part of a password can pass for a part that is shown."""
    try:
        found = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        found = {"port": "?"}
    shown = "".join(str(found.get(part, "")) for part in ("host", "dbname"))
    if "@" in shown or not re.fullmatch(r"[0-9,]*", str(found.get("port", ""))):
        raise InputError(
            "The ledger's URL must be like postgresql://user:password@host:5432/database, with only options "
            "that libpq knows. In the password, write @ as %40, / as %2F and % as %25."
        )
    return found


def _address(parameters: dict[str, Any]) -> str:
    hosts, ports = (str(parameters.get(part, "")).split(",") for part in ("host", "port"))
    ports += ports[-1:] * len(hosts)
    servers = ",".join(f"{host}:{port}" if port else host for host, port in zip(hosts, ports, strict=False))
    database = f"/{parameters['dbname']}" if parameters.get("dbname") else ""
    return f"PostgreSQL at {servers or 'the default host'}{database}"


def _cause(error: psycopg.Error) -> str:
    """Without the server's details and context, which can quote a row."""
    return " ".join((error.diag.message_primary or str(error)).split()).rstrip(".?")
