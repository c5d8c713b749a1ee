"""The sink of `serve`. It divides each request among the workers, and answers once all have stored it."""

import asyncio
import logging
import time
from collections import OrderedDict
from functools import partial
from itertools import count

from cleanstretch.grading.engine import Timing
from cleanstretch.ingest.otlp.decode import Encoding, Signal
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError, InputError, OverloadedError
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.receivers.sink import Accepted
from cleanstretch.server.single.links import Link, Processes, ProcessLink, ThreadLink
from cleanstretch.server.single.messages import (
    ERRORS,
    Answered,
    Asked,
    ExpectResends,
    Form,
    Order,
    Part,
    Replaced,
    Report,
    Result,
    UsePolicy,
)
from cleanstretch.server.single.routing import divide
from cleanstretch.server.single.stored_parts import StoredParts

_INLINE_BYTES = 2 << 20
"""A larger request is divided in a thread, so that the event loop stays free."""
_UNREADY_SECONDS = 3.0
"""How long /readyz fails after a refusal. It is longer than senders wait, so a steady overload does not flicker."""
_POLICY_SECONDS = 0.25
_log = logging.getLogger("cleanstretch")


class _Request:
    __slots__ = ("accepted", "answer", "error", "signal", "stored", "waiting")

    def __init__(self, signal: Signal) -> None:
        self.signal = signal
        self.answer: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.waiting = 0
        self.accepted = Accepted()
        self.error: CleanstretchError | None = None
        self.stored: list[tuple[Part, Result]] = []

    def end(self, error: CleanstretchError | None = None) -> None:
        if not self.answer.done():
            self.error = self.error or error
            self.answer.set_result(None)


