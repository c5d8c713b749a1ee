import json

import pytest

from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ingest.otlp.split import split_by_trace
from cleanstretch.model import limits
from cleanstretch.model.errors import TooLargeError
from cleanstretch.model.events import LOST_SPAN
from tests.support.otlp_requests import ENCODERS, TRACE, as_json, attribute, log, logs, nested, span, traces

OTHER = "ab" * 16
each_encoding = pytest.mark.parametrize("encoding", ENCODERS)


def sized(number, size):
    text = attribute({"stringValue": "x" * size})
    return span(traceId=[TRACE, OTHER][number % 2], spanId=f"{number + 1:016x}", attributes=text)


@each_encoding
@pytest.mark.parametrize("max_bytes", [480, 1000, 1_000_000])
def test_pieces_fit_and_hold_each_trace_in_order(encoding, max_bytes):
    request = traces(*(sized(number, number * 7) for number in range(40)))
    request["resourceSpans"] += traces(span(status={"code": 2}, droppedEventsCount=2))["resourceSpans"]
    body = ENCODERS[encoding](request)
    pieces, rejected, _ = split_by_trace(body, "traces", encoding, max_bytes)

    assert rejected == 0
    assert max(len(piece) for _, piece in pieces) <= max_bytes
    assert (len(pieces) == 2) is (max_bytes == 1_000_000)
    for trace_id in (TRACE, OTHER):
        joined = b"".join(piece for key, piece in pieces if key == trace_id)
        sent = [span for span in decode(body, "traces", encoding).spans if span.trace_id == trace_id]
        assert decode(joined, "traces", "protobuf").spans == sent


@each_encoding
def test_invalid_and_oversized_spans_are_counted(encoding):
    body = ENCODERS[encoding](traces(sized(1, 5000), span()))
    pieces, rejected, reason = split_by_trace(body, "traces", encoding, 1000)
    assert ([key for key, _ in pieces], rejected) == ([TRACE, OTHER], 1)
    assert [one.span_id for one in decode(pieces[1][1], "traces", "protobuf").spans] == [LOST_SPAN]
    assert "too large" in reason
    assert split_by_trace(ENCODERS[encoding](traces(span(traceId=""))), "traces", encoding, 1000)[:2] == (
        [],
        1,
    )


@each_encoding
def test_logs_outside_a_trace_have_no_key(encoding):
    body = ENCODERS[encoding](logs(log(body=nested(2), eventName="e"), log(traceId="", spanId="")))
    pieces = split_by_trace(body, "logs", encoding, 1000).pieces
    assert [key for key, _ in pieces] == [TRACE, ""]
    assert decode(b"".join(piece for _, piece in pieces), "logs", "protobuf") == decode(
        body, "logs", encoding
    )


@pytest.mark.parametrize("levels", [30, 31, limits.NESTING])
def test_a_value_too_deep_for_protobuf_travels_as_json_text(levels):
    body = as_json(traces(span(events=[{"attributes": attribute(nested(levels))}])))
    ((_, piece),) = split_by_trace(body, "traces", "json", 10_000).pieces
    value = decode(piece, "traces", "protobuf").spans[0].events[0].attributes["a"]
    sent = decode(body, "traces", "json").spans[0].events[0].attributes["a"]
    assert (value if levels == 30 else json.loads(value)) == sent


def test_a_resource_cannot_be_multiplied_without_bound(monkeypatch):
    request = traces(*(span(traceId=f"{number + 1:032x}") for number in range(100)))
    request["resourceSpans"][0]["resource"] = {"attributes": attribute({"stringValue": "x" * 20_000})}
    monkeypatch.setattr(limits, "REQUEST_BYTES", 50_000)
    with pytest.raises(TooLargeError, match="repeats"):
        split_by_trace(as_json(request), "traces", "json", 30_000)
