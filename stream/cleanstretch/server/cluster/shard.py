"""One partition of both topics, from its messages to its receipts. It knows nothing of Kafka's clients."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from cleanstretch.grading.engine import Timing
from cleanstretch.ingest.intake import ByTrace, Intake
from cleanstretch.ingest.otlp.decode import Signal, decode
from cleanstretch.ingest.otlp.records import Batch, Span
from cleanstretch.ingest.otlp.rules import stand_in
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.tables.leases import ClaimedStore
from cleanstretch.ledger.tables.set_aside import SetAside, set_aside
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import InputError, OverloadedError, StorageError
from cleanstretch.server.cluster.messages import events_in
from cleanstretch.server.metrics.process import ProcessMetrics

_COMMIT_BYTES = 8 << 20
"""Of messages. Redis serves nobody else during a commit."""
_TRACE_ID = re.compile(rb"[0-9a-f]{32}")
_log = logging.getLogger("cleanstretch")


class Message(Protocol):
    @property
    def offset(self) -> int: ...

    @property
    def key(self) -> bytes | None: ...

    @property
    def value(self) -> bytes | None: ...


class Shard:
    """Blocks. After any StorageError, make a new one: that settles a commit whose fate is unknown."""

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
        self.store = ClaimedStore(context.store, partition, owner)
        ledger = Ledger(self.store, self._intake.policy, context.ledger.clock)
        self._processor = Processor(ledger, timing, now, str(partition), chores=partition == 0, share=share)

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
        """The first that is not in the journal."""
        return self.store.claim.offsets.get(topic, 0)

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
                    redacted += [{events[0].trace_id: events}] if events else []
                    continue
                batch = decode(body, signal, "json" if body.startswith(b"{") else "protobuf")
            except InputError as error:
                unread.append(SetAside(topic, self._partition, message.offset, str(error)))
                merged.spans += _stand_in(message, signal)
            else:
                merged.spans += batch.spans
                merged.logs += batch.logs
                merged.rejected += batch.rejected
        self._commit(topic, group, redacted, merged, unread, now)

    def _commit(
        self,
        topic: str,
        group: Sequence[Message],
        redacted: list[ByTrace],
        batch: Batch,
        unread: list[SetAside],
        now: float,
    ) -> None:
        """`redacted` came from gateways, and `batch` is the OTLP that was written to the topic as it was sent."""

        def also(transaction: LedgerTransaction) -> None:
            self.store.move_to(transaction.rows, {topic: group[-1].offset + 1})
            if unread:
                set_aside(transaction, unread)

        self._processor.ingest([*redacted, self._current_intake(now).read(batch)], now, also)
        self._metrics.rejected_records.inc(batch.rejected)
        if unread:
            first = unread[0]
            where = f"{topic} partition {first.partition}, the first at offset {first.offset}"
            _log.warning("Set aside %d of the messages in %s: %s", len(unread), where, first.reason)


def _stand_in(unread: Message, signal: Signal) -> list[Span]:
    """If its key names a trace, that trace has lost spans, and must not pass without them."""
    key = unread.key or b""
    return stand_in(key.decode()) if signal == "traces" and _TRACE_ID.fullmatch(key) else []


def _groups(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    first = size = 0
    for index, message in enumerate(messages, 1):
        size += len(message.value or b"")
        if size >= _COMMIT_BYTES or index == len(messages):
            yield messages[first:index]
            first, size = index, 0
