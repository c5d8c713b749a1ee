"""Spans and log records as plain values, the same whichever encoding they came in."""

from typing import Any

from msgspec import Struct

Attributes = dict[str, Any]
"""Values are strings, numbers, booleans, None, lists and dicts. Bytes become base64 text."""


class Source(Struct, gc=False):
    """A resource and a scope. All their records in a request share one object."""

    resource: Attributes
    scope: str


class SpanEvent(Struct, gc=False):
    name: str
    time: int
    attributes: Attributes


class Span(Struct, gc=False):
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    attributes: Attributes
    source: Source
    events: list[SpanEvent] = []
    failed: bool = False
    status_message: str = ""
    remote_parent: bool = False
    """The parent is in another process, as the flags say. With no flags: a server or consumer span with a parent."""
    lossy: bool = False
    """Attributes or events were dropped."""
    trace_state: str = ""


class LogRecord(Struct, gc=False):
    trace_id: str
    span_id: str
    """Both are empty for a record outside any span."""
    name: str
    """The event name, from its own field or from `event.name`."""
    time: int
    body: Any
    attributes: Attributes
    source: Source


class Batch(Struct):
    """One export request."""

    spans: list[Span] = []
    logs: list[LogRecord] = []
    rejected: int = 0
    """Records that were left out, such as a span with no valid id."""
    rejection: str = ""
    """Why the first rejected record was rejected."""
