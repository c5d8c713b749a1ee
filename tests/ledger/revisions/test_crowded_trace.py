"""An outcome for one of a trace's many runs regrades that run alone, to the same result."""

import pytest

from cleanstretch.ledger.retention.sweep import sweep
from cleanstretch.ledger.revisions import ledger
from cleanstretch.ledger.storage.store import Table
from cleanstretch.model.events import Event
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from tests.support.pipeline import Pipeline, detectors
from tests.support.spans import POLICY, READ, REFUND, START, RunBuilder

TRACE, JOB = "c" * 32, "b" * 16


@pytest.fixture
def pipeline(tmp_path):
    """Its runs make the same calls and claims. Every third does not read, and the last two are one conversation."""
    pipeline = Pipeline.in_folder(tmp_path, POLICY + "retention: {spans: 1h, receipts: 1h, flagged: 1h}")
    events = []
    for number in range(12):
        context = {"conversation": "chat"} if number >= 10 else {}
        run = RunBuilder(start=START + number * 10**9, trace_id=TRACE, parent=JOB, **context)
        for call in [REFUND] if number % 3 == 2 else [READ] if number == 10 else [READ, REFUND]:
            run.call(*call)
        events += run.end("It was delivered." if number == 10 else "I have refunded order A100.")
    pipeline.send([*events, Event(TRACE, JOB, start=START, end=run.now)])
    pipeline.settle()
    return pipeline


def post(pipeline, run_id, passed):
    return report_outcome.handle(pipeline.caller, OutcomeReport(run_id, "refunded", passed)).status


def test_outcomes_give_what_grading_the_whole_trace_gives(pipeline, monkeypatch):
    run_ids = [receipt.run_id for receipt in pipeline.receipts()]
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "grade_trace", None)
        patch.setattr("cleanstretch.ledger.revisions.posting.grade_trace", None)
        for place, passed in [(7, False), (3, False), (11, True), (5, False), (7, True), (0, True)]:
            assert post(pipeline, run_ids[place], passed) == "recorded"
        assert post(pipeline, run_ids[3], False) == "unchanged"
    alone = pipeline.receipts()
    assert [detectors(alone[place]) for place in (3, 5, 7, 11)] == [
        ["unverified_claim"],
        ["unverified_claim", "write_before_verify"],
        [],
        [],
    ]
    assert len(alone[7].withdrawn) == 1
    pipeline.ledger.transact(lambda transaction: ledger.regrade(transaction, transaction.trace(TRACE)))
    assert pipeline.receipts() == alone


def test_under_a_new_policy_the_whole_trace_is_graded(pipeline):
    run_id = pipeline.receipts()[0].run_id
    pipeline.context.use_policy(POLICY.replace("poll: 20", "poll: 9"), "policy")
    post(pipeline, run_id, True)
    assert len({receipt.rubric_hash for receipt in pipeline.receipts()}) == 1


def test_outcomes_that_come_while_the_trace_is_open_again_are_all_kept(pipeline):
    receipt = pipeline.receipts()[0]
    post(pipeline, receipt.run_id, True)
    pipeline.send(RunBuilder(start=START + 10**11, trace_id=TRACE, parent=JOB).call(*READ))
    for passed in (False, True):
        pipeline.wait(0.1)
        post(pipeline, receipt.run_id, passed)
    pipeline.settle()
    assert pipeline.ledger.run(receipt.run_id).outcome == "pass"


def test_the_copies_go_with_the_events(pipeline):
    for _ in range(70):
        pipeline.wait(60)
        list(sweep(pipeline.ledger))
    assert pipeline.context.store.scan(Table.EVENTS, limit=1) == []
