"""A trace as Jaeger's UI downloads it, and as its `/api/traces` answers. Its v3 API answers in OTLP."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.ingest.inputs.exports.scopes import with_scopes
from cleanstretch.ingest.inputs.exports.spans import new_event, new_span, read_otel_tags
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.otlp.records import Attributes, Batch, Source, Span


class _Tag(Struct):
    key: str
    value: Any = None


class _Process(Struct, rename="camel"):
    service_name: str = ""
    tags: list[_Tag] | None = None


class _Reference(Struct, rename={"kind": "refType", "trace": "traceID", "span": "spanID"}):
    kind: str
    trace: str
    span: str


class _Log(Struct):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Span(Struct):
    trace: str = msgspec.field(name="traceID")
    id: str = msgspec.field(name="spanID")
    start: int = msgspec.field(name="startTime")
    duration: int = 0
    """Both are in microseconds."""
    name: str = msgspec.field(name="operationName", default="")
    parent: str = msgspec.field(name="parentSpanID", default="")
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    process: _Process | None = None
    process_id: str = msgspec.field(name="processID", default="")


class _Trace(Struct):
    spans: list[_Span]
    processes: dict[str, _Process] | None = None


def _read(documents: Iterator[Document]) -> Iterator[Batch]:
    for document in documents:
        trace = msgspec.convert(document, _Trace, strict=False)
        yield from with_scopes(_span(span, trace.processes or {}) for span in trace.spans)


def _span(given: _Span, processes: dict[str, _Process]) -> Span:
    process = given.process or processes.get(given.process_id, _Process())
    source = Source({"service.name": process.service_name} | _values(process.tags), "")
    # As in Jaeger, a span that is no child goes under the span that it follows.
    references = [one for one in given.references or () if one.trace == given.trace]
    references.sort(key=lambda one: one.kind != "CHILD_OF")
    ids = given.trace, given.id, references[0].span if references else given.parent
    start, end = given.start * 1000, (given.start + given.duration) * 1000
    span = new_span(ids, given.name, start, end, _values(given.tags), source)
    span.failed = span.attributes.get("error") in (True, "true")
    span.remote_parent = bool(span.parent_id) and span.attributes.get("span.kind") in ("server", "consumer")
    for log in given.logs or ():
        fields = _values(log.fields)
        name = fields.pop("event", None) or fields.get("message", "")
        span.events.append(new_event(name, log.timestamp * 1000, fields))
    read_otel_tags(span)
    return span


def _values(tags: list[_Tag] | None) -> Attributes:
    return {tag.key: tag.value for tag in tags or ()}


READER = Reader(lambda document: "traceID" in document and "spans" in document, _read)
