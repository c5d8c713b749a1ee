"""Spans and captures for dialect tests."""

import gzip
import json
from pathlib import Path

from cleanstretch.ingest.dialects import EventReader
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ingest.otlp.records import Batch, LogRecord, Source, Span, SpanEvent
from cleanstretch.model.policy.mapping import AttributeMapping

DATA = Path(__file__).parents[1] / "data"
TRACE, SPAN = "ab" * 16, "cd" * 8


def read_batch(batch, mapping=None, tenants=()):
    return EventReader(AttributeMapping(**mapping or {}), frozenset(tenants)).read(batch)


def read_span(
    attributes, name="work", scope="app", resource=None, events=(), mapping=None, tenants=(), **fields
):
    source = Source(resource or {}, scope)
    events = [SpanEvent(event, 7, values) for event, values in events]
    span = Span(TRACE, SPAN, fields.pop("parent_id", ""), name, 1, 9, attributes, source, events, **fields)
    (event,) = read_batch(Batch([span]), mapping, tenants)
    return event


def read_tool(attributes=None, tool="refund", **options):
    return read_span(
        {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool} | (attributes or {}), **options
    )


def read_chat(output=None, history=None, attributes=None, **options):
    content = {"gen_ai.output.messages": output, "gen_ai.input.messages": history}
    content = {key: json.dumps(value) for key, value in content.items() if value is not None}
    return read_span({"gen_ai.operation.name": "chat"} | content | (attributes or {}), **options).exchange


def read_log(name, body=None, attributes=None, time=5, trace_id=TRACE):
    return read_batch(
        Batch(logs=[LogRecord(trace_id, SPAN, name, time, body, attributes or {}, Source({}, "app"))])
    )


def batches(path):
    signal = "logs" if ".logs." in path.name else "traces"
    return [decode(line, signal, "json") for line in gzip.decompress(path.read_bytes()).splitlines()]


def read_capture(path):
    return sorted(
        (event for batch in batches(path) for event in read_batch(batch)), key=lambda event: event.start
    )
