"""Messages that Kafka lost before they were read: how that shows, and which traces they may have been part of."""

import zlib
from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol

from cleanstretch.ledger.tables.leases import GapTimes, LastRead
from cleanstretch.model.events import KAFKA_GAP, LOST_SPAN, Event

_LONGEST_DELAY = 15 * 60 * 10**9
"""The longest plausible time from a span's end to its message. More is put down to a slow clock, or a replay."""


class Message(Protocol):
    @property
    def offset(self) -> int: ...

    @property
    def timestamp(self) -> int:
        """Unix milliseconds."""

    @property
    def key(self) -> bytes | None: ...

    @property
    def value(self) -> bytes | None: ...


class Extent(NamedTuple):
    """What a partition of one topic holds now."""

    beginning: int
    end: int
    previous: LastRead | None = None
    """The message before the offset that was asked about, if it is still there."""
    next_written_at: int | None = None
    """When the first message after the last one read was written."""


def written_at(message: Message) -> int:
    return message.timestamp * 10**6


def mark_of(message: Message) -> LastRead:
    return LastRead(message.offset, written_at(message), zlib.crc32(message.value or b""))


def cause_of_gap(offset: int, last: LastRead | None, extent: Extent) -> Literal["expired", "replaced"] | None:
    """None if reading can go on from `offset`."""
    if offset < extent.beginning:
        return "expired"
    if offset > extent.end or (last and extent.previous and last != extent.previous):
        return "replaced"
    return None


def may_have_lost_spans(events: list[Event], message_time: int, gaps: Iterable[GapTimes]) -> bool:
    """Whether these events show that their trace began before a gap ended.

    The sender's clock is set against the message's: no span is written before it ends.
    """
    timed = [event for event in events if event.start]
    began = message_time - _LONGEST_DELAY
    if timed:
        delay = message_time - max(max(event.start, event.end) for event in timed)
        began = min(event.start for event in timed) + delay - min(max(delay, 0), _LONGEST_DELAY)
    return any(began <= gap.until and message_time > gap.read_through for gap in gaps)


def lost_span(trace_id: str) -> Event:
    """The placeholder for lost spans. It is journalled with the trace, so it survives a restart and a regrade."""
    return Event(trace_id, LOST_SPAN, record=KAFKA_GAP)
