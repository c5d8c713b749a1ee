"""One worker of `serve`: it reads, journals and grades its share of the traces, in a thread or a process."""

import logging
import queue
import time
from collections import deque
from collections.abc import Callable

from cleanstretch.grading.engine import Timing, TurnOrder
from cleanstretch.ingest.intake import ByTrace
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.tables.notices import PendingNotices
from cleanstretch.ledger.tables.settings import try_writing
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, OverloadedError, StorageError
from cleanstretch.server.single.messages import (
    BY_TRACE,
    Answered,
    Asked,
    ExpectResends,
    Order,
    Part,
    Replaced,
    Report,
    Result,
    Stop,
    UsePolicy,
)
from cleanstretch.server.single.notices import note_unused
from cleanstretch.server.single.routing import owner_of

Inbox = queue.SimpleQueue[list[Order]]

_GROUP_SECONDS = 0.03
"""Requests share a commit, but reading more of them for longer than this would delay the first's findings."""
_LINGER_SECONDS = 0.008
_LINGER_BYTES = 64 << 10
"""While several senders are at work, a group that is smaller than this waits so long for each further request."""
_STORAGE_RETRY_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60
_log = logging.getLogger("cleanstretch")


class Worker:
    """Takes requests in groups, and grades each before the next, so a backlog shows as a refusal and not as delay."""

    def __init__(
        self,
        context: LedgerContext,
        timing: Timing,
        inbox: Inbox,
        send: Callable[[Report], object],
        number: int = 0,
        workers: int = 1,
    ) -> None:
        self._context, self._inbox, self._send = context, inbox, send
        self._number, self._workers = number, workers
        self._order = TurnOrder(set(range(workers)) - {number})
        # All workers share one shard, so a restart with another number of them finds every open trace.
        self._processor = Processor(
            context.ledger,
            timing,
            time.monotonic(),
            chores=number == 0,
            share=1 if workers == 1 else 0.5,
            owns=lambda trace_id: owner_of(trace_id, workers) == number,
            order=self._order if workers > 1 else None,
        )
        self._processor.expect_resends(time.monotonic())
        self._policy = context.ledger.policy
        self._orders: deque[Order] = deque()
        self._notices = PendingNotices()
        self._report = Report()
        self._reported_failure: str | None = None
        self._failure: str | None = None
        self._retry_at = 0.0
        self._crowded = False
        self._expects_resends = False
        self._stopping = False

    def run(self) -> None:
        """Until it is told to stop. Its first report says that it is ready."""
        self._send(Report())
        while not self._stopping:
            group = self._gather()
            if self._context.ledger.policy is not self._policy:
                self._policy = self._context.ledger.policy
                self._processor.use_policy(self._policy, time.monotonic())
            if group:
                self._journal(group)
                self._crowded = len(group) > 1 or not self._inbox.empty()
                self._tell()
            for _ in range(self._inbox.qsize()):
                self._take(self._inbox.get())
            if self._expects_resends:
                self._expects_resends = False
                self._processor.expect_resends(time.monotonic())
            if time.monotonic() >= self._retry_at:
                self._advance()
            self._tell()

    def _gather(self) -> list[tuple[ByTrace, Result]]:
        group: list[tuple[ByTrace, Result]] = []
        wait = max(self._processor.next_due, self._retry_at) - time.monotonic()
        until, size = None, 0
        while not self._stopping and (until is None or time.monotonic() < until):
            if not self._orders:
                try:
                    self._take(self._inbox.get(timeout=min(max(wait, 0), _LONGEST_WAIT_SECONDS)))
                except queue.Empty:
                    break
            order = self._orders.popleft()
            until = until or time.monotonic() + _GROUP_SECONDS
            if isinstance(order, Part):
                size += len(order.body)
                try:
                    group.append(self._read(order))
                except (InputError, OverloadedError) as error:
                    self._expects_resends |= isinstance(error, OverloadedError)
                    self._report.results.append(Result(order.number, type(error).__name__, str(error)))
            else:
                self._obey(order)
            wait = _LINGER_SECONDS if group and self._crowded and size < _LINGER_BYTES else 0
        return group

    def _take(self, orders: list[Order]) -> None:
        """Word of a refusal must not wait behind the backlog, or runs would close without the refused spans."""
        self._orders += orders
        self._expects_resends |= any(isinstance(order, ExpectResends) for order in orders)

    def _obey(self, order: Order) -> None:
        match order:
            case UsePolicy():
                self._context.use_policy(order.text, "the server's policy")
            case Asked():
                for wait in order.waits:
                    self._order.asked(order.peer, wait)
            case Answered():
                for wait in order.waits:
                    if self._order.answered(order.peer, wait, time.monotonic()):
                        self._processor.wake(wait.trace_id)
            case Replaced():
                self._order.ask_again(order.peer)
            case Stop():
                self._stopping = True

    def _read(self, part: Part) -> tuple[ByTrace, Result]:
        if time.monotonic() - part.queued_at > limits.QUEUED_SECONDS:
            raise OverloadedError("Spans are coming faster than they can be graded.")
        if part.form == "events":
            self._processor.require_room(own := BY_TRACE.decode(part.body), self._workers)
            return own, Result(part.number)
        batch = decode(part.body, part.signal, part.form)
        try:
            read = self._context.intake.read(batch)
            own, others = self._divide(read)
        except Exception as error:
            # Its message could quote a value that was not yet redacted.
            _log.error("Reading a request failed with %s. Please report this.", type(error).__name__)
            raise InputError("These spans could not be read.") from None
        if part.only_others:
            own = {}
        elif own:
            self._processor.require_room(own, self._workers)
        note_unused(self._notices, batch, read, self._context.intake)
        return own, Result(part.number, "", batch.rejection, batch.rejected, others)

    def _divide(self, read: ByTrace) -> tuple[ByTrace, dict[int, bytes]]:
        """Only reading tells the trace of some records, such as an evaluation that names a response."""
        if self._workers == 1:
            return read, {}
        shares: dict[int, ByTrace] = {}
        for trace_id, events in read.items():
            shares.setdefault(owner_of(trace_id, self._workers), {})[trace_id] = events
        own = shares.pop(self._number, {})
        return own, {owner: BY_TRACE.encode(share) for owner, share in shares.items()}

    def _journal(self, group: list[tuple[ByTrace, Result]]) -> None:
        results = [result for _, result in group]
        try:
            self._processor.ingest([by_trace for by_trace, _ in group], time.monotonic())
        except StorageError as error:
            self._failed(error)
            refusal = StorageError.__name__, "The journal cannot be written now."
            results = [Result(result.number, *refusal) for result in results]
        self._report.results += results

    def _advance(self) -> None:
        try:
            self._processor.advance(time.monotonic(), behind=self._failure is not None)
            if self._failure:
                try_writing(self._context.store)
                self._failure = None
        except StorageError as error:
            self._failed(error)
        else:
            self._report.answers = self._order.take_answers()

    def _failed(self, error: StorageError) -> None:
        self._report.storage_errors += 1
        self._failure = str(error)
        self._retry_at = time.monotonic() + _STORAGE_RETRY_SECONDS

    def _tell(self) -> None:
        report = self._report
        report.failure, report.notices = self._failure, self._notices.take()
        report.questions = self._order.take_questions()
        if report != Report(failure=self._reported_failure):
            self._report, self._reported_failure = Report(), self._failure
            self._send(report)
