import random

import pytest

from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError
from cleanstretch.server.single.routing import divide, owner_of
from tests.support.exports import attributes
from tests.support.otlp_requests import TRACE, as_json, as_protobuf, log, logs, span, traces


def mixed_request():
    rng = random.Random(0)
    resources = [
        {
            "resource": {"attributes": attributes({"service.name": service})},
            "scopeSpans": [
                {
                    "scope": {"name": scope},
                    "spans": [span(traceId=f"{rng.randrange(1, 9):032x}", name=str(at)) for at in range(9)],
                }
                for scope in "xy"
            ],
        }
        for service in "ab"
    ]
    return as_protobuf({"resourceSpans": resources})


@pytest.mark.parametrize("workers", [2, 3, 16])
def test_each_worker_gets_its_own_spans_in_order_with_their_resource_and_scope(workers):
    body = mixed_request()
    sent = decode(body, "traces", "protobuf").spans
    parts = divide(body, "traces", "protobuf", workers)
    assert len(parts) > 1
    for worker in range(workers):
        own = [one for one in sent if owner_of(one.trace_id, workers) == worker]
        assert decode(parts.get(worker, b""), "traces", "protobuf").spans == own


@pytest.mark.parametrize(
    ("body", "signal", "encoding"),
    [
        (as_json(traces(span())), "traces", "json"),
        (as_protobuf(traces(span())), "traces", "protobuf"),
        (as_protobuf(logs(log(traceId=TRACE))), "logs", "protobuf"),
    ],
)
def test_a_request_of_one_trace_goes_whole_to_its_worker(body, signal, encoding):
    assert divide(body, signal, encoding, 7) == {owner_of(TRACE, 7): body}


def test_a_request_that_is_unreadable_or_too_large_is_refused_before_any_part_is_stored(monkeypatch):
    damaged = mixed_request().replace(b"\x2a\x018", b"\x2a\x01\xff")
    with pytest.raises(InputError, match="not valid"):
        divide(damaged, "traces", "protobuf", 2)
    monkeypatch.setattr(limits, "REQUEST_RECORDS", 30)
    with pytest.raises(TooLargeError):
        divide(mixed_request(), "traces", "protobuf", 2)
