"""A partition's promises need only a `Store`, so they are tested here on SQLite, with no Kafka."""

from typing import NamedTuple

import pytest

from cleanstretch.grading.engine import Timing, engine
from cleanstretch.grading.engine.tail import Tail
from cleanstretch.ingest.intake import Intake
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Changes, Table
from cleanstretch.ledger.tables import receipts
from cleanstretch.ledger.tables.leases import FencedError, claims
from cleanstretch.ledger.tables.set_aside import latest_set_aside
from cleanstretch.model import limits
from cleanstretch.model.errors import StorageError
from cleanstretch.server.cluster.shard import Shard
from cleanstretch.server.metrics.process import ProcessMetrics
from tests.support.captures import SUPPORT_POLICY
from tests.support.pipeline import Pipeline
from tests.support.sdk_runs import make_runs, request_of, verdicts

TOPIC = "otlp_spans"


class Message(NamedTuple):
    offset: int
    value: bytes | None
    key: bytes | None = None
    timestamp: int = 0


@pytest.fixture
def ledger(tmp_path):
    return Pipeline.in_folder(tmp_path, SUPPORT_POLICY.read_text())


def claim(ledger, owner="worker", partition=0):
    return Shard(ledger.context, partition, owner, Timing(), ProcessMetrics(), 0)


def feed(shard, *values):
    messages = [Message(offset, value) for offset, value in enumerate(values, shard.offset(TOPIC))]
    shard.take(TOPIC, "traces", messages, 0)


def settle(shard, until=10, behind=False):
    for now in (0, until):
        while shard.next_due <= now:
            shard.advance(now, behind=behind)


def kept(ledger):
    return verdicts(ledger.receipts())


def test_the_next_owner_carries_on_from_the_offset_with_the_open_runs(ledger):
    [run] = make_runs(1)
    feed(claim(ledger, "first"), request_of(run.calls))
    second = claim(ledger, "second")
    assert (second.offset(TOPIC), claim(ledger, partition=1).offset(TOPIC)) == (1, 0)
    feed(second, request_of([run.top]))
    settle(second)
    assert kept(ledger) == verdicts([run])
    assert (claims(ledger.context.store)[0].owner, second.offset(TOPIC)) == ("second", 2)


@pytest.mark.parametrize(
    "act",
    [
        lambda shard, run: feed(shard, request_of([run.top])),
        lambda shard, run: settle(shard, until=1000),
        lambda shard, run: shard.store.verify(),
    ],
    ids=["journal", "close", "verify"],
)
def test_a_former_owner_can_change_nothing(ledger, act):
    [run] = make_runs(1)
    former = claim(ledger)
    feed(former, request_of(run.calls))
    claim(ledger)  # The same name: a process may lose a partition and get it back.
    with pytest.raises(FencedError):
        act(former, run)
    assert (kept(ledger), ledger.counts(catalog.SPANS)) == ([], {(): 2})


@pytest.mark.parametrize("applied", [True, False])
def test_a_commit_of_unknown_fate_counts_once_after_a_new_claim(ledger, monkeypatch, applied):
    [run] = make_runs(1)
    shard, store = claim(ledger), ledger.context.store
    commit = store.commit

    def fail(changes):
        if applied:
            commit(changes)
        raise StorageError("gone")

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", fail)
        with pytest.raises(StorageError):
            feed(shard, request_of(run.spans))
    shard = claim(ledger)
    assert shard.offset(TOPIC) == applied
    feed(shard, *[request_of(run.spans)][shard.offset(TOPIC) :])
    settle(shard)
    assert (kept(ledger), ledger.counts(catalog.SPANS)) == (verdicts([run]), {(): 3})


def test_an_owner_notices_that_the_store_lost_a_commit_that_only_closed_runs(ledger):
    shard, store = claim(ledger), ledger.context.store
    feed(shard, request_of(make_runs(1)[0].spans))
    before = dict(store.scan(Table.META, limit=99))
    settle(shard)
    shard.store.verify()
    store.commit(Changes({Table.META: before}))
    with pytest.raises(FencedError):
        shard.store.verify()


def test_only_the_latest_unreadable_messages_are_listed_and_all_are_counted(ledger):
    shard, count = claim(ledger), limits.SET_ASIDE_MESSAGES + 5
    feed(shard, *[b"\xff\xff"] * count)
    assert [each.offset for each in latest_set_aside(shard.store)] == list(range(5, count))
    assert (ledger.counts(catalog.POISON_MESSAGES), shard.offset(TOPIC)) == ({(): count}, count)


