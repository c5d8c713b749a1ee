import gzip
import json
import re
from pathlib import Path

import pytest

from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ingest.otlp.json_schema import parse_usual
from cleanstretch.ingest.otlp.records import Batch, LogRecord, Source, Span, SpanEvent
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError
from cleanstretch.model.events import LOST_SPAN
from tests.support.otlp_requests import (
    ENCODERS,
    PARENT,
    SPAN,
    TRACE,
    as_json,
    as_protobuf,
    attribute,
    log,
    logs,
    nested,
    span,
    traces,
    with_base64_ids,
)

SOURCE = Source({"service.name": "shop"}, "lib")
FULL = traces(
    span(
        parentSpanId=PARENT,
        kind=2,
        traceState="ot=th:8",
        attributes=attribute({"intValue": "7"}),
        events=[{"name": "e", "timeUnixNano": "3", "attributes": attribute({"boolValue": True})}],
        status={"code": 2, "message": "no"},
    )
)


@pytest.fixture(params=ENCODERS)
def read(request):
    return lambda body, signal="traces": decode(ENCODERS[request.param](body), signal, request.param)


def read_json(request):
    return decode(as_json(request), "traces", "json")


def test_every_field_of_a_span(read):
    times = 1700000000000000001, 1700000000000000002
    events = [SpanEvent("e", 3, {"a": True})]
    assert read(FULL).spans == [
        Span(
            TRACE, SPAN, PARENT, "work", *times, {"a": 7}, SOURCE, events, True, "no", True, False, "ot=th:8"
        )
    ]


def test_both_encodings_of_each_capture_are_equal():
    captures = sorted((Path(__file__).parents[2] / "data").glob("traces*/*/clean.*jsonl.gz"))
    assert len(captures) > 15
    for path in captures:
        signal = "logs" if ".logs." in path.name else "traces"
        for line in gzip.decompress(path.read_bytes()).splitlines():
            batch = decode(line, signal, "json")
            assert batch.spans or batch.logs
            assert batch == decode(as_protobuf(json.loads(line)), signal, "protobuf"), path
            assert parse_usual(line), "real exporters must stay on the fast path"


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ({"stringValue": ""}, ""),
        ({"intValue": 0}, 0),
        ({"intValue": "-9223372036854775808"}, -(2**63)),
        ({"intValue": 3.0}, 3),
        ({"boolValue": False}, False),
        ({"doubleValue": 2}, 2.0),
        ({"doubleValue": "NaN"}, "NaN"),
        ({"doubleValue": "-Infinity"}, "-Infinity"),
        ({"bytesValue": "AAH/"}, "AAH/"),
        ({}, None),
        ({"arrayValue": {}}, []),
        ({"kvlistValue": {}}, {}),
        ({"arrayValue": {"values": [{"stringValue": ""}, {}, nested(1)]}}, ["", None, {"a": "core"}]),
    ],
)
def test_values(read, value, plain):
    found = read(traces(span(attributes=attribute(value)))).spans[0].attributes["a"]
    assert (found, type(found)) == (plain, type(plain))


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ({"doubleValue": float("nan")}, "NaN"),
        ({"doubleValue": None}, None),
        ({"intValue": 1e21}, 1e21),
        ({"intValue": 10**400}, "Infinity"),
        ({"stringValue": "cut \ud83d"}, "cut \ufffd"),
    ],
)
def test_values_that_only_json_senders_write(value, plain):
    assert read_json(traces(span(attributes=attribute(value)))).spans[0].attributes == {"a": plain}


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(TRACE, TRACE.upper()).replace(PARENT, PARENT.upper()),
        lambda text: json.dumps(with_base64_ids(json.loads(text))),
        lambda text: json.dumps(with_base64_ids(json.loads(text))).replace('="', '"').replace('="', '"'),
        lambda text: re.sub(r'"(\d+)"', r"\1", text),
        lambda text: re.sub(r"(?<=[a-z])[A-Z]", lambda letter: f"_{letter[0].lower()}", text),
        lambda text: text.replace("intValue", "int_value"),
        lambda text: text.replace('"kind": 2', '"kind": "SPAN_KIND_SERVER"'),
        lambda text: text.replace('"code": 2', '"code": "STATUS_CODE_ERROR"'),
        lambda text: text.replace('"name"', '"future": {"name": [1]}, "flags": null, "name"'),
        lambda text: text.replace("resourceSpans", "batches").replace('"scope"', '"instrumentationLibrary"'),
        lambda text: "\ufeff" + text,
    ],
)
def test_other_spellings_of_json(respell):
    usual = json.dumps(FULL)
    assert respell(usual) != usual
    assert decode(respell(usual).encode(), "traces", "json") == read_json(FULL)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"traceId": ""}, "trace id"),
        ({"traceId": "0" * 32}, "trace id"),
        ({"traceId": SPAN}, "trace id"),
        ({"spanId": "0" * 16}, "span's id"),
        ({"parentSpanId": "abcd"}, "parent id"),
        ({"endTimeUnixNano": str(2**63)}, "times"),
    ],
)
def test_a_bad_span_is_counted_and_the_rest_kept(read, fields, cause):
    batch = read(traces(span(**fields), span()))
    stand_in = [] if cause == "trace id" else [LOST_SPAN]
    assert ([one.span_id for one in batch.spans], batch.rejected) == ([*stand_in, SPAN], 1)
    assert cause in batch.rejection


