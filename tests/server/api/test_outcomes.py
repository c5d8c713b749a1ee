import json

import msgspec
import pytest

from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ledger.backfill import record
from cleanstretch.model.errors import InputError, NotFoundError, RefusedError
from cleanstretch.model.events import Event, Kind
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from cleanstretch_detectors.run import Check
from tests.support.pipeline import Pipeline
from tests.support.spans import MS, START, RunBuilder


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline.in_folder(tmp_path)


def post(pipeline, run_id, passed, check="refunded", **more):
    return report_outcome.handle(pipeline.caller, OutcomeReport(run_id, check, passed, **more))


def a_run(**options):
    run = RunBuilder(**options)
    run.call("get_order", {"order_id": "A100"}, {"status": "paid"})
    run.end()
    return run


@pytest.mark.parametrize("by", ["run_id", "trace_id"])
@pytest.mark.parametrize("when", ["before any span", "mid-run", "in the grace", "after the close"])
def test_a_check_reaches_its_run_whenever_it_comes(pipeline, when, by):
    run = a_run()
    arrived = {"before any span": 0, "mid-run": 2}.get(when, len(run.events))
    pipeline.send(run.events[:arrived])
    if when == "after the close":
        pipeline.settle()
    answer = post(pipeline, getattr(run, by).upper(), False)
    pipeline.send(run.events[arrived:])
    pipeline.settle()
    assert answer.status == ("recorded" if arrived else "waiting")
    (receipt,) = pipeline.receipts()
    assert (receipt.outcome, [check.name for check in receipt.checks]) == ("fail", ["refunded"])


def test_the_latest_of_a_name_counts_and_a_repeat_revises_nothing(pipeline):
    run = a_run()
    pipeline.send(run.events)
    pipeline.settle()
    seen = []
    for passed in (True, True, False, True):
        status = post(pipeline, run.run_id, passed).status
        receipt = pipeline.ledger.run(run.run_id)
        seen.append((status, receipt.outcome, receipt.revision))
    assert seen == [
        ("recorded", "pass", 2),
        ("unchanged", "pass", 2),
        ("recorded", "fail", 3),
        ("recorded", "pass", 4),
    ]
    post(pipeline, run.run_id, False, "ledger_balanced")
    assert pipeline.ledger.run(run.run_id).outcome == "fail"


def test_it_replaces_an_event_from_a_clock_that_runs_ahead(pipeline):
    run = RunBuilder()
    pipeline.send(run.end(checks=[Check("refunded", True, at=2**62)]))
    pipeline.settle()
    post(pipeline, run.run_id, False)
    assert pipeline.ledger.run(run.run_id).outcome == "fail"


def two_runs_in_one_trace():
    first = a_run(parent="f" * 16)
    second = a_run(parent="f" * 16, trace_id=first.trace_id, start=START + 500 * MS)
    return first, second, Event(first.trace_id, "f" * 16, "", Kind.OTHER, START - MS, second.now + MS)


def test_in_a_batch_job_it_reaches_only_its_run(pipeline):
    first, second, job = two_runs_in_one_trace()
    pipeline.send(first.events)
    pipeline.settle()
    assert post(pipeline, second.run_id, False).status == "waiting"
    assert pipeline.ledger.run(first.run_id).outcome == "unknown"
    pipeline.send([*second.events, job])
    pipeline.settle()
    assert [receipt.outcome for receipt in pipeline.receipts()] == ["unknown", "fail"]
    with pytest.raises(RefusedError, match=f"2 runs.*{second.run_id}"):
        post(pipeline, first.trace_id, True)


def test_a_retired_id_leads_to_its_successor_among_several(pipeline):
    first, second, job = two_runs_in_one_trace()
    pipeline.send(second.events[:-1])
    pipeline.settle()
    pipeline.send([second.events[-1], *first.events, job])
    pipeline.settle()
    assert post(pipeline, second.trace_id, True).run_id == second.run_id
    assert [receipt.outcome for receipt in pipeline.receipts()] == ["unknown", "pass"]


def test_a_recorded_transcript_goes_by_its_own_id(pipeline, tmp_path):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello."}]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"id": "Task 7/b", "messages": messages}))
    record(pipeline.context, read_inputs([tmp_path / "chat.jsonl"]))
    post(pipeline, "Task 7/b", True)
    assert pipeline.ledger.run("Task 7/b").outcome == "pass"


@pytest.mark.parametrize("run_id", ["no-such-run", "0" * 32, "a" * 31, "a" * 32 + "-1"])
def test_an_id_that_no_run_could_have_is_not_found(pipeline, run_id):
    with pytest.raises(NotFoundError):
        post(pipeline, run_id, True)


def test_a_blank_name_is_refused(pipeline):
    with pytest.raises(InputError, match="blank"):
        post(pipeline, "a" * 32, True, " ")


def test_the_detail_is_redacted_before_the_journal(pipeline):
    post(pipeline, "a" * 32, False, detail="Charged 4242 4242 4242 4242 twice.")
    stored = msgspec.json.encode(pipeline.ledger.journalled("a" * 32)[0].amended())
    assert b"twice" in stored
    assert b"4242 4242" not in stored
