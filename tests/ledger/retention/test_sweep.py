from random import Random

import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.retention.removal import EXPIRED
from cleanstretch.ledger.retention.sweep import sweep
from cleanstretch.ledger.storage.store import Table, Tally
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables import findings
from cleanstretch.ledger.tables.facts import FACT
from cleanstretch.model.errors import NotFoundError, PolicyError
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.server.api.reviews import ReviewRequest, review_findings
from tests.support.pipeline import Pipeline
from tests.support.refunds import POLICY, live_through, refund, send
from tests.support.remains import rows_with

AGES = "retention: {spans: 10m, receipts: 20m, flagged: 40m}"
YEAR = 365 * 86_400


@pytest.fixture
def pipeline(tmp_path):
    pipeline = Pipeline.in_folder(tmp_path, POLICY + AGES)
    live_through(pipeline, 1)
    return pipeline


def evidence(pipeline):
    store = pipeline.context.store
    tallies = {tally: store.totals(tally) for tally in (Tally.EVIDENCE, Tally.DAILY)}
    counters = [pipeline.counts(metric) for metric in (catalog.RUNS, catalog.UNREVIEWED_CROSSINGS)]
    return [list(scan_all(store, table)) for table in (Table.FACTS, Table.EVIDENCE)], tallies, counters


def test_spans_go_first_then_receipts_then_flagged_runs_and_the_evidence_stays(pipeline):
    clean, flagged = send(pipeline, refund("CLEAN-1", conversation="chat"), refund("BLIND-1", blind=True))
    store, before = pipeline.context.store, evidence(pipeline)

    live_through(pipeline, 9)
    assert rows_with(store, "CLEAN-1") == {"events", "receipts"}
    live_through(pipeline, 1)
    assert rows_with(store, "CLEAN-1") == {"receipts"}
    assert pipeline.ledger.run(clean.run_id).path == "pass"
    live_through(pipeline, 10)
    assert rows_with(store, "CLEAN-1") == set()
    assert rows_with(store, "BLIND-1") == {"events", "receipts", "findings", "traces"}
    live_through(pipeline, 20)
    assert rows_with(store, "BLIND-1") == set()

    assert evidence(pipeline) == before
    [(_, raised)] = findings.newest(store, findings.UNREVIEWED, limit=10)
    assert (raised.finding.detector, raised.finding.message) == ("write_before_verify", EXPIRED)
    for run in (clean, flagged):
        with pytest.raises(NotFoundError, match="passed its retention"):
            pipeline.ledger.run(run.run_id)
    for table in (Table.RUN_TERMS, Table.CONVERSATIONS, Table.ARRIVALS, Table.FROZEN, Table.FLAGGED):
        assert store.scan(table, limit=1) == []
    assert ("runs",) not in pipeline.counts(catalog.STORED_BYTES)
    assert pipeline.counts(catalog.REMOVED_RECEIPTS) == {("age",): 2}


@pytest.mark.parametrize("minutes", [11, 21, 90])
def test_a_run_sent_again_after_it_froze_is_counted_as_dropped_and_not_twice(pipeline, minutes):
    [run] = send(pipeline, refund())
    live_through(pipeline, minutes)
    before = evidence(pipeline)
    pipeline.send(run.events)
    pipeline.settle()
    assert evidence(pipeline) == before
    assert pipeline.counts(catalog.DROPPED_SPANS) == {("frozen",): len(run.events)}


def test_a_crossing_can_be_dismissed_after_its_receipt_is_gone(pipeline):
    *_, blind = send(pipeline, refund(), refund(), refund(blind=True))
    [finding] = pipeline.ledger.run(blind.run_id).findings
    live_through(pipeline, 41)
    review_findings.handle(
        pipeline.caller, ReviewRequest("dismissed", "A false alarm.", "lead", [finding.id])
    )
    assert pipeline.counts(catalog.UNREVIEWED_CROSSINGS) == {}
    assert pipeline.counts(catalog.RUN_VERDICTS) == {("support-agent", "production", "pass", "unknown"): 3}


def test_a_run_that_is_still_going_is_kept(pipeline):
    run = refund(ended=False)
    for _ in range(25):
        pipeline.send([run.tool("get_order", {"order_id": run.now, "tenant_id": "acme"}, {}), *run.events])
        live_through(pipeline, 1)
    assert len(pipeline.ledger.run(run.trace_id).steps) == 27


