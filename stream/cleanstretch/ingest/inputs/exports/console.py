"""Spans and log records as the Python SDK prints them, and as programs dump its spans."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.ingest.inputs.exports.scopes import with_scopes
from cleanstretch.ingest.inputs.exports.spans import Id, Time, hex_id, nanoseconds, new_event, new_span, plain
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.otlp import rules
from cleanstretch.ingest.otlp.records import Attributes, Batch, LogRecord, Source, Span
from cleanstretch.model.errors import InputError

PRINTED_SPAN = re.compile(rb'\n    "context": \{\r?\n        "trace_id": "0x')
_SDK_ATTRIBUTES = 128
_BLOCK_START = re.compile(rb'    "name": ".*\n    "context": \{|    "body": ')


class _Ids(Struct):
    trace_id: Id = None
    span_id: Id = None


class _Event(Struct):
    name: str = ""
    event_name: str = ""
    timestamp: Time = 0
    attributes: Attributes | None = None


class _Span(_Ids, kw_only=True):
    """The exporter writes `context`, `parent_id` and `events`. Their other spellings are from dumps."""

    name: str
    start_time: Time
    end_time: Time
    context: _Ids | None = None
    parent: _Ids | None = None
    parent_id: Id = None
    parent_span_id: Id = None
    kind: Any = ""
    status: Attributes | None = None
    attributes: Attributes | None = None
    events: list[_Event] | None = None
    span_events: list[_Event] | None = None
    resource: Attributes | None = None
    scope: Attributes | None = None
    instrumentation_scope: Attributes | None = None


class _Log(_Ids):
    body: Any = None
    event_name: str | None = None
    timestamp: Time | None = None
    observed_timestamp: Time | None = None
    attributes: Attributes | None = None
    resource: Attributes | None = None


def _read(documents: Iterator[Document]) -> Iterator[Batch]:
    spans, logs = [], []
    for document in documents:
        if "body" in document:
            logs.append(_log(msgspec.convert(document, _Log)))
        else:
            spans.append(read_span(document))
    yield from with_scopes(spans)
    scopes = {span.trace_id: span.source.scope for span in spans}
    for log in logs:
        log.source.scope = scopes.get(log.trace_id, "")
    if logs:
        yield Batch(logs=logs)


def read_span(document: Document) -> Span:
    given = msgspec.convert(document, _Span)
    own, status = given.context or given, given.status or {}
    parent = given.parent.span_id if given.parent else given.parent_id or given.parent_span_id
    scope = (given.scope or given.instrumentation_scope or {}).get("name") or ""
    span = new_span(
        (own.trace_id, own.span_id, parent),
        given.name,
        nanoseconds(given.start_time),
        nanoseconds(given.end_time),
        given.attributes or {},
        Source(_resource(given.resource), str(scope)),
    )
    span.failed = str(status.get("status_code") or status.get("code")).upper().endswith(("ERROR", "2"))
    span.status_message = plain(str(status.get("description") or status.get("message") or ""))
    span.remote_parent = bool(span.parent_id) and str(given.kind).upper().endswith(("SERVER", "CONSUMER"))
    # The exporter does not say what was dropped, but a span that is exactly full has probably overflowed.
    span.lossy = len(span.attributes) == _SDK_ATTRIBUTES
    for event in given.events or given.span_events or ():
        name = event.name or event.event_name
        span.events.append(new_event(name, nanoseconds(event.timestamp), event.attributes or {}))
    return span


def _log(given: _Log) -> LogRecord:
    ids = hex_id(given.trace_id, rules.TRACE_ID_BYTES), hex_id(given.span_id, rules.SPAN_ID_BYTES)
    time = nanoseconds(given.timestamp or given.observed_timestamp or 0)
    if fault := rules.log_fault(*ids, time):
        raise InputError(fault)
    name, body, attributes = map(plain, (given.event_name or "", given.body, given.attributes or {}))
    return rules.log_record(*ids, name, time, body, attributes, Source(plain(_resource(given.resource)), ""))


def _resource(given: Attributes | None) -> Attributes:
    attributes = (given or {}).get("attributes")
    return attributes if isinstance(attributes, dict) else given or {}


def _recognises(document: Document) -> bool:
    if "body" in document:
        return document.keys() >= {"severity_number", "trace_id"}
    return document.keys() >= {"start_time", "attributes"} and (
        "context" in document or "span_id" in document
    )


READER = Reader(_recognises, _read)


def holds_records(head: bytes) -> bool:
    """Whether the bytes hold the exporter's output. Zero bytes are dropped first, so that UTF-16 matches too."""
    return bool(PRINTED_SPAN.search(head.replace(b"\0", b"")))


def without_other_output(lines: Iterator[bytes]) -> Iterator[bytes]:
    """The exporter shares standard output with the program, whose own lines become blank ones."""
    ahead = deque(islice(lines, 2))
    inside = False
    while ahead:
        ahead.extend(islice(lines, 1))
        line = ahead.popleft()
        if not inside and line.rstrip().endswith(b"{") and _BLOCK_START.match(b"".join(ahead)):
            inside, line = True, b"{\n"
        yield line if inside or line.startswith(b'{"resource') else b"\n"
        inside = inside and not line.startswith(b"}")
