"""A span from the ids, times and values that an export has."""

import re
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from math import isfinite
from typing import Any

from cleanstretch.ingest.otlp import rules
from cleanstretch.ingest.otlp.json_schema import whole_characters
from cleanstretch.ingest.otlp.records import Attributes, Source, Span, SpanEvent
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError

Id = str | int | None
Time = str | int | float

_HEX = re.compile(r"[0-9a-f]+")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS_END = 10**10
"""The year 2286, so a larger number is in a smaller unit."""


def new_span(
    ids: tuple[Id, Id, Id], name: str, start: int, end: int, attributes: Attributes, source: Source
) -> Span:
    """`ids` are the trace's, its own and its parent's. Raises InputError."""
    trace_id, span_id = hex_id(ids[0], rules.TRACE_ID_BYTES), hex_id(ids[1], rules.SPAN_ID_BYTES)
    parent_id = rules.unless_zero(hex_id(ids[2], rules.SPAN_ID_BYTES))
    if fault := rules.span_fault(trace_id, span_id, parent_id, start, end):
        raise InputError(fault)
    source = Source(plain(source.resource), plain(source.scope))
    return Span(trace_id, span_id, parent_id, plain(name), start, end, plain(attributes), source)


def new_event(name: Any, time: int, attributes: Attributes) -> SpanEvent:
    return SpanEvent(plain(str(name)), min(max(time, 0), rules.LATEST_TIME), plain(attributes))


def hex_id(given: Id, size: int) -> str:
    """An id in hex. Some tools drop leading zeros, and some allow any text, which is replaced by its digest."""
    if not given:
        return ""
    text = f"{given:x}" if isinstance(given, int) else given.lower().removeprefix("0x")
    if len(text) <= 2 * size and _HEX.fullmatch(text):
        return text.zfill(2 * size)
    return blake2b(str(given).encode(errors="replace"), digest_size=size).hexdigest()


def nanoseconds(time: Time) -> int:
    """From ISO 8601, in UTC if it names no zone, or from a Unix time in whichever unit makes it recent."""
    if isinstance(time, str) and time.isdecimal() and len(time) < 20:
        time = int(time)
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            raise InputError(f"{time[:40]!r} is not a time") from None
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    if not (isinstance(time, int) or isfinite(time)) or time < 0:
        raise InputError("a time must be a number from 0 up")
    scale = next((10**power for power in (9, 6, 3) if time < _SECONDS_END * 10 ** (9 - power)), 1)
    return round(time * scale)


def plain(value: Any, depth: int = 0) -> Any:
    """The value with only the types that OTLP can carry, which are all that the dialects expect."""
    if isinstance(value, str):
        return whole_characters(value)
    if isinstance(value, float):
        return rules.plain_float(value)
    if isinstance(value, int):
        return value if -(1 << 63) <= value < 1 << 63 else str(value)
    if value is None:
        return None
    if depth > limits.NESTING:
        raise TooLargeError(f"a value is nested more than {limits.NESTING} levels deep")
    if isinstance(value, dict):
        return {whole_characters(key): plain(item, depth + 1) for key, item in value.items()}
    return [plain(item, depth + 1) for item in value]


def read_otel_tags(span: Span) -> None:
    """Jaeger and Zipkin keep a span's status, scope and losses among its tags, under the same names."""
    tags = span.attributes
    span.failed |= tags.get("otel.status_code") == "ERROR"
    span.status_message = str(tags.get("otel.status_description") or span.status_message)
    span.source.scope = str(tags.get("otel.scope.name") or tags.get("otel.library.name") or "")
    span.trace_state = str(tags.get("w3c.tracestate", ""))
    dropped = (tags.get(f"otel.dropped_{what}_count", 0) for what in ("attributes", "events"))
    span.lossy = any(count not in (0, "0") for count in dropped)
