"""How the stream reaches a worker: in a thread of its own process, or in a process that is replaced if it dies."""

import asyncio
import gc
import logging
import os
import socket
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from cleanstretch.grading.engine import Timing
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.storage.places import Place
from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.single.messages import ORDERS, REPORT, START, Order, Report, Start, Stop
from cleanstretch.server.single.worker import Inbox, Worker

_PROGRAM = "cleanstretch.server.single.worker_process"
_LENGTH_BYTES = 4
"""Each message is led by its length, as `multiprocessing.connection` frames it."""
_BUFFER_BYTES = 4 << 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0
_SETTLED_SECONDS = 1.0
"""A worker that dies sooner after it was ready is replaced after a longer pause each time."""
_log = logging.getLogger("cleanstretch")


class Processes(NamedTuple):
    workers: int
    place: Place


class Link(ABC):
    """Belongs to the event loop, in which it calls `on_report`. A worker's first report says that it is ready."""

    def __init__(self, context: LedgerContext, timing: Timing, on_report: Callable[[Report], None]) -> None:
        self._context, self._timing, self._on_report = context, timing, on_report
        self._loop = asyncio.get_running_loop()
        self._outbox: list[Order] = []

    def send(self, order: Order) -> None:
        """Queues an order. Those from one turn of the event loop are sent together."""
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(order)

    def stop(self) -> None:
        """The worker first stores what it was sent."""
        self.send(Stop())

    @abstractmethod
    async def run(self) -> None:
        """Until the worker has stopped."""

    @abstractmethod
    def _flush(self) -> None: ...


class ThreadLink(Link):
    def __init__(self, context: LedgerContext, timing: Timing, on_report: Callable[[Report], None]) -> None:
        super().__init__(context, timing, on_report)
        self._inbox = Inbox()

    async def run(self) -> None:
        ended: Future[None] = Future()

        def send(report: Report) -> None:
            self._loop.call_soon_threadsafe(self._on_report, report)

        def work() -> None:
            try:
                Worker(self._context, self._timing, self._inbox, send).run()
            except BaseException as error:
                ended.set_exception(error)
            else:
                ended.set_result(None)

        threading.Thread(target=work, name="worker", daemon=True).start()
        await asyncio.wrap_future(ended)

    def _flush(self) -> None:
        orders, self._outbox = self._outbox, []
        self._inbox.put(orders)


class ProcessLink(Link):
    def __init__(
        self,
        context: LedgerContext,
        timing: Timing,
        on_report: Callable[[Report], None],
        on_death: Callable[[], None],
        processes: Processes,
        number: int,
        pids: set[int],
    ) -> None:
        """Nothing that was sent before `on_death` will be answered. `pids` is kept up to date."""
        super().__init__(context, timing, on_report)
        self._on_death, self._processes, self._number, self._pids = on_death, processes, number, pids
        self._writer: asyncio.StreamWriter | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._stopping = False

    def stop(self) -> None:
        super().stop()
        self._stopping = True
        self._loop.call_later(
            limits.ANSWER_SECONDS, self._kill
        )  # What it has not stored, it has not answered.

    async def run(self) -> None:
        pause, has_served = _FIRST_PAUSE, False
        while not self._stopping:
            try:
                served, ending = await self._run_process()
            except OSError as error:
                served, ending = None, f"could not be started ({error.strerror})"
            self._outbox = []
            self._on_death()
            has_served |= served is not None
            if self._stopping:
                break
            if not has_served:
                raise CleanstretchError(f"A worker {ending} before it was ready. `--workers 1` needs none.")
            _log.error("Worker %d %s. Another takes over its open runs.", self._number + 1, ending)
            pause = _FIRST_PAUSE if (served or 0) > _SETTLED_SECONDS else min(2 * pause, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _run_process(self) -> tuple[float | None, str]:
        """For how long it was ready, if it ever was, and how it ended."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            process = self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", _PROGRAM, str(os.getpid()), str(theirs.fileno())),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # It must find the same plug-ins.
            )
            theirs.close()
            self._pids.add(process.pid)
            try:
                served = await self._converse(ours)
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), _SETTLED_SECONDS)
            finally:
                self._pids.discard(process.pid)
                self._kill()
        code = await process.wait()
        return served, f"was killed by signal {-code}" if code < 0 else f"exited with {code}"

    async def _converse(self, connection: socket.socket) -> float | None:
        reader, self._writer = await asyncio.open_unix_connection(sock=connection, limit=_BUFFER_BYTES)
        context, (workers, place), ready_at = self._context, self._processes, None
        key, text = context.redaction_key, context.policy_text
        self._write(
            START.encode(Start(place, key, text, self._timing, self._number, workers, gc.get_threshold()))
        )
        self._flush()
        try:
            while True:
                length = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
                self._on_report(REPORT.decode(await reader.readexactly(length)))
                ready_at = ready_at or self._loop.time()
        except (asyncio.IncompleteReadError, ConnectionError):
            return ready_at and self._loop.time() - ready_at
        finally:
            self._writer.transport.abort()
            self._writer = None

    def _flush(self) -> None:
        if self._writer and self._outbox:
            orders, self._outbox = self._outbox, []
            self._write(ORDERS.encode(orders))

    def _write(self, message: bytes) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(len(message).to_bytes(_LENGTH_BYTES) + message)

    def _kill(self) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()
