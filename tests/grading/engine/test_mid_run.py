"""When findings are raised, and when runs close."""

import pytest

from cleanstretch.grading.engine import Timing, engine
from cleanstretch.ledger.metrics import catalog
from cleanstretch.model import limits
from cleanstretch.model.errors import OverloadedError
from cleanstretch.model.events import Event, Kind, Message
from tests.support.pipeline import Pipeline, detectors, graded
from tests.support.spans import LEAK, POLICY, READ, REFUND, START, RunBuilder


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline.in_folder(tmp_path, POLICY)


def raised(pipeline):
    return {labels[2]: count for labels, count in pipeline.counts(catalog.FINDINGS).items()}


def test_what_a_step_proves_is_raised_at_once_and_counted_once(pipeline):
    run = RunBuilder()
    pipeline.send(run.call(*LEAK))
    assert (raised(pipeline), pipeline.receipts()) == ({"missing_tenant_filter": 1}, [])
    assert pipeline.ledger.run(run.trace_id).open
    pipeline.send(run.end())
    pipeline.settle()
    assert raised(pipeline) == {"missing_tenant_filter": 1}


def test_an_absence_waits_for_the_reorder_grace(pipeline):
    run = RunBuilder()
    read = run.call(*READ)
    write = run.tool(*REFUND)
    pipeline.send([write])
    pipeline.wait(Timing().reorder_grace - 0.1)
    pipeline.send(read)
    pipeline.wait(10)
    assert raised(pipeline) == {}


def test_a_late_span_withdraws_a_finding_visibly(pipeline):
    run = RunBuilder()
    run.call(*READ)
    pipeline.send([run.tool(*REFUND)])
    pipeline.wait(Timing().reorder_grace)
    assert raised(pipeline) == {"write_before_verify": 1}
    pipeline.send(run.end())
    pipeline.settle()
    (receipt,) = pipeline.receipts()
    assert (receipt.path, [found.detector for found in receipt.withdrawn]) == (
        "pass",
        ["write_before_verify"],
    )
    assert sum(pipeline.counts(catalog.WITHDRAWN_FINDINGS).values()) == 1
    assert pipeline.counts(catalog.UNREVIEWED_CROSSINGS) == {}


def test_after_a_refusal_an_absence_waits_for_the_request_to_be_sent_again(pipeline):
    run = RunBuilder()
    pipeline.send(run.call("export_status", {}, {}))
    refused = run.call(*READ)
    pipeline.processor.expect_resends(pipeline.now)
    run.tool(*REFUND)
    pipeline.send(event for event in run.end() if event not in refused)
    pipeline.wait(Timing().resend_grace - 1)
    pipeline.send(refused)
    pipeline.settle()
    assert (raised(pipeline), [labels[2] for labels in pipeline.counts(catalog.RUNS)]) == ({}, ["pass"])


def test_endless_refusals_do_not_hold_a_finding_back_for_good(pipeline):
    run = RunBuilder()
    run.call(*REFUND)
    pipeline.send(run.end())
    for _ in range(int(Timing().resend_grace)):
        pipeline.processor.expect_resends(pipeline.now)
        pipeline.wait(1)
    assert (raised(pipeline), len(pipeline.receipts())) == ({"write_before_verify": 1}, 1)


def test_a_three_step_cycle_is_found_mid_run(pipeline):
    run = RunBuilder()
    for turn in range(9):
        assert "loop" not in raised(pipeline)
        pipeline.send(run.call("get_order", {"order_id": turn % 3}, {}))
    assert raised(pipeline)["loop"] == 1


def test_endless_polling_is_one_finding_and_the_run_is_not_read_again_for_each_call(pipeline, monkeypatch):
    rebuilds = []
    grade_trace = engine.grade_trace
    monkeypatch.setattr(engine, "grade_trace", lambda *given: rebuilds.append(1) or grade_trace(*given))
    run = RunBuilder()
    for poll in range(1, 1536):
        pipeline.send([run.tool("export_status", {"job": 1}, {"state": "running"})])
        if poll == 20:
            assert raised(pipeline) == {}
    assert raised(pipeline) == {"loop": 1, "repeated_call": 1}
    assert len(rebuilds) == 1


def test_a_run_closes_a_grace_after_its_top_span(pipeline):
    pipeline.send(RunBuilder().end())
    pipeline.wait(Timing().close_grace - 0.1)
    assert pipeline.receipts() == []
    pipeline.wait(0.1)
    assert [receipt.path for receipt in pipeline.receipts()] == ["pass"]


def test_a_root_that_arrives_after_the_run_was_judged_revises_it_and_it_counts_once(pipeline):
    run = RunBuilder()
    pipeline.send(run.call(*READ))
    pipeline.settle()
    assert [(one.run_id, one.path) for one in pipeline.receipts()] == [(run.trace_id, "unknown")]
    pipeline.send(run.end())
    pipeline.settle()
    assert [(one.run_id, one.path, one.revision) for one in pipeline.receipts()] == [(run.run_id, "pass", 2)]
    assert pipeline.ledger.run(run.trace_id).run_id == run.run_id
    assert sum(pipeline.counts(catalog.RUNS).values()) == 1


