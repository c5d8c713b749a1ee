"""OTLP/JSON."""

from base64 import b64decode
from binascii import unhexlify
from typing import Any

from cleanstretch.ingest.otlp import json_schema as wire
from cleanstretch.ingest.otlp import rules
from cleanstretch.ingest.otlp.records import Attributes, Batch, Source, Span, SpanEvent
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError

REQUEST_KEYS = frozenset({"resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"})
_INVALID_ID = "?"
_FAILED = {rules.STATUS_ERROR, "2", "STATUS_CODE_ERROR", "ERROR", "Error"}
_KINDS: dict[int | str, int] = {
    spelling: number
    for number, name in ((rules.SERVER_KIND, "SERVER"), (rules.CONSUMER_KIND, "CONSUMER"))
    for spelling in (number, str(number), name, name.title(), f"SPAN_KIND_{name}")
}
_TOO_DEEP = f"a value is nested more than {limits.NESTING} levels deep"


def read_json(body: bytes) -> Batch:
    """The spans and log records of one request."""
    if not body:
        return Batch()
    request = wire.parse_usual(body)
    return read_request(request) if request else read_document(wire.load_json(body))


def read_document(document: Any) -> Batch:
    """A request in any spelling. Unknown keys are ignored, unless they hold all that was sent."""
    if isinstance(document, dict) and document and REQUEST_KEYS.isdisjoint(document):
        raise InputError("not OTLP/JSON: it has neither `resourceSpans` nor `resourceLogs`")
    batch = read_request(wire.parse_document(document))
    if not (batch.spans or batch.logs or batch.rejected) and _holds_a_span(document):
        raise InputError("not OTLP/JSON: spans belong in `resourceSpans[].scopeSpans[].spans[]`")
    return batch


def _holds_a_span(document: Any) -> bool:
    values = [document]
    for value in values:
        if isinstance(value, dict) and ("spanId" in value or "span_id" in value):
            return True
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return False


def read_request(request: wire.Request) -> Batch:
    batch = Batch()
    for resource_spans in request.resource_spans:
        resource, lossy = _shallow(resource_spans.resource.attributes)
        for scope_spans in resource_spans.scope_spans:
            source = Source(resource, scope_spans.scope.name)
            for span in scope_spans.spans:
                _add_span(batch, span, source, lossy)
    for resource_logs in request.resource_logs:
        resource, _ = _shallow(resource_logs.resource.attributes)
        for scope_logs in resource_logs.scope_logs:
            source = Source(resource, scope_logs.scope.name)
            for log in scope_logs.log_records:
                _add_log(batch, log, source)
    return batch


def _add_span(batch: Batch, span: wire.Span, source: Source, lossy: bool) -> None:
    trace_id, span_id = _hex(span.trace_id), _hex(span.span_id)
    parent_id = rules.unless_zero(_hex(span.parent_span_id))
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    if fault := rules.span_fault(trace_id, span_id, parent_id, start, end):
        rules.reject(batch, fault)
        batch.spans += rules.stand_in(trace_id)
        return
    events = []
    for event in span.events:
        attributes, cut = _shallow(event.attributes)
        events.append(SpanEvent(event.name, min(max(event.time_unix_nano, 0), rules.LATEST_TIME), attributes))
        lossy = lossy or cut or event.dropped_attributes_count > 0
    attributes, cut = _shallow(span.attributes)
    batch.spans.append(
        Span(
            trace_id,
            span_id,
            parent_id,
            span.name,
            start,
            end,
            attributes,
            source,
            events,
            span.status.code in _FAILED,
            span.status.message,
            parent_id != "" and rules.has_remote_parent(span.flags, _KINDS.get(span.kind, 0)),
            lossy or cut or span.dropped_attributes_count > 0 or span.dropped_events_count > 0,
            span.trace_state,
        )
    )


def _add_log(batch: Batch, log: wire.LogRecord, source: Source) -> None:
    trace_id, span_id = _hex(log.trace_id), _hex(log.span_id)
    time = log.time_unix_nano or log.observed_time_unix_nano
    if fault := rules.log_fault(trace_id, span_id, time):
        rules.reject(batch, fault)
        return
    try:
        body, attributes = _value(log.body, 0), _attributes(log.attributes, 0)
    except rules.TooDeepError:
        rules.reject(batch, _TOO_DEEP)
        return
    batch.logs.append(rules.log_record(trace_id, span_id, log.event_name, time, body, attributes, source))


def _hex(text: str) -> str:
    """An id in lower-case hex. Base64 is told by its length, which no id has in hex."""
    try:
        if len(text) in (0, 2 * rules.SPAN_ID_BYTES, 2 * rules.TRACE_ID_BYTES):
            return unhexlify(text).hex()
        return b64decode(text.rstrip("=").ljust(-(-len(text) // 4) * 4, "="), b"-_", validate=True).hex()
    except ValueError:
        return _INVALID_ID


def _shallow(pairs: list[wire.KeyValue]) -> tuple[Attributes, bool]:
    """The attributes that are within the nesting limit, and whether any other was left out."""
    try:
        return _attributes(pairs, 0), False
    except rules.TooDeepError:
        kept = {}
        for pair in pairs:
            try:
                kept[pair.key] = _value(pair.value, 0)
            except rules.TooDeepError:
                continue
        return kept, True


def _attributes(pairs: list[wire.KeyValue], depth: int) -> Attributes:
    return {pair.key: pair.value.string_value or _value(pair.value, depth) for pair in pairs}


def _value(value: wire.AnyValue, depth: int) -> Any:
    if value.string_value is not None:
        return value.string_value
    if (number := value.int_value) is not None:
        if -(1 << 63) <= number < 1 << 63:
            return int(number) if number == int(number) else number
        # JavaScript calls any whole number an integer. Going through text cannot overflow.
        return rules.plain_float(float(str(number)))
    if value.bool_value is not None:
        return value.bool_value
    if value.double_value is not None:
        return rules.plain_float(value.double_value)
    if value.array_value is None and value.kvlist_value is None:
        return value.bytes_value
    if depth >= limits.NESTING:
        raise rules.TooDeepError
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.values, depth + 1)
    return [_value(item, depth + 1) for item in value.array_value.values] if value.array_value else []
