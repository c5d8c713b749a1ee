"""One partition of both topics, from its messages to its receipts. It knows nothing of Kafka's clients."""

import logging
import re
from collections.abc import Iterator, Sequence

from cleanstretch.grading.engine import Timing
from cleanstretch.ingest.intake import ByTrace, Intake
from cleanstretch.ingest.otlp.decode import Signal, decode
from cleanstretch.ingest.otlp.records import Batch, Span
from cleanstretch.ingest.otlp.rules import stand_in
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.tables import journal
from cleanstretch.ledger.tables.kafka_gaps import KafkaGap, latest_gaps, record_gap
from cleanstretch.ledger.tables.leases import GapTimes, LastRead, LeasedStore
from cleanstretch.ledger.tables.set_aside import SetAside, set_aside
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import InputError, OverloadedError, StorageError
from cleanstretch.server.cluster.gaps import (
    Extent,
    Message,
    cause_of_gap,
    lost_span,
    mark_of,
    may_have_lost_spans,
    written_at,
)
from cleanstretch.server.cluster.messages import events_in
from cleanstretch.server.metrics.process import ProcessMetrics

_COMMIT_BYTES = 8 << 20
"""The most bytes of messages in one commit. Redis serves nobody else during a commit."""
_MARKS_PER_COMMIT = 500
_TRACE_ID = re.compile(rb"[0-9a-f]{32}")
_log = logging.getLogger("cleanstretch")