class _Lane:
    """One worker, as the stream knows it."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.parts: OrderedDict[int, tuple[Part, _Request]] = OrderedDict()
        """The parts that it has not answered, oldest first."""
        self.size = 0
        self.failure: str | None = None
        self.ready = asyncio.Event()

    @property
    def stalled(self) -> bool:
        oldest = next(iter(self.parts.values()), None)
        return oldest is not None and time.monotonic() - oldest[0].queued_at > limits.ANSWER_SECONDS


class Stream:
    """A `Sink`. It belongs to the event loop."""

    def __init__(
        self, context: LedgerContext, timing: Timing, metrics: ProcessMetrics, processes: Processes | None
    ) -> None:
        def link(number: int) -> Link:
            on_report, on_death = partial(self._take, number), partial(self._lose, number)
            if processes is None:
                return ThreadLink(context, timing, on_report)
            return ProcessLink(context, timing, on_report, on_death, processes, number, metrics.workers)

        self._context, self._metrics = context, metrics
        self._policy_text = context.policy_text
        self._lanes = [_Lane(link(number)) for number in range(processes.workers if processes else 1)]
        self._numbers = count()
        self._stopping = False
        self._stored = StoredParts()
        self._running = [asyncio.create_task(lane.link.run()) for lane in self._lanes]
        self.ended = asyncio.create_task(self._until_one_ends())
        metrics.queued_bytes.set_function(lambda: sum(lane.size for lane in self._lanes))

    async def start(self) -> None:
        """Returns when every worker is ready."""
        for lane in self._lanes:
            ready = asyncio.create_task(lane.ready.wait())
            await asyncio.wait([ready, self.ended], return_when=asyncio.FIRST_COMPLETED)
            if ready.cancel():
                await self.ended

    async def stop(self) -> None:
        """Answers what is queued. Open runs stay in the journal, and the next start carries on with them."""
        self._stopping = True
        for lane in self._lanes:
            lane.link.stop()
        for outcome in await asyncio.gather(*self._running, self.ended, return_exceptions=True):
            if outcome:
                raise outcome

    def problem(self) -> str | None:
        """Why it cannot take spans now, if it cannot."""
        if self._stopping:
            return "stopping"
        for number, lane in enumerate(self._lanes, 1):
            if not lane.ready.is_set():
                return f"Worker {number} has died, and is being replaced."
            if lane.failure or lane.stalled:
                return lane.failure or f"Worker {number} is not taking spans."
        if time.monotonic() - self._metrics.overloaded_at < _UNREADY_SECONDS:
            return "Senders are being refused: spans come faster than they can be stored."
        return None

    async def follow_policy(self, _context: LedgerContext) -> float:
        """A `Job`."""
        self._pass_on_policy()
        return _POLICY_SECONDS

    async def accept(self, body: bytes, signal: Signal, encoding: Encoding) -> Accepted:
        shares = await self._shares(body, signal, encoding)
        if self._stopping:
            raise OverloadedError("The server is stopping.")
        self._pass_on_policy()
        request = _Request(signal)
        self._hand_out(request, shares, encoding)
        if request.waiting:
            # Past this, an exporter would give up on its batch, where a refusal makes it try again.
            timer = asyncio.get_running_loop().call_later(limits.ANSWER_SECONDS, _time_out, request)
            try:
                await request.answer
            finally:
                timer.cancel()
        error, request.error = request.error, None
        if error is None:
            for part, _ in request.stored:
                self._stored.forget(part)
            return request.accepted
        if not isinstance(error, InputError):
            self._tell_all(ExpectResends())
            for part, result in request.stored:
                self._stored.add(part, result)
        try:
            raise error
        finally:
            del error  # Its traceback holds this frame, and so the body.

    async def _shares(self, body: bytes, signal: Signal, encoding: Encoding) -> dict[int, bytes]:
        if len(self._lanes) == 1:
            return {0: body}
        work = partial(divide, body, signal, encoding, len(self._lanes))
        if shares := work() if len(body) <= _INLINE_BYTES else await asyncio.to_thread(work):
            return shares
        lanes = dict(enumerate(self._lanes))
        return {min(lanes, key=lambda one: (not lanes[one].ready.is_set(), lanes[one].size)): body}

    def _hand_out(self, request: _Request, shares: dict[int, bytes], form: Form) -> None:
        room = limits.QUEUED_BYTES // len(self._lanes)
        for number, body in shares.items():
            lane = self._lanes[number]
            part = Part(next(self._numbers), number, body, request.signal, form, time.monotonic())
            stored = self._stored.find(part)
            if stored and stored.result:
                self._note_stored(request, part, stored.result)
            elif lane.stalled or (lane.size and lane.size + len(body) > room):
                request.error = OverloadedError("Too many spans are waiting for the journal.")
            else:
                part.only_others = stored is not None
                request.waiting += 1
                lane.size += len(body)
                lane.parts[part.number] = part, request
                lane.link.send(part)

    def _take(self, number: int, report: Report) -> None:
        lane = self._lanes[number]
        if not lane.ready.is_set():
            lane.ready.set()
            self._tell_all(Replaced(number), but=lane)
        self._note_failure(lane, report.failure)
        self._metrics.storage_errors.inc(report.storage_errors)
        for (cause, detail), times in report.notices.items():
            self._metrics.notices.add(cause, detail, times)
        for result in report.results:
            self._settle(lane, result)
        if report.questions:
            self._tell_all(Asked(number, report.questions), but=lane)
        for peer, waits in report.answers.items():
            self._lanes[peer].link.send(Answered(number, waits))

    def _settle(self, lane: _Lane, result: Result) -> None:
        part, request = lane.parts.pop(result.number)
        lane.size -= len(part.body)
        request.waiting -= 1
        if result.rejected:
            self._metrics.rejected_records.inc(result.rejected)
        if request.answer.done():
            if not result.error:
                self._stored.add(part, result)
            return
        if result.error:
            request.error = request.error or ERRORS[result.error](result.message)
        else:
            self._note_stored(request, part, result)
        if not request.waiting:
            request.end()

    def _note_stored(self, request: _Request, part: Part, result: Result) -> None:
        request.stored.append((part, result))
        if result.rejected:
            rejected, message = request.accepted
            request.accepted = Accepted(rejected + result.rejected, message or result.message)
        if result.others:
            self._hand_out(request, result.others, "events")

    def _lose(self, number: int) -> None:
        """Fails a dead worker's requests.

        They may be stored or not, and may be what killed it, so the senders decide.
        """
        lane = self._lanes[number]
        lane.ready.clear()
        for part_number in list(lane.parts):
            self._settle(lane, Result(part_number, OverloadedError.__name__, "A worker is being replaced."))
        self._tell_all(ExpectResends(), but=lane)

    def _note_failure(self, lane: _Lane, failure: str | None) -> None:
        if bool(failure) != bool(lane.failure) and not any(
            one.failure for one in self._lanes if one is not lane
        ):
            if failure:
                _log.error("%s Spans are refused, retryably, until it can.", failure)
            else:
                _log.info("The ledger can be written again.")
        lane.failure = failure

    def _pass_on_policy(self) -> None:
        """A worker in a thread shares the context, and needs no telling."""
        if (text := self._context.policy_text) != self._policy_text and len(self._lanes) > 1:
            self._policy_text = text
            self._tell_all(UsePolicy(text or "version: 1"))

    def _tell_all(self, order: Order, but: _Lane | None = None) -> None:
        for lane in self._lanes:
            # These would pile up before a worker that reads nothing.
            if lane is not but and not (isinstance(order, Asked | ExpectResends) and lane.stalled):
                lane.link.send(order)

    async def _until_one_ends(self) -> None:
        done, _ = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()


def _time_out(request: _Request) -> None:
    request.end(OverloadedError("The journal did not take the spans in time."))
