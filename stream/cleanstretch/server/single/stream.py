"""The thread that journals and grades for `serve`, so that the event loop is free to answer."""

import asyncio
import logging
import queue
import threading
import time
from concurrent.futures import Future
from typing import NamedTuple

from cleanstretch.grading.engine import Timing
from cleanstretch.ingest.intake import ByTrace
from cleanstretch.ingest.otlp.decode import Encoding, Signal, decode
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.tables.settings import try_writing
from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError, InputError, OverloadedError, StorageError
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.receivers.sink import Accepted
from cleanstretch.server.single.notices import note_unused

_GROUP_SECONDS = 0.03
"""Requests share a commit, but reading more of them for longer than this would delay the first's findings."""
_STORAGE_RETRY_SECONDS = 0.5
_log = logging.getLogger("cleanstretch")


class _Request(NamedTuple):
    body: bytes
    signal: Signal
    encoding: Encoding
    queued_at: float
    answer: Future[Accepted]


class Stream:
    """A `Sink`. A request is graded before the next is taken, so a backlog shows as a refusal, not as delay."""

    def __init__(self, context: LedgerContext, timing: Timing, metrics: ProcessMetrics) -> None:
        self._context = context
        self._metrics = metrics
        self._processor = Processor(context.ledger, timing, time.monotonic())
        self._processor.expect_resends(time.monotonic())
        self._refused = False
        self._policy = context.ledger.policy
        self._queue: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._queued_bytes = 0
        self._stopping = False
        self._failure: StorageError | None = None
        self._retry_at = 0.0
        self.ended: Future[None] = Future()
        metrics.queued_bytes.set_function(lambda: self._queued_bytes)
        threading.Thread(target=self._run, name="stream", daemon=True).start()

    def problem(self) -> str | None:
        """Why it cannot take spans now, if it cannot."""
        return "stopping" if self._stopping else str(self._failure) if self._failure else None

    async def accept(self, body: bytes, signal: Signal, encoding: Encoding) -> Accepted:
        try:
            return await self._accept(body, signal, encoding)
        except (OverloadedError, StorageError):
            self._refused = True
            raise

    async def _accept(self, body: bytes, signal: Signal, encoding: Encoding) -> Accepted:
        if self._stopping:
            raise OverloadedError("The server is stopping.")
        if self._queued_bytes and self._queued_bytes + len(body) > limits.QUEUED_BYTES:
            raise OverloadedError("Too many spans are waiting for the journal.")
        answer: Future[Accepted] = Future()
        self._queued_bytes += len(body)
        self._queue.put(_Request(body, signal, encoding, time.monotonic(), answer))
        try:
            # Past this, an exporter would give up on its batch, where a refusal makes it try again.
            return await asyncio.wait_for(asyncio.wrap_future(answer), limits.ANSWER_SECONDS)
        except TimeoutError:
            raise OverloadedError("The journal did not take the spans in time.") from None
        finally:
            self._queued_bytes -= len(body)

    async def stop(self) -> None:
        """Answers what is queued. Open runs stay in the journal, and the next start carries on with them."""
        self._stopping = True
        self._queue.put(None)
        await asyncio.wrap_future(self.ended)

    def _run(self) -> None:
        try:
            while self._turn():
                pass
        except BaseException as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)

    def _turn(self) -> bool:
        group, go_on = self._gather()
        if self._context.ledger.policy is not self._policy:
            self._policy = self._context.ledger.policy
            self._processor.use_policy(self._policy, time.monotonic())
        if group:
            self._journal(group)
        if self._refused:
            self._refused = False
            self._processor.expect_resends(time.monotonic())
        if time.monotonic() >= self._retry_at:
            try:
                self._processor.advance(time.monotonic(), behind=self._failure is not None)
                if self._failure:
                    try_writing(self._context.store)
                    self._failure = None
                    _log.info("The ledger can be written again.")
            except StorageError as error:
                self._failed(error)
        return go_on

    def _gather(self) -> tuple[list[tuple[ByTrace, Accepted, Future[Accepted]]], bool]:
        group: list[tuple[ByTrace, Accepted, Future[Accepted]]] = []
        wait = max(self._processor.next_due, self._retry_at) - time.monotonic()
        until = None
        while until is None or time.monotonic() < until:
            try:
                request = self._queue.get(timeout=max(wait, 0))
            except queue.Empty:
                break
            if request is None:
                return group, False
            wait, until = 0, until or time.monotonic() + _GROUP_SECONDS
            if request.answer.set_running_or_notify_cancel():
                try:
                    group.append((*self._read(request), request.answer))
                except CleanstretchError as error:
                    request.answer.set_exception(error)
        return group, True

    def _read(self, request: _Request) -> tuple[ByTrace, Accepted]:
        if time.monotonic() - request.queued_at > limits.QUEUED_SECONDS:
            raise OverloadedError("Spans are coming faster than they can be graded.")
        batch = decode(request.body, request.signal, request.encoding)
        try:
            by_trace = self._context.intake.read(batch)
        except Exception as error:
            # Its message could quote a value that was not yet redacted.
            _log.error("Reading a request failed with %s. Please report this.", type(error).__name__)
            raise InputError("These spans could not be read.") from None
        self._processor.require_room(by_trace)
        self._metrics.rejected_records.inc(batch.rejected)
        note_unused(self._metrics.notices, batch, by_trace, self._context.intake)
        return by_trace, Accepted(batch.rejected, batch.rejection)

    def _journal(self, group: list[tuple[ByTrace, Accepted, Future[Accepted]]]) -> None:
        try:
            self._processor.ingest([by_trace for by_trace, _, _ in group], time.monotonic())
        except StorageError as error:
            self._failed(error)
            for _, _, answer in group:
                answer.set_exception(StorageError("The journal cannot be written now."))
        else:
            for _, accepted, answer in group:
                answer.set_result(accepted)

    def _failed(self, error: StorageError) -> None:
        self._metrics.storage_errors.inc()
        if self._failure is None:
            _log.error("%s Spans are refused, retryably, until it can.", error)
        self._failure = error
        self._retry_at = time.monotonic() + _STORAGE_RETRY_SECONDS