@pytest.mark.parametrize("text", ["z" * 16, " " * 16, "é" * 16, "ab cd ef 01 2345", "====", "="])
def test_a_parent_id_that_is_not_hex_never_makes_a_root(text):
    assert read_json(traces(span(parentSpanId=text))).rejected == 1


def test_a_parent_of_zeros_is_no_parent(read):
    (root,) = read(traces(span(parentSpanId="0" * 16, kind=2))).spans
    assert (root.parent_id, root.remote_parent) == ("", False)


@pytest.mark.parametrize(
    ("flags", "kind", "remote"), [(0x301, 1, True), (0x101, 2, False), (1, 5, True), (0, 3, False)]
)
def test_flags_outrank_the_kind_on_a_remote_parent(read, flags, kind, remote):
    assert read(traces(span(parentSpanId=PARENT, flags=flags, kind=kind))).spans[0].remote_parent is remote


@pytest.mark.parametrize(
    "fields",
    [{"droppedAttributesCount": 1}, {"droppedEventsCount": 1}, {"events": [{"droppedAttributesCount": 1}]}],
)
def test_dropped_data_marks_the_span(read, fields):
    assert read(traces(span(**fields))).spans[0].lossy


def test_a_value_past_the_nesting_limit_is_dropped_and_marks_the_span():
    attributes = attribute(nested(limits.NESTING + 1), "deep") + attribute(nested(limits.NESTING), "fits")
    (found,) = read_json(traces(span(attributes=attributes))).spans
    assert (list(found.attributes), found.lossy) == (["fits"], True)


def test_endless_nesting_is_refused():
    value = b'{"arrayValue":{"values":[' * 50_000
    with pytest.raises(TooLargeError, match="nested"):
        decode(as_json(traces(span(attributes=attribute("@")))).replace(b'"@"', value), "traces", "json")


def test_log_records(read):
    named = log(timeUnixNano="0", observedTimeUnixNano="9", traceId="0" * 32)
    named["attributes"] = attribute({"stringValue": "old"}, "event.name")
    batch = read(logs(log(eventName="new"), named, log(spanId="ab")), "logs")
    assert batch.logs == [
        LogRecord(TRACE, SPAN, "new", 5, "hi", {}, SOURCE),
        LogRecord("", "", "old", 9, "hi", {"event.name": "old"}, SOURCE),
    ]
    assert batch.rejected == 1


@pytest.mark.parametrize(("body", "encoding"), [(b"", "protobuf"), (b"", "json"), (b"{}", "json")])
def test_an_empty_request_succeeds(body, encoding):
    assert decode(body, "traces", encoding) == Batch()


@pytest.mark.parametrize(
    ("body", "encoding", "cause"),
    [
        (b"\x0a\xff", "protobuf", "not valid OTLP protobuf"),
        (b'{"resourceSpans": [', "json", "not valid JSON"),
        (b"[]", "json", "Expected `object`"),
        (as_json(traces(span(name=3))), "json", r"spans\[0\].name"),
        (as_json(logs(log())), "json", "/v1/logs"),
    ],
)
def test_an_unreadable_request_names_the_cause(body, encoding, cause):
    with pytest.raises(InputError, match=cause):
        decode(body, "traces", encoding)


def test_a_request_past_the_size_limit(monkeypatch, read):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 50)
    with pytest.raises(TooLargeError):
        read(FULL)
