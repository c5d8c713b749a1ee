"""Zipkin's v2 JSON: what its exporters post, and what its UI and API give back."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.ingest.dialects.values import as_object
from cleanstretch.ingest.inputs.exports.scopes import with_scopes
from cleanstretch.ingest.inputs.exports.spans import new_event, new_span, plain, read_otel_tags
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.otlp.records import Batch, Source, Span, SpanEvent

_NAMED_EVENT = re.compile(r'"?([^"{|:]*+)"?[:|] ?(\{.*\})(?:\|[0-9]+)?', re.DOTALL)
"""As the Java and Go exporters and the Collector write an event. Python's writes one object."""


class _Annotation(Struct):
    timestamp: int = 0
    value: str = ""


class _Span(Struct, rename="camel"):
    trace_id: str
    id: str
    parent_id: str | None = None
    name: str | None = None
    kind: str | None = None
    timestamp: int = 0
    duration: int | None = None
    """Both are in microseconds."""
    local_endpoint: dict[str, Any] | None = None
    tags: dict[str, Any] | None = None
    annotations: list[_Annotation] | None = None


def _read(documents: Iterator[Document]) -> Iterator[Batch]:
    return with_scopes(_span(msgspec.convert(document, _Span, strict=False)) for document in documents)


def _span(given: _Span) -> Span:
    tags = given.tags or {}
    resource = {key: value for key, value in tags.items() if key.startswith(("service.", "deployment."))}
    resource["service.name"] = (given.local_endpoint or {}).get("serviceName")
    start, end = given.timestamp * 1000, (given.timestamp + (given.duration or 0)) * 1000
    ids = given.trace_id, given.id, given.parent_id
    span = new_span(ids, given.name or "", start, end, tags, Source(resource, ""))
    # The tag holds the message, which may be empty.
    span.failed = tags.get("error", False) not in (False, "false")
    if span.failed and tags["error"] not in (True, "true"):
        span.status_message = plain(str(tags["error"]))
    span.remote_parent = bool(span.parent_id) and given.kind in ("SERVER", "CONSUMER")
    span.events = [_event(annotation) for annotation in given.annotations or ()]
    read_otel_tags(span)
    return span


def _event(annotation: _Annotation) -> SpanEvent:
    name, attributes = annotation.value, None
    if len(whole := as_object(name)) == 1:
        ((name, attributes),) = whole.items()
    elif named := _NAMED_EVENT.fullmatch(name):
        name, attributes = named.groups()
    return new_event(name, annotation.timestamp * 1000, as_object(attributes))


def _recognises(document: Document) -> bool:
    return (
        document.keys() >= {"traceId", "id"}
        and not document.keys().isdisjoint(("localEndpoint", "duration", "tags"))
        and document.keys().isdisjoint(("binaryAnnotations", "startTime"))
    )


READER = Reader(_recognises, _read)
