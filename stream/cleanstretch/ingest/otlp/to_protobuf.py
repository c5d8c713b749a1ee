"""Spans back into OTLP/protobuf."""

from typing import Any

import msgspec
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from cleanstretch.ingest.otlp import rules
from cleanstretch.ingest.otlp.records import Attributes, Span

_DEEPEST = 30
"""Levels of a value that fit under the protobuf parser's limit. A deeper value travels as JSON text."""


def traces_message(spans: list[Span]) -> TracesData:
    message = TracesData()
    source = None
    for span in spans:
        if span.source is not source:
            source = span.source
            group = message.resource_spans.add(resource={"attributes": _pairs(source.resource)})
            siblings = group.scope_spans.add(scope={"name": source.scope}).spans
        siblings.add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            parent_span_id=bytes.fromhex(span.parent_id),
            trace_state=span.trace_state,
            flags=rules.KNOWS_IF_REMOTE | (rules.IS_REMOTE if span.remote_parent else 0),
            name=span.name,
            start_time_unix_nano=span.start,
            end_time_unix_nano=span.end,
            attributes=_pairs(span.attributes),
            dropped_attributes_count=int(span.lossy),
            events=[
                {"name": event.name, "time_unix_nano": event.time, "attributes": _pairs(event.attributes)}
                for event in span.events
            ],
            status={"code": rules.STATUS_ERROR if span.failed else 0, "message": span.status_message},
        )
    return message


def _pairs(attributes: Attributes) -> list[Any]:
    return [{"key": key, "value": _whole_value(value)} for key, value in attributes.items()]


def _whole_value(value: Any) -> dict[str, Any]:
    try:
        return _value(value, 0)
    except rules.TooDeepError:
        return {"string_value": msgspec.json.encode(value).decode()}


def _value(value: Any, depth: int) -> dict[str, Any]:
    match value:
        case str():
            return {"string_value": value}
        case bool():
            return {"bool_value": value}
        case int():
            return {"int_value": value}
        case float():
            return {"double_value": value}
        case None:
            return {}
    if depth >= _DEEPEST:
        raise rules.TooDeepError
    if isinstance(value, list):
        return {"array_value": {"values": [_value(item, depth + 1) for item in value]}}
    pairs = [{"key": key, "value": _value(item, depth + 1)} for key, item in value.items()]
    return {"kvlist_value": {"values": pairs}}
