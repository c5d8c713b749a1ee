from random import Random

import msgspec
import pytest
from msgspec import to_builtins

from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.model.errors import InputError
from tests.support.mutations import mutate_bytes, mutate_document
from tests.support.otlp_requests import PARENT, as_json, as_protobuf, log, logs, nested, span, traces

FUZZ_ROUNDS = 300
VALUES = [
    {"intValue": "1"},
    {"doubleValue": 0.5},
    {"arrayValue": {"values": [{"boolValue": True}]}},
    nested(2),
]
ATTRIBUTES = [{"key": str(number), "value": value} for number, value in enumerate(VALUES)]
EVENT = {"name": "e", "timeUnixNano": "1", "attributes": ATTRIBUTES[:1]}
SEEDS = {
    "traces": traces(
        span(parentSpanId=PARENT, kind=2, flags=1, attributes=ATTRIBUTES, events=[EVENT], status={"code": 2})
    ),
    "logs": logs(log(attributes=ATTRIBUTES, body=nested(1))),
}


@pytest.mark.parametrize("signal", SEEDS)
def test_damaged_requests_are_refused_or_give_storable_records(signal):
    random = Random(signal)
    seed = SEEDS[signal]
    text, binary = as_json(seed), as_protobuf(seed)
    read = 0
    for _ in range(FUZZ_ROUNDS):
        for body, encoding in (
            (as_json(mutate_document(random, seed)), "json"),
            (mutate_bytes(random, text), "json"),
            (mutate_bytes(random, binary), "protobuf"),
        ):
            try:
                batch = decode(body, signal, encoding)
            except InputError:
                continue
            read += 1
            msgspec.msgpack.encode(to_builtins(batch))
    assert read > FUZZ_ROUNDS / 4