@pytest.mark.parametrize("steps", [[YEAR], [-YEAR], [YEAR, -YEAR], [-YEAR, YEAR], [3600] * 600])
def test_a_clock_that_steps_deletes_nothing_early(pipeline, steps, caplog):
    clock, offset = pipeline.ledger.clock, 0
    pipeline.ledger.clock = lambda: clock() + offset * 10**9
    runs = []
    for step in [0, *steps]:
        offset += step
        list(sweep(pipeline.ledger))
        if len(runs) < 3:
            runs += send(pipeline, refund())
    live_through(pipeline, 9)
    assert pipeline.counts(catalog.FROZEN_RUNS) == {}
    assert len(pipeline.receipts()) == len(runs)
    assert "does not count toward retention" in caplog.text


def test_retention_goes_on_after_downtime(pipeline):
    send(pipeline, refund())
    live_through(pipeline, 15)
    pipeline.now += YEAR
    live_through(pipeline, 4)
    assert len(pipeline.receipts()) == 1
    live_through(pipeline, 3)
    assert pipeline.receipts() == []


def test_a_clock_that_steps_keeps_spans_that_wait_for_their_agent(pipeline):
    run = refund()
    pipeline.send([run.span(0, parent="f" * 16)])
    pipeline.wait(3)
    pipeline.wait(YEAR)
    assert pipeline.counts(catalog.DROPPED_SPANS) == {}


@pytest.mark.parametrize("start", [1, 2**63 - 10**10])
def test_a_runs_age_is_from_its_arrival_whatever_its_spans_say(pipeline, start):
    send(pipeline, refund(start=start))
    live_through(pipeline, 19)
    assert len(pipeline.receipts()) == 1
    live_through(pipeline, 1)
    assert pipeline.receipts() == []


def test_the_file_stops_growing_and_flagged_runs_outlast_the_others(tmp_path):
    pipeline = Pipeline.in_folder(tmp_path, POLICY + "retention: {size: 2MB}")
    random, sizes, runs = Random(0), [], []
    for _ in range(16):
        batch = [refund(filler=random.randbytes(8000).hex()) for _ in range(29)] + [refund(blind=True)]
        pipeline.send([event for run in batch for event in run.events])
        pipeline.wait(3)
        runs += batch
        list(sweep(pipeline.ledger))
        assert sum(pipeline.counts(catalog.STORED_BYTES).values()) <= 2_100_000
        with pipeline.context.store._connection() as db:
            sizes.append(db.execute("SELECT * FROM pragma_page_count, pragma_page_size").fetchone())
    halfway, finally_ = (pages * size for pages, size in (sizes[7], sizes[-1]))
    assert finally_ < min(halfway * 1.1, 4_000_000)
    clean, flagged = (pipeline.receipts(path=path) for path in ("pass", "fail"))
    assert flagged[0].trace_id < clean[0].trace_id
    assert clean[-1].run_id == runs[-2].run_id
    kept = [FACT.decode(row) for _, row in scan_all(pipeline.context.store, Table.FACTS)]
    assert sum(1 + fact.folded for fact in kept) == len(runs)
    assert pipeline.counts(catalog.REMOVED_RECEIPTS) == {("size",): len(runs) - len(clean) - len(flagged)}


def test_two_sweeps_at_once_remove_each_run_once(pipeline):
    pipeline.send([event for _ in range(250) for event in refund().events])
    pipeline.wait(3)
    for _ in range(3):
        pipeline.now += 500
        list(zip(sweep(pipeline.ledger), sweep(pipeline.ledger), strict=False))
    live_through(pipeline, 1)
    assert pipeline.counts(catalog.REMOVED_RECEIPTS) == {("age",): 250}
    assert pipeline.counts(catalog.FROZEN_RUNS) == {(): 250}


@pytest.mark.parametrize(
    ("keys", "days", "size"),
    [
        ("{}", (14, 30, 180), 10**10),
        ("{receipts: 7d, size: 1.5 GiB}", (7, 7, 180), 3 << 29),
        ("{receipts: 365d, size: 500mb}", (14, 365, 365), 5 * 10**8),
    ],
)
def test_defaults_give_way_to_what_is_set(keys, days, size):
    retention = parse_policy(f"version: 1\nretention: {keys}").retention
    assert (tuple(age / 86_400 for age in retention.ages), retention.size) == (days, size)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("{size: 10}", "not a size"),
        ("{size: '1,5GB'}", "not a size"),
        ("{receipts: 30}", "needs a unit"),
        ("{spans: 60d}", "longer than `receipts`"),
        ("{flagged: 7d}", "shorter than `receipts`"),
    ],
)
def test_a_setting_that_could_delete_by_mistake_is_refused(keys, problem):
    with pytest.raises(PolicyError, match=problem):
        parse_policy(f"version: 1\nretention: {keys}")