class Shard:
    """Journals and grades one partition.

    It blocks. After a StorageError make a new one, which settles a doubtful commit.
    """

    def __init__(
        self,
        context: LedgerContext,
        partition: int,
        owner: str,
        timing: Timing,
        metrics: ProcessMetrics,
        now: float,
        share: float = 1,
    ) -> None:
        self._context = context
        self._partition = partition
        self._metrics = metrics
        self._intake = context.intake
        self.store = LeasedStore(context.store, partition, owner)
        ledger = Ledger(self.store, self._intake.policy, context.ledger.clock)
        self._processor = Processor(ledger, timing, now, str(partition), chores=partition == 0, share=share)
        self._begun = {topic for topic, offset in self.store.claim.offsets.items() if offset}
        """The topics that this partition had read from when it was claimed."""

    @property
    def next_due(self) -> float:
        return self._processor.next_due

    @property
    def full(self) -> bool:
        try:
            self._processor.require_room({})
        except OverloadedError:
            return True
        return False

    def offset(self, topic: str) -> int:
        """The first offset that is not in the journal."""
        return self.store.claim.offsets.get(topic, 0)

    def last_read(self, topic: str) -> LastRead | None:
        return self.store.claim.last_read.get(topic)

    def resume(self, topic: str, extent: Extent, now: float) -> None:
        """If Kafka no longer has what follows `offset`, records the gap and moves to what it does have."""
        offset, last = self.offset(topic), self.last_read(topic)
        if (cause := cause_of_gap(offset, last, extent)) is None:
            return
        seen_at = self._context.ledger.clock()
        until = min(extent.next_written_at or seen_at, seen_at)
        gap = KafkaGap(topic, self._partition, cause, offset, extent.beginning, until)
        times = GapTimes(until, last.written_at if last and cause == "replaced" else 0)
        self._skip_to(topic, extent.beginning, times, now, gap)
        _log.error("Kafka lost messages, and the runs that they may be part of cannot pass. %s.", gap)

    def heed_replaced_topics(self, now: float) -> None:
        """A partition that had read nothing cannot see that its topic is a new one, so it goes by the others."""
        for gap in reversed(latest_gaps(self.store)):
            known = self.store.claim.gaps.get(gap.topic)
            if (
                gap.cause == "replaced"
                and gap.topic not in self._begun
                and not (known and known.until >= gap.until_ns)
            ):
                self._skip_to(gap.topic, self.offset(gap.topic), GapTimes(gap.until_ns), now)

    def take(self, topic: str, signal: Signal, messages: Sequence[Message], now: float) -> None:
        """Journals the messages that follow `offset`, each in the same commit as the offset after it."""
        for group in _groups(messages):
            self._journal_or_set_aside(topic, signal, group, now)

    def expect_stragglers(self, now: float) -> None:
        """A span that is missing may only be waiting in Kafka, so findings that rest on an absence wait longer."""
        self._processor.expect_resends(now)

    def advance(self, now: float, *, behind: bool) -> None:
        self._current_intake(now)
        if self.next_due <= now:
            self._processor.advance(now, behind=behind)

    def _skip_to(
        self, topic: str, offset: int, times: GapTimes, now: float, gap: KafkaGap | None = None
    ) -> None:
        """The open traces are marked first, so that whoever takes over half-way finds the gap again."""
        still_open = list(journal.open_traces(self.store, str(self._partition)))
        for first in range(0, len(still_open), _MARKS_PER_COMMIT):
            some = still_open[first : first + _MARKS_PER_COMMIT]
            self._processor.ingest([{trace_id: [lost_span(trace_id)] for trace_id in some}], now)
        earlier = self.store.claim.gaps.get(topic, times)

        def also(transaction: LedgerTransaction) -> None:
            both = GapTimes(max(times.until, earlier.until), times.read_through)
            self.store.skip_to(transaction.rows, topic, offset, both)
            if gap:
                record_gap(transaction, gap)

        self._processor.ingest([], now, also)

    def _current_intake(self, now: float) -> Intake:
        if (intake := self._context.intake) is not self._intake:
            self._intake = intake
            self._processor.use_policy(intake.policy, now)
        return intake

    def _journal_or_set_aside(self, topic: str, signal: Signal, group: Sequence[Message], now: float) -> None:
        try:
            self._journal(topic, signal, group, now)
        except StorageError:
            raise
        except Exception as error:
            if self.offset(topic) == group[-1].offset + 1:
                raise  # They are in the journal, so the fault is not theirs.
            if len(group) > 1:
                for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                    self._journal_or_set_aside(topic, signal, half, now)
                return
            # Its message could quote a value that was not yet redacted.
            reason = f"reading it failed with {type(error).__name__}"
            unread = [SetAside(topic, self._partition, group[0].offset, reason)]
            self._commit(topic, group, [], Batch(_stand_in(group[0], signal)), unread, now)

    def _journal(self, topic: str, signal: Signal, group: Sequence[Message], now: float) -> None:
        merged, unread = Batch(), []
        redacted: list[ByTrace] = []
        for message in group:
            body = message.value or b""
            try:
                if (events := events_in(body, message.key)) is not None:
                    redacted += [self._marked({events[0].trace_id: events}, message)] if events else []
                    continue
                batch = decode(body, signal, "json" if body.startswith(b"{") else "protobuf")
            except InputError as error:
                unread.append(SetAside(topic, self._partition, message.offset, str(error)))
                merged.spans += _stand_in(message, signal)
            else:
                if self.store.claim.gaps:  # Its own time is then needed.
                    redacted.append(self._marked(self._current_intake(now).read(batch), message))
                else:
                    merged.spans += batch.spans
                    merged.logs += batch.logs
                merged.rejected += batch.rejected
        self._commit(topic, group, redacted, merged, unread, now)

    def _marked(self, traces: ByTrace, message: Message) -> ByTrace:
        if gaps := self.store.claim.gaps:
            for trace_id, events in traces.items():
                if may_have_lost_spans(events, written_at(message), gaps.values()):
                    events.append(lost_span(trace_id))
        return traces

    def _commit(
        self,
        topic: str,
        group: Sequence[Message],
        redacted: list[ByTrace],
        batch: Batch,
        unread: list[SetAside],
        now: float,
    ) -> None:
        """`batch` is OTLP that has yet to be redacted."""

        def also(transaction: LedgerTransaction) -> None:
            self.store.move_to(transaction.rows, topic, mark_of(group[-1]))
            if unread:
                set_aside(transaction, unread)

        self._processor.ingest([*redacted, self._current_intake(now).read(batch)], now, also)
        self._metrics.rejected_records.inc(batch.rejected)
        if unread:
            first = unread[0]
            where = f"{topic} partition {first.partition}, the first at offset {first.offset}"
            _log.warning("Set aside %d of the messages in %s: %s", len(unread), where, first.reason)


def _stand_in(unread: Message, signal: Signal) -> list[Span]:
    """A placeholder for an unreadable message whose key names a trace, which must not pass without those spans."""
    key = unread.key or b""
    return stand_in(key.decode()) if signal == "traces" and _TRACE_ID.fullmatch(key) else []


def _groups(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    first = size = 0
    for index, message in enumerate(messages, 1):
        size += len(message.value or b"")
        if size >= _COMMIT_BYTES or index == len(messages):
            yield messages[first:index]
            first, size = index, 0
