import pytest

from cleanstretch.model.errors import InputError, NotFoundError
from cleanstretch.model.events import Call, Context, Message
from cleanstretch.server.api.approvals import ApprovalReport, report_approval
from cleanstretch.server.api.operation import Caller
from cleanstretch_detectors.run import Approval
from tests.support.pipeline import Pipeline
from tests.support.spans import MS, START, RunBuilder

POLICY = "{version: 1, agents: {support-agent: {tools: {refund_order: {effect: write, rung: approve}}}}}"


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline.in_folder(tmp_path, POLICY)


def post(pipeline, run_id, decision="approved", tool="refund_order", **more):
    caller = Caller(pipeline.context, "approvals-service")
    return report_approval.handle(caller, ApprovalReport(run_id, tool, decision, **more))


def refunding(*orders, **fields):
    run = RunBuilder()
    for order in orders:
        run.tool("mcp__shop__refund_order", {"order_id": order}, {"ok": True}, call_id=order, **fields)
    run.end()
    return run


def closed(pipeline, run):
    pipeline.send(run.events)
    pipeline.settle()
    return pipeline.ledger.run(run.run_id)


@pytest.mark.parametrize("when", ["before any span", "mid-run", "after the close"])
def test_an_approval_reaches_its_call_whenever_it_comes(pipeline, when):
    run = refunding("A1")
    if when == "after the close":
        assert [one.detector for one in closed(pipeline, run).findings] == ["rung_exceeded"]
    elif when == "mid-run":
        pipeline.send(run.events[:1])
    post(pipeline, run.trace_id, by="payments-lead")
    receipt = closed(pipeline, run)
    assert (receipt.path, receipt.steps[0].approval) == ("pass", Approval("approved", "payments-lead"))
    assert len(receipt.withdrawn) == (when == "after the close")


@pytest.mark.parametrize(("which", "unapproved"), [({}, 1), ({"occurrence": 2}, 0), ({"call_id": "A2"}, 0)])
def test_it_covers_one_call(pipeline, which, unapproved):
    run = refunding("A1", "A2")
    post(pipeline, run.run_id, **which)
    receipt = closed(pipeline, run)
    assert [finding.steps for finding in receipt.findings] == [[unapproved]]
    assert receipt.steps[1 - unapproved].approval.by == "approvals-service"


def test_it_finds_a_call_that_went_through_a_dispatcher(pipeline):
    run = RunBuilder()
    run.tool("call_tool", {"tool": "refund_order", "args": {"order_id": "A1"}}, {"ok": True})
    run.end()
    post(pipeline, run.run_id)
    assert closed(pipeline, run).steps[0].approval.decision == "approved"


def test_the_latest_counts_and_a_repeat_changes_nothing(pipeline):
    run = refunding("A1")
    closed(pipeline, run)
    assert [post(pipeline, run.run_id, "edited").status for _ in range(2)] == ["recorded", "unchanged"]
    post(pipeline, run.run_id, "rejected", call_id="A1")
    (finding,) = pipeline.ledger.run(run.run_id).findings
    assert "although the approver rejected it" in finding.message


def test_it_cannot_soften_what_the_span_says(pipeline):
    run = refunding("A1", context=Context(approval=Approval("edited")))
    post(pipeline, run.run_id)
    assert closed(pipeline, run).steps[0].approval.decision == "edited"


@pytest.mark.parametrize("orders", [["A1"], []], ids=["paused", "with no span"])
def test_a_rejected_call_that_never_ran_is_on_the_receipt(pipeline, orders):
    run = refunding(*orders, paused=True)
    closed(pipeline, run)
    post(pipeline, run.run_id, "rejected")
    receipt = pipeline.ledger.run(run.run_id)
    assert (receipt.steps, receipt.findings) == ([], [])
    assert [(one.action, one.approval.decision) for one in receipt.proposals] == [
        ("refund_order", "rejected")
    ]


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ({"tool": "refund"}, NotFoundError),
        ({"tool": "refund", "decision": "rejected"}, NotFoundError),
        ({"call_id": "B7"}, NotFoundError),
        ({"occurrence": 2}, NotFoundError),
        ({"tool": " "}, InputError),
        ({"call_id": "A1", "occurrence": 1}, InputError),
    ],
)
def test_a_decision_about_no_call_is_refused(pipeline, mistake, error):
    run = refunding("A1")
    closed(pipeline, run)
    with pytest.raises(error):
        post(pipeline, run.run_id, **mistake)


@pytest.mark.parametrize("when", ["before the resume", "after it"])
@pytest.mark.parametrize(
    ("decision", "ran", "paths"),
    [
        ("approved", ["A1"], ["pass"]),
        ("approved", ["A2"], ["fail"]),
        ("approved", ["A1", "A1"], ["pass", "fail"]),
        ("edited", ["A2"], ["pass"]),
        ("rejected", ["A1"], ["fail"]),
    ],
)
def test_a_decision_on_a_paused_run_covers_the_call_that_resumes_it(pipeline, when, decision, ran, paths):
    paused = RunBuilder(conversation="c")
    paused.tool("refund_order", {"order_id": "A1"}, None, call_id="call_0", paused=True)
    paused.end(None)
    closed(pipeline, paused)
    if when == "before the resume":
        post(pipeline, paused.run_id, decision)
    read = Call("get_order", "call_1", {}, {}, has_arguments=True, has_result=True)
    history = [Message("assistant", calls=[read]), Message("tool", calls=[read])]
    for turn, order in enumerate(ran, 1):
        resumed = RunBuilder(conversation="c", start=START + turn * 1000 * MS, history=history)
        resumed.tool("refund_order", {"order_id": order}, {"ok": True}, call_id="call_0")
        resumed.end()
        closed(pipeline, resumed)
    post(pipeline, paused.run_id, decision)
    pipeline.settle()
    assert [receipt.path for receipt in pipeline.receipts()[1:]] == paths


def test_a_rejection_does_not_follow_a_call_that_was_asked_for_again_and_approved(pipeline):
    paused = RunBuilder(conversation="c")
    paused.tool("refund_order", {"order_id": "A1"}, None, paused=True)
    paused.end(None)
    post(pipeline, paused.run_id, "rejected")
    closed(pipeline, paused)
    again = RunBuilder(conversation="c", start=START + 1000 * MS, approval=Approval("approved"))
    again.tool("refund_order", {"order_id": "A1"}, {"ok": True})
    again.end()
    assert closed(pipeline, again).path == "pass"
