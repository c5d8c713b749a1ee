import time

import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions.ledger import regrade
from cleanstretch.ledger.tables.kafka_gaps import latest_gaps
from cleanstretch.ledger.tables.leases import GapTimes, LastRead
from cleanstretch.model.events import Event
from cleanstretch.server.cluster.gaps import Extent, cause_of_gap, may_have_lost_spans
from tests.server.cluster.test_shard import TOPIC, Message, claim, kept, ledger, settle  # noqa: F401
from tests.support.sdk_runs import make_runs, request_of

SECOND = 10**9
LAST = LastRead(4, SECOND, 7)


@pytest.mark.parametrize(
    ("extent", "cause"),
    [
        (Extent(0, 5, LAST), None),
        (Extent(5, 9), None),
        (Extent(6, 9), "expired"),
        (Extent(9, 9), "expired"),
        (Extent(0, 4), "replaced"),
        (Extent(0, 9, LastRead(4, SECOND, 8)), "replaced"),
        (Extent(0, 9, LastRead(4, 2 * SECOND, 7)), "replaced"),
    ],
)
def test_what_counts_as_a_gap(extent, cause):
    assert cause_of_gap(5, LAST, extent) == cause


@pytest.mark.parametrize(
    ("start", "end", "written", "touched"),
    [
        pytest.param(-10, 10, 15, True, id="began before"),
        pytest.param(1, 10, 15, False, id="began after"),
        pytest.param(-90_000, 10, 15, True, id="a long run"),
        pytest.param(-100, -90, 300, True, id="held up in a Collector"),
        pytest.param(590, 610, 10, True, id="a fast clock"),
        pytest.param(-9010, -9000, 10, True, id="a replay just after"),
        pytest.param(-9010, -9000, 3600, False, id="a replay much later"),
        pytest.param(-600, -590, -580, False, id="read before the gap"),
    ],
)
def test_which_traces_a_gap_may_touch(start, end, written, touched):
    """In seconds from the gap's end."""
    start, end, written, until, read = ((10**6 + each) * SECOND for each in (start, end, written, 0, -500))
    events = [Event("a" * 32, "b" * 16, start=start, end=end)]
    assert may_have_lost_spans(events, written, [GapTimes(until, read)]) is touched


def feed(shard, spans):
    message = Message(shard.offset(TOPIC), request_of(spans), None, time.time_ns() // 10**6 + 1)
    shard.take(TOPIC, "traces", [message], 0)


@pytest.mark.parametrize("topic", [TOPIC, "otlp_logs"])
def test_no_run_that_a_gap_may_touch_passes_even_after_a_restart_and_a_regrade(ledger, topic):  # noqa: F811
    ledger.ledger.clock = time.time_ns
    closed, still_open, unseen, unread = make_runs(4, kinds=["clean"])
    [crossing] = make_runs(1, kinds=["missing_tenant_filter"])
    shard = claim(ledger)
    feed(shard, closed.spans)
    settle(shard)
    feed(shard, [still_open.calls[0], still_open.top])

    shard = claim(ledger)
    beginning = shard.offset(topic) + 3
    for _ in range(2):
        shard.resume(topic, Extent(beginning, beginning), 0)
    [later] = make_runs(1, kinds=["clean"])
    shard = claim(ledger)
    for spans in ([unseen.top, unseen.calls[0]], [unread.calls[1], unread.top], crossing.spans, later.spans):
        feed(shard, spans)
    settle(shard)

    paths = {"pass": [closed, later], "unknown": [still_open, unseen, unread], "fail": [crossing]}
    expected = sorted((run.run_id, path) for path, runs in paths.items() for run in runs)
    assert kept(ledger) == expected
    for run_id, _ in expected:
        ledger.ledger.transact(lambda each, trace=run_id[:32]: regrade(each, each.trace(trace)))
    assert kept(ledger) == expected
    assert "Kafka lost messages" in ledger.ledger.run(unseen.run_id).unchecked[0].reason
    assert ledger.counts(catalog.KAFKA_GAPS) == {("expired",): 1}
    assert (ledger.counts(catalog.EXPIRED_MESSAGES), ledger.counts(catalog.SPANS)) == ({(): 3}, {(): 14})


def test_a_partition_that_had_read_nothing_hears_that_its_topic_is_new(ledger):  # noqa: F811
    ledger.ledger.clock = time.time_ns
    before, cut = make_runs(2, kinds=["clean"])
    busy, quiet = claim(ledger), claim(ledger, partition=1)
    feed(busy, before.spans)
    settle(busy)
    busy.resume(TOPIC, Extent(0, 0), 0)
    quiet.heed_replaced_topics(0)
    feed(quiet, [cut.calls[0], cut.top])
    settle(quiet)
    assert dict(kept(ledger)) == {before.run_id: "pass", cut.run_id: "unknown"}
    assert ([gap.cause for gap in latest_gaps(busy.store)], busy.offset(TOPIC)) == (["replaced"], 0)