def test_a_batch_sent_again_after_the_close_changes_nothing(pipeline):
    run = RunBuilder()
    run.call(*READ)
    run.call(*REFUND)
    events = run.end()
    seen = []
    for _ in range(2):
        pipeline.send(events)
        pipeline.settle()
        seen.append(pipeline.receipts())
    assert seen[0] == seen[1]
    assert (detectors(seen[0][0]), pipeline.counts(catalog.REVISIONS)) == ([], {})


def test_a_backlog_is_not_idleness(pipeline):
    pipeline.send(RunBuilder().call(*READ))
    pipeline.now += 2 * Timing().idle_timeout
    pipeline.processor.advance(pipeline.now, behind=True)
    assert pipeline.receipts() == []


def test_a_trace_with_no_agent_work_is_counted_and_dropped(pipeline):
    pipeline.send([Event("ab" * 16, "cd" * 8, start=START, end=START + 1)])
    pipeline.settle()
    pipeline.wait(limits.WORKLESS_SECONDS + 1)
    assert pipeline.counts(catalog.DROPPED_SPANS) == {("no_agent_work",): 1}
    assert not pipeline.ledger.journalled("ab" * 16)[0]


def test_past_the_limit_of_open_traces_only_those_that_are_open_get_in(pipeline, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_TRACES", 1)
    run = RunBuilder()
    pipeline.send(run.call(*READ))
    pipeline.processor.require_room({run.trace_id: []})
    with pytest.raises(OverloadedError, match="1 traces are open"):
        pipeline.processor.require_room({"ab" * 16: []})


def test_ids_inside_names_do_not_grow_the_label_sets(pipeline):
    for number in range(limits.LABEL_VALUES + 10):
        pipeline.send(RunBuilder(f"agent-{number}", f"preview-{number}").end())
    pipeline.settle()
    counts = pipeline.counts(catalog.RUNS)
    assert (len(counts), counts["other", "other", "unknown"]) == (limits.LABEL_VALUES + 1, 10)


def test_a_run_that_closes_on_idleness_has_all_its_spans_in_the_receipt(pipeline):
    run = RunBuilder()
    pipeline.send(run.call(*READ))
    pipeline.send([*run.call(*REFUND), run.span(Kind.OTHER, paused=True)])
    pipeline.settle()
    (receipt,) = pipeline.receipts()
    assert (receipt.end_ns, receipt.paused) == (run.now, True)
    assert [receipt] == graded(run.events, POLICY)


def test_the_same_false_claim_in_each_run_of_a_batch_job_is_a_crossing_for_each(pipeline):
    for number in range(3):
        run = RunBuilder(trace_id="ab" * 16, parent="cd" * 8, start=START + number * 10**9)
        pipeline.send(run.end("I refunded it."))
        pipeline.wait(3)
    pipeline.settle()
    assert len({receipt.findings[0].id for receipt in pipeline.receipts()}) == 3
    assert raised(pipeline) == {"unverified_claim": 3}
    assert sum(pipeline.counts(catalog.UNREVIEWED_CROSSINGS).values()) == 3


def test_a_sub_agent_that_ends_long_before_its_parent_is_not_judged_alone(pipeline):
    run = RunBuilder()
    pipeline.send(run.call(*READ))
    helper = RunBuilder(trace_id=run.trace_id, parent=run.span_id, start=run.now)
    helper.call(*REFUND)
    pipeline.send(helper.end())
    pipeline.wait(60)
    assert (raised(pipeline), pipeline.receipts()) == ({}, [])
    run.now = helper.now
    pipeline.send(run.end())
    pipeline.settle()
    assert [(one.run_id, one.path, one.revision) for one in pipeline.receipts()] == [(run.run_id, "pass", 1)]


def test_the_runs_of_a_batch_job_that_asked_a_model_for_its_plan_close_one_by_one(pipeline):
    job = RunBuilder()
    pipeline.send([job.respond(Message("assistant", "Start with order A100."))])
    run = RunBuilder(trace_id=job.trace_id, parent=job.span_id, start=job.now + 10**9)
    pipeline.send(run.end())
    pipeline.wait(3)
    assert [receipt.run_id for receipt in pipeline.receipts()] == [run.run_id]


def test_a_handoff_that_its_instrumentation_hides_does_not_end_the_run(pipeline):
    first = RunBuilder(parent="cd" * 8)
    first.call(*READ)
    first.respond(Message("assistant")).exchange.output = []
    pipeline.send(first.end(None))
    second = RunBuilder(trace_id=first.trace_id, parent=first.parent, start=first.now)
    pipeline.send(second.call(*REFUND))
    pipeline.wait(60)
    workflow = Event(first.trace_id, first.parent, "", Kind.WORKFLOW, START - 1, second.now + 10**9)
    pipeline.send([*second.end(), workflow])
    pipeline.settle()
    assert (raised(pipeline), sum(pipeline.counts(catalog.RUNS).values())) == ({}, 1)
