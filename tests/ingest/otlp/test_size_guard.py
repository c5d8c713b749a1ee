import tracemalloc
from random import Random

import pytest

from cleanstretch.ingest.otlp.decode import check_request, decode
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError
from tests.support.mutations import mutate_bytes
from tests.support.otlp_requests import ENCODERS, attribute, log, logs, span, traces

each_encoding = pytest.mark.parametrize("encoding", ENCODERS)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_RECORDS", 20)
    monkeypatch.setattr(limits, "REQUEST_PARTS", 400)


@each_encoding
@pytest.mark.parametrize(
    ("signal", "request_of"),
    [
        ("traces", lambda count: traces(*[span()] * count)),
        ("traces", lambda count: traces(*[{}] * count)),
        ("traces", lambda count: {"resourceSpans": [{}] * count}),
        ("traces", lambda count: {"resourceSpans": traces(span())["resourceSpans"] * count}),
        ("logs", lambda count: logs(*[log()] * count)),
    ],
)
def test_records_are_taken_up_to_the_limit(small_limits, encoding, signal, request_of):
    decode(ENCODERS[encoding](request_of(20)), signal, encoding)
    with pytest.raises(TooLargeError, match="20 records"):
        decode(ENCODERS[encoding](request_of(21)), signal, encoding)


@each_encoding
@pytest.mark.parametrize(
    "span_of",
    [
        lambda count: span(events=[{}] * count),
        lambda count: span(links=[{}] * count),
        lambda count: span(attributes=attribute({"arrayValue": {"values": [{}] * count}})),
    ],
)
def test_parts_are_taken_up_to_the_limit(small_limits, encoding, span_of):
    decode(ENCODERS[encoding](traces(span_of(370))), "traces", encoding)
    with pytest.raises(TooLargeError, match="400 keys"):
        decode(ENCODERS[encoding](traces(span_of(401))), "traces", encoding)


@each_encoding
def test_long_text_is_not_mistaken_for_parts(small_limits, encoding):
    body = ENCODERS[encoding](traces(span(attributes=attribute({"stringValue": "\n\x12" * 5000}))))
    assert len(decode(body, "traces", encoding).spans) == 1


def test_a_flood_of_empty_spans_is_refused_before_it_is_parsed():
    body = b'{"resourceSpans": [{"scopeSpans": [{"spans": [' + b"{}," * 5_000_000 + b"{}]}]}]}"
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            decode(body, "traces", "json")
        assert tracemalloc.get_traced_memory()[1] < len(body)
    finally:
        tracemalloc.stop()


@each_encoding
def test_damage_is_left_for_the_parser_to_report(small_limits, encoding):
    random, body = Random(0), ENCODERS[encoding](traces(*[span(events=[{}] * 30)] * 12))
    read = 0
    for _ in range(300):
        damaged = mutate_bytes(random, body)
        try:
            check_request(damaged, "traces", encoding)
            read += bool(decode(damaged, "traces", encoding).spans)
        except InputError:
            continue
    assert read
