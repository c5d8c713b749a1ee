"""OTLP/protobuf. Every value is copied out, since one message keeps its whole request alive."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from cleanstretch.ingest.otlp import rules
from cleanstretch.ingest.otlp.records import Attributes, Batch, Source, Span, SpanEvent
from cleanstretch.model.errors import InputError

M = TypeVar("M", bound=Message)

_SLICED = 1000


def parse(kind: type[M], body: bytes) -> M:
    """Parses a request. The parser's own depth limit of 100 messages keeps values well under `limits.NESTING`."""
    try:
        return kind.FromString(body)
    except DecodeError as error:
        raise InputError(f"not valid OTLP protobuf: {error}") from None


def read_traces(body: bytes) -> Batch:
    batch = Batch()
    for resource_spans in parse(TracesData, body).resource_spans:
        resource = _attributes(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            source = Source(resource, scope_spans.scope.name)
            for span in scope_spans.spans:
                trace_id, span_id = span.trace_id.hex(), span.span_id.hex()
                parent_id = rules.unless_zero(span.parent_span_id.hex())
                start, end = span.start_time_unix_nano, span.end_time_unix_nano
                if fault := rules.span_fault(trace_id, span_id, parent_id, start, end):
                    rules.reject(batch, fault)
                    batch.spans += rules.stand_in(trace_id)
                    continue
                lossy = bool(span.dropped_attributes_count or span.dropped_events_count)
                events = []
                for event in _each(span.events) if span.events else ():
                    time = min(event.time_unix_nano, rules.LATEST_TIME)
                    events.append(SpanEvent(event.name, time, _attributes(event.attributes)))
                    lossy = lossy or event.dropped_attributes_count > 0
                status = span.status
                batch.spans.append(
                    Span(
                        trace_id,
                        span_id,
                        parent_id,
                        span.name,
                        start,
                        end,
                        _attributes(span.attributes),
                        source,
                        events,
                        status.code == rules.STATUS_ERROR,
                        status.message,
                        parent_id != "" and rules.has_remote_parent(span.flags, span.kind),
                        lossy,
                        span.trace_state,
                    )
                )
    return batch


def read_logs(body: bytes) -> Batch:
    batch = Batch()
    for resource_logs in parse(LogsData, body).resource_logs:
        resource = _attributes(resource_logs.resource.attributes)
        for scope_logs in resource_logs.scope_logs:
            source = Source(resource, scope_logs.scope.name)
            for log in scope_logs.log_records:
                trace_id, span_id = log.trace_id.hex(), log.span_id.hex()
                time = log.time_unix_nano or log.observed_time_unix_nano
                if fault := rules.log_fault(trace_id, span_id, time):
                    rules.reject(batch, fault)
                    continue
                content, attributes = _value(log.body), _attributes(log.attributes)
                batch.logs.append(
                    rules.log_record(trace_id, span_id, log.event_name, time, content, attributes, source)
                )
    return batch


def _each(messages: Sequence[M]) -> Sequence[M]:
    """A slice is quicker to walk, but holds a wrapper for every message at once, which is slow for millions."""
    return messages[:] if len(messages) < _SLICED else messages


def _attributes(pairs: Sequence[KeyValue]) -> Attributes:
    # Most values are text or counts, and reading those fields costs less than asking which one is set.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value)
        for pair in _each(pairs)
    }


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "int_value":
            return value.int_value
        case "string_value":
            return value.string_value
        case "array_value":
            return [item.string_value or _value(item) for item in _each(value.array_value.values)]
        case "bool_value":
            return value.bool_value
        case "double_value":
            return rules.plain_float(value.double_value)
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
    return None