@pytest.mark.parametrize(
    ("owner", "name", "traces_in"),
    [
        (Intake, "read", lambda _, batch: {span.trace_id for span in batch.spans}),
        (engine, "grade_trace", lambda trace, *_: {trace.trace_id}),
        (receipts, "key_for", lambda receipt: {receipt.trace_id}),
    ],
    ids=["reading", "grading", "storing"],
)
def test_a_fault_that_one_trace_provokes_spares_the_others(
    ledger, monkeypatch, caplog, owner, name, traces_in
):
    runs = make_runs(5)
    bad, real = runs.pop(2), getattr(owner, name)

    message = "a value before redaction" if owner is Intake else "a fault"

    def faulty(*arguments):
        if bad.run_id[:32] in traces_in(*arguments):
            raise ValueError(message)
        return real(*arguments)

    monkeypatch.setattr(owner, name, faulty)
    shard = claim(ledger)
    feed(shard, *(request_of(run.spans) for run in (*runs[:2], bad, *runs[2:])))
    settle(shard)
    settle(claim(ledger))
    assert kept(ledger) == verdicts(runs)
    assert (ledger.counts(catalog.POISON_MESSAGES), ledger.counts(catalog.OPEN_TRACES)) == ({(): 1}, {})
    assert "ValueError" in caplog.text
    assert "before redaction" not in caplog.text


def test_a_run_is_idle_only_when_no_backlog_could_hold_its_spans(ledger):
    shard = claim(ledger)
    feed(shard, request_of(make_runs(1)[0].calls))
    settle(shard, until=1000, behind=True)
    assert kept(ledger) == []
    settle(shard, until=1000 + Timing().idle_timeout)
    assert [path for _, path in kept(ledger)] == ["unknown"]


def test_a_trace_that_is_split_over_partitions_is_still_one_run(ledger):
    [run] = make_runs(1)
    old, new = claim(ledger, partition=0), claim(ledger, partition=1)
    feed(old, request_of(run.calls))
    settle(old)
    feed(new, request_of([run.top]))
    for shard in (new, old, new):
        settle(shard, until=1000)
        settle(shard, until=2000)
    assert kept(ledger) == verdicts([run])
    assert (sum(ledger.counts(catalog.RUNS).values()), ledger.counts(catalog.OPEN_TRACES)) == (1, {})


def test_a_shard_says_when_it_is_full(ledger, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_TRACES", 2)
    shard = claim(ledger)
    feed(shard, *(request_of(run.spans) for run in make_runs(2)))
    assert shard.full
    settle(shard)
    assert not shard.full


def test_a_fault_in_a_growing_run_is_retried_from_the_journal(ledger, monkeypatch):
    [run] = make_runs(1)
    shard = claim(ledger)
    feed(shard, request_of(run.calls[:1]))
    settle(shard, until=0)
    monkeypatch.setattr(Tail, "extend", lambda *_: 1 / 0)
    feed(shard, request_of([*run.calls[1:], run.top]))
    settle(shard)
    assert (kept(ledger), ledger.counts(catalog.POISON_MESSAGES)) == (verdicts([run]), {})


def test_a_turn_that_cannot_be_graded_again_does_not_hold_up_the_others(ledger, monkeypatch):
    runs = make_runs(3)
    shard = claim(ledger)
    feed(shard, *(request_of(run.spans) for run in runs))
    settle(shard)
    traces, regraded = sorted(run.run_id[:32] for run in runs), set()

    def regrade(entry, record):
        assert record.trace_id != traces[1]
        regraded.add(record.trace_id)

    monkeypatch.setattr("cleanstretch.ledger.revisions.ledger.regrade", regrade)
    ledger.context.store.commit(Changes({Table.STALE: dict.fromkeys(traces, b"")}))
    settle(shard, until=20)
    assert (regraded, shard.store.scan(Table.STALE, limit=9)) == ({traces[0], traces[2]}, [])
    assert ledger.counts(catalog.POISON_MESSAGES) == {(): 1}


def test_a_run_cannot_pass_when_one_of_its_messages_is_set_aside(ledger):
    [run] = make_runs(1, kinds=["clean"])
    shard = claim(ledger)
    shard.take(TOPIC, "traces", [Message(0, b"\xff\xff", run.run_id[:32].encode())], 0)
    feed(shard, request_of(run.spans))
    settle(shard, until=1000)
    assert kept(ledger) == [(run.run_id, "unknown")]


def test_a_read_that_waits_in_a_backlog_is_waited_for(ledger):
    [run] = make_runs(1, kinds=["clean"])
    read, write = run.calls
    shard = claim(ledger)
    feed(shard, request_of([write, run.top]))
    shard.expect_stragglers(0)
    settle(shard, until=5)
    feed(shard, request_of([read]))
    settle(shard, until=20)
    assert (kept(ledger), ledger.counts(catalog.FINDINGS)) == (verdicts([run]), {})
