"""What a gateway writes to Kafka: the redacted events of one trace, as MessagePack."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from cleanstretch.ingest.intake import Intake
from cleanstretch.ingest.otlp import rules
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError
from cleanstretch.model.events import Event, Kind

_MARK = b"\0cleanstretch events 1\n"
"""The first bytes of a gateway's message. No OTLP request begins with a zero byte, so a topic can hold both."""
_USUAL_BYTES = 900_000
"""The target size of a message: under a broker's default limit. Only a single larger event exceeds it."""
_FRAMING_BYTES = 4096
_GROWTH = 4
"""Each event repeats what its resource said, so the messages may be this many times the largest request."""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Event]).decode


class Outgoing(NamedTuple):
    trace_id: str
    value: bytes


def messages_of(batch: Batch, intake: Intake) -> list[Outgoing]:
    """An event that fits no message is left out, and counted in the batch."""
    messages: list[Outgoing] = []
    total = 0
    for trace_id, events in intake.read(batch).items():
        # By time, so that a model input is never journalled before the one that it continues.
        for value in _packed(sorted(events, key=lambda event: (event.start, event.span_id)), batch, intake):
            total += len(value)
            if total > _GROWTH * limits.REQUEST_BYTES:
                raise TooLargeError("the request repeats a large resource over too many spans")
            messages.append(Outgoing(trace_id, value))
    return messages


def events_in(value: bytes, key: bytes | None) -> list[Event] | None:
    """None for a message that is not a gateway's, such as a Collector's OTLP."""
    if not value.startswith(_MARK):
        return None
    try:
        events = _decode(memoryview(value)[len(_MARK) :])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise InputError("a gateway's message is damaged, or is from a later release") from None
    if any(event.trace_id.encode() != key for event in events):
        raise InputError("a gateway's message holds another trace than its key names")
    return events


def _packed(events: list[Event], batch: Batch, intake: Intake) -> Iterator[bytes]:
    group: list[msgspec.Raw] = []
    size = 0
    for event in events:
        encoded = _encode(event)
        if len(encoded) > limits.KAFKA_MESSAGE_BYTES - _FRAMING_BYTES:
            rules.reject(batch, f"a record of {len(encoded)} bytes is too large for one message")
            if event.kind is Kind.ADDENDUM:
                continue
            [[lost]] = intake.read(Batch(rules.stand_in(event.trace_id))).values()
            encoded = _encode(lost)
        if group and size + len(encoded) > _USUAL_BYTES:
            yield _MARK + _encode(group)
            group, size = [], 0
        group.append(msgspec.Raw(encoded))
        size += len(encoded)
    if group:
        yield _MARK + _encode(group)
