"""A run that hangs, or whose process dies."""

import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.model.events import Kind, Message
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from tests.support.pauses import OK, asked
from tests.support.pipeline import Pipeline, detectors, graded
from tests.support.spans import POLICY, READ, RunBuilder

SECOND = 10**9
WRITE = asked("refund_order", "write", order_id="A100")


def hanging(call=WRITE):
    run = RunBuilder()
    run.call(*READ)
    run.respond(Message("assistant", calls=[call]))
    return run


def start(folder, run, budget="30s"):
    pipeline = Pipeline.in_folder(folder, f"{POLICY}    budget: {{duration: {budget}}}\n")
    pipeline.send(run.events)
    return pipeline


def wait(pipeline, seconds):
    for _ in range(seconds):
        pipeline.wait(1)


def raised(pipeline):
    return sum(pipeline.counts(catalog.FINDINGS).values()), sum(
        pipeline.counts(catalog.WITHDRAWN_FINDINGS).values()
    )


def test_the_time_budget_fires_by_the_clock_and_stays_on_the_receipt(tmp_path):
    pipeline = start(tmp_path, run := hanging())
    wait(pipeline, 30)
    assert raised(pipeline) == (0, 0)
    wait(pipeline, 4)
    assert raised(pipeline) == (1, 0)
    pipeline.settle()
    report_outcome.handle(pipeline.caller, OutcomeReport(run.trace_id, "refunded", True))
    (receipt,) = pipeline.receipts()
    assert (detectors(receipt), raised(pipeline)) == (["call_budget"], (1, 0))
    assert "had not ended after 300.0 s" in receipt.findings[0].message
    assert (receipt.silent_since_ns, receipt.end_ns) == (run.now, run.now + 300 * SECOND)


@pytest.mark.parametrize("silent_for", [40, 400])
@pytest.mark.parametrize("took", [5, 35])
def test_late_spans_withdraw_it_only_if_the_run_ended_in_time(tmp_path, silent_for, took):
    pipeline = start(tmp_path, run := hanging())
    wait(pipeline, silent_for)
    run.now += took * SECOND
    run.tool(WRITE.name, WRITE.arguments, OK, call_id=WRITE.id)
    pipeline.send(run.end())
    pipeline.settle()
    (receipt,) = pipeline.receipts()
    assert (receipt.end_ns, receipt.silent_since_ns) == (run.now, 0)
    assert (detectors(receipt), raised(pipeline)) == (
        ([], (1, 1)) if took == 5 else (["call_budget"], (1, 0))
    )


def test_a_budget_longer_than_the_idle_timeout_fires_after_the_run_has_closed(tmp_path):
    pipeline = start(tmp_path, hanging(), "10m")
    pipeline.wait(300)
    pipeline.restart()
    pipeline.wait(290)
    assert [receipt.path for receipt in pipeline.receipts()] == ["unknown"]
    pipeline.wait(11)
    assert detectors(pipeline.receipts()[0]) == ["call_budget"]


@pytest.mark.parametrize("ending", ["answer", "pause"])
def test_a_run_that_lacks_only_its_top_span_is_no_hang(tmp_path, ending):
    run = hanging()
    if ending == "pause":
        run.span(Kind.OTHER, paused=True)
    else:
        run.tool(WRITE.name, WRITE.arguments, OK, call_id=WRITE.id)
        run.respond(Message("assistant", "That is all."))
    pipeline = start(tmp_path, run)
    wait(pipeline, 310)
    (receipt,) = pipeline.receipts()
    assert (receipt.path, receipt.end_ns, raised(pipeline)) == ("unknown", run.now, (0, 0))


@pytest.mark.parametrize(
    ("call", "top", "may_have_run"),
    [
        (WRITE, None, True),
        (WRITE, {"failed": True}, True),
        (WRITE, {"failed": True, "exhausted": True}, False),
        (WRITE, {"paused": True}, False),
        (WRITE, {}, False),
        (asked("get_order", "read", order_id="A2"), None, False),
    ],
)
def test_a_write_that_was_asked_for_in_a_run_that_died_may_have_happened(call, top, may_have_run):
    run = hanging(call)
    (receipt,) = graded(run.events if top is None else run.end(None, **top), POLICY)
    assert [step.status for step in receipt.steps] == ["ok", "unknown"][: 1 + may_have_run]
    assert len(receipt.proposals) == (not may_have_run)
    assert not any(finding.steps for finding in receipt.findings)


def test_a_restart_leaves_the_finding_standing_until_late_spans_clear_it(tmp_path):
    pipeline = start(tmp_path, run := hanging())
    wait(pipeline, 40)
    pipeline.restart()
    wait(pipeline, 10)
    assert raised(pipeline) == (1, 0)
    run.tool(WRITE.name, WRITE.arguments, OK, call_id=WRITE.id)
    pipeline.send(run.end())
    pipeline.settle()
    assert raised(pipeline) == (1, 1)
