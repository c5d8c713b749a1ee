"""A run's journal grows in step with its calls, and gives back what it was given."""

import random

import pytest

from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables import repeats
from cleanstretch.model.events import Kind, Message
from tests.support import refunds
from tests.support.pipeline import Pipeline
from tests.support.spans import RunBuilder


def run_of(calls, seed=0, **options):
    chance, run = random.Random(seed), RunBuilder(**options)
    for number in range(calls):
        run.call("get_order", {"order_id": f"A{number}"}, {"notes": chance.randbytes(400).hex()})
    return run


def rewritten(run, rewrite):
    for event in run.events:
        if event.kind is Kind.MODEL:
            event.exchange.input = rewrite(event.exchange.input)
    return run.events


def side_by_side(calls):
    first = run_of(calls)
    return [
        event
        for pair in zip(first.events, run_of(calls, 1, trace_id=first.trace_id).events, strict=True)
        for event in pair
    ]


SHAPES = {
    "in order": lambda calls: run_of(calls).events,
    "backwards": lambda calls: run_of(calls).events[::-1],
    "two agents": side_by_side,
    "older half dropped": lambda calls: rewritten(run_of(calls), lambda all: all[:1] + all[len(all) // 2 :]),
    "one growing prompt": lambda calls: rewritten(
        run_of(calls), lambda all: [Message("user", repr(all)[:-1])]
    ),
}


def stored_bytes(pipeline):
    return sum(len(row) for _, row in scan_all(pipeline.context.store, Table.EVENTS))


@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_calls_take_about_four_times_the_bytes(tmp_path, shape):
    def size_of(calls):
        pipeline, events = Pipeline.in_folder(tmp_path / str(calls)), SHAPES[shape](calls)
        for number, event in enumerate(events):
            pipeline.journal([event])
            if number == calls:
                pipeline.restart()
        trace, _, _ = pipeline.ledger.journalled(events[0].trace_id)
        assert list(trace.spans.values()) == events
        return stored_bytes(pipeline)

    assert size_of(48) < 6 * size_of(12)  # Stored whole, it is over 12 times.


def test_a_closed_run_keeps_only_its_chunks_and_an_expired_one_nothing(tmp_path):
    pipeline, run = Pipeline.in_folder(tmp_path, "version: 1\nretention: {receipts: 1m}"), run_of(12)
    for event in run.end():
        pipeline.send([event])
    pipeline.settle()
    assert len(pipeline.context.store.scan(Table.EVENTS, limit=99)) == len(run.events)
    pipeline.ledger.amend(run.trace_id, run.events[-2:-1])
    assert len(pipeline.ledger.run(run.run_id).steps) == 12
    refunds.live_through(pipeline, 3)
    assert stored_bytes(pipeline) == 0


@pytest.mark.parametrize("seed", range(5))
def test_any_bytes_come_back(seed):
    chance, remembered, restored, saved = random.Random(seed), None, [], 0
    blocks = [b"\xa4role" + chance.randbytes(chance.choice([0, 9, 40, 1019, 3000])) for _ in range(12)]
    for number in range(40):
        plain = b"\x90" + b"".join(chance.choices(blocks, k=chance.randrange(12)))
        stored, remembered = repeats.shorten(plain, number, remembered)
        restored.append(repeats.restore(stored, restored))
        assert restored[-1] == plain
        saved += len(plain) - len(stored)
    assert saved > 0
