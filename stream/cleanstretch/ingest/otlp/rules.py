"""What makes a record valid and what its fields mean, whichever encoding it came in."""

from math import isfinite

from cleanstretch.ingest.otlp.records import Attributes, Batch, LogRecord, Source, Span
from cleanstretch.model.events import LOST_SPAN

TRACE_ID_BYTES = 16
SPAN_ID_BYTES = 8
LATEST_TIME = (1 << 63) - 1
"""Times are stored as signed 64-bit integers."""

STATUS_ERROR = 2
KNOWS_IF_REMOTE = 0x100
IS_REMOTE = 0x200
SERVER_KIND = 2
CONSUMER_KIND = 5

_NO_TRACE = "00" * TRACE_ID_BYTES
_NO_SPAN = "00" * SPAN_ID_BYTES


class TooDeepError(Exception):
    """A value is nested past the limit."""


def reject(batch: Batch, reason: str) -> None:
    batch.rejected += 1
    batch.rejection = batch.rejection or reason


def stand_in(trace_id: str) -> list[Span]:
    """A placeholder for a rejected span, which keeps its run from passing."""
    if len(trace_id) != 2 * TRACE_ID_BYTES or trace_id == _NO_TRACE:
        return []
    return [Span(trace_id, LOST_SPAN, "", "", 0, 0, {}, Source({}, ""))]


def span_fault(trace_id: str, span_id: str, parent_id: str, start: int, end: int) -> str:
    """Why a span with these hex ids and times cannot be used, or nothing if it can."""
    if len(trace_id) != 2 * TRACE_ID_BYTES or trace_id == _NO_TRACE:
        return "a span's trace id must be 16 bytes, not all zero"
    if len(span_id) != 2 * SPAN_ID_BYTES or span_id == _NO_SPAN:
        return "a span's id must be 8 bytes, not all zero"
    if parent_id and len(parent_id) != 2 * SPAN_ID_BYTES:
        return "a span's parent id must be 8 bytes or empty"
    if not (0 <= start <= LATEST_TIME and 0 <= end <= LATEST_TIME):
        return "a span's times must be Unix nanoseconds from 1970 to 2262"
    return ""


def log_fault(trace_id: str, span_id: str, time: int) -> str:
    """Why a log record cannot be used, or nothing if it can. It need not have ids."""
    if len(trace_id) not in (0, 2 * TRACE_ID_BYTES) or len(span_id) not in (0, 2 * SPAN_ID_BYTES):
        return "a log record's trace id must be 16 bytes and its span id 8, or empty"
    if not 0 <= time <= LATEST_TIME:
        return "a log record's time must be Unix nanoseconds from 1970 to 2262"
    return ""


def unless_zero(hex_id: str) -> str:
    """Some senders write an absent id as zeros."""
    return "" if hex_id in (_NO_SPAN, _NO_TRACE) else hex_id


def has_remote_parent(flags: int, kind: int) -> bool:
    """Whether the parent of a span is in another process."""
    if flags & KNOWS_IF_REMOTE:
        return bool(flags & IS_REMOTE)
    return kind in (SERVER_KIND, CONSUMER_KIND)


def plain_float(number: float) -> float | str:
    """JSON has no NaN or infinity, and NaN is unequal to itself, so these become their names as text."""
    if isfinite(number):
        return number
    return "Infinity" if number > 0 else "-Infinity" if number < 0 else "NaN"


def log_record(
    trace_id: str, span_id: str, name: str, time: int, body: object, attributes: Attributes, source: Source
) -> LogRecord:
    trace_id = unless_zero(trace_id)
    span_id = unless_zero(span_id) if trace_id else ""
    if not name and isinstance(named := attributes.get("event.name"), str):
        name = named
    return LogRecord(trace_id, span_id, name, time, body, attributes, source)
