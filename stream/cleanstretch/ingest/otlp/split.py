"""Cuts a request into smaller ones that each hold records of a single trace."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from cleanstretch.ingest.otlp import rules
from cleanstretch.ingest.otlp.decode import Encoding, Signal, check_request, decode
from cleanstretch.ingest.otlp.from_protobuf import parse
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.ingest.otlp.to_protobuf import logs_message, traces_message
from cleanstretch.model import limits
from cleanstretch.model.errors import TooLargeError

# Both signals number their fields alike: a header is field 1 and what it heads is field 2.
_FIRST, _SECOND = b"\x0a", b"\x12"
_GROUP_FRAMING = 12
"""The most that the tags and lengths around one scope's records can take."""
_GROWTH = 4
"""Each piece repeats its resource, so the pieces may be this many times the largest request."""


class SplitRequest(NamedTuple):
    pieces: list[tuple[str, bytes]]
    """A trace id in hex and an OTLP/protobuf request. The id is empty for log records outside any trace."""
    rejected: int
    rejection: str


class _Group(NamedTuple):
    """The records of one resource and scope, with both headers already encoded."""

    resource: bytes
    scope: bytes
    records: Iterable[Any]


def split_by_trace(body: bytes, signal: Signal, encoding: Encoding, max_bytes: int) -> SplitRequest:
    """Pieces of at most `max_bytes`. A record that is invalid, or that fits no piece, is counted."""
    message: TracesData | LogsData
    if encoding == "json":
        batch = decode(body, signal, encoding)
        message = traces_message(batch.spans) if signal == "traces" else logs_message(batch.logs)
        batch.spans = []
    else:
        check_request(body, signal, encoding)
        batch = Batch()
        message = parse(TracesData, body) if signal == "traces" else parse(LogsData, body)

    requests: dict[str, list[bytearray]] = {}
    total = 0
    for group in _groups(message):
        room = max_bytes - len(group.resource) - len(group.scope) - _GROUP_FRAMING
        for trace_id, bundles in _bundles(group, signal, room, batch).items():
            pieces = requests.setdefault(trace_id, [bytearray()])
            for bundle in bundles:
                part = _field(_FIRST, group.resource + _field(_SECOND, group.scope + bundle))
                total += len(part)
                if total > _GROWTH * limits.REQUEST_BYTES:
                    raise TooLargeError("the request repeats a large resource over too many traces")
                if len(pieces[-1]) + len(part) > max_bytes:
                    pieces.append(bytearray())
                pieces[-1] += part
    flat = [(trace_id, bytes(piece)) for trace_id, pieces in requests.items() for piece in pieces]
    # In pieces of their own, stand-ins fit even where the resource was what made a span too large.
    lost = {span.trace_id: span for span in batch.spans}
    flat += [(trace_id, traces_message([span]).SerializeToString()) for trace_id, span in lost.items()]
    return SplitRequest(flat, batch.rejected, batch.rejection)


def _groups(message: TracesData | LogsData) -> Iterator[_Group]:
    if isinstance(message, TracesData):
        for spans in message.resource_spans:
            resource = _field(_FIRST, spans.resource.SerializeToString())
            for scoped in spans.scope_spans:
                yield _Group(resource, _field(_FIRST, scoped.scope.SerializeToString()), scoped.spans)
    else:
        for logs in message.resource_logs:
            resource = _field(_FIRST, logs.resource.SerializeToString())
            for within in logs.scope_logs:
                yield _Group(resource, _field(_FIRST, within.scope.SerializeToString()), within.log_records)


def _bundles(group: _Group, signal: Signal, room: int, batch: Batch) -> dict[str, list[bytearray]]:
    """Each trace's encoded records, in order, in bundles of at most `room` bytes."""
    by_trace: dict[str, list[bytearray]] = {}
    for record in group.records:
        trace_id, span_id = record.trace_id.hex(), record.span_id.hex()
        if signal == "traces":
            times = record.start_time_unix_nano, record.end_time_unix_nano
            fault = rules.span_fault(
                trace_id, span_id, rules.unless_zero(record.parent_span_id.hex()), *times
            )
        else:
            fault = rules.log_fault(
                trace_id, span_id, record.time_unix_nano or record.observed_time_unix_nano
            )
        encoded = _field(_SECOND, record.SerializeToString())
        if fault or len(encoded) > room:
            rules.reject(batch, fault or f"a record of {len(encoded)} bytes is too large for one message")
            if signal == "traces":
                batch.spans += rules.stand_in(trace_id)
            continue
        bundles = by_trace.setdefault(rules.unless_zero(trace_id), [bytearray()])
        if len(bundles[-1]) + len(encoded) > room:
            bundles.append(bytearray())
        bundles[-1] += encoded
    return by_trace


def _field(tag: bytes, payload: bytes) -> bytes:
    head = bytearray(tag)
    size = len(payload)
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return bytes(head) + payload
