import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from tests.support.pipeline import Pipeline, detectors
from tests.support.spans import POLICY, READ, REFUND, RunBuilder


def at(rung):
    return POLICY.replace("irreversible, verify", f"irreversible, rung: {rung}, verify")


@pytest.mark.parametrize("late", ["outcome", "span"])
@pytest.mark.parametrize(
    ("then", "now", "found"), [("notify", "approve", []), ("approve", "notify", ["rung_exceeded"])]
)
def test_a_run_keeps_the_rung_that_it_closed_under(tmp_path, late, then, now, found):
    pipeline = Pipeline.in_folder(tmp_path, at(then))
    run = RunBuilder()
    run.call(*READ)
    run.call(*REFUND)
    pipeline.send(run.end())
    pipeline.settle()
    pipeline.context.use_policy(at(now), "policy")
    pipeline.restart()
    if late == "outcome":
        report_outcome.handle(pipeline.caller, OutcomeReport(run.run_id, "refunded", True))
    else:
        pipeline.send([run.tool("export_status", {}, {})])
    pipeline.settle()
    (receipt,) = pipeline.receipts()
    assert (receipt.revision, receipt.steps[1].rung, detectors(receipt)) == (2, then, found)
    assert sum(pipeline.counts(catalog.UNREVIEWED_CROSSINGS).values()) == len(found)
