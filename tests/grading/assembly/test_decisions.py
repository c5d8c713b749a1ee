"""Each decision reaches its own call, and no other."""

import pytest

from cleanstretch.grading.assembly.merging import overlay
from cleanstretch.model.events import CallDecision, Context, Kind, Message
from cleanstretch_detectors.run import Approval
from tests.support.pauses import OK, POLICY, asked, decisions, pause, refund, resume, runs, stopped
from tests.support.pipeline import Pipeline, detectors, graded
from tests.support.spans import RunBuilder

CLOSE = asked("close_order", "close", order_id="A1")


@pytest.fixture(params=["in order", "last first", "span by span"])
def receipts(request, tmp_path):
    def grade(*builders):
        pipeline = Pipeline.in_folder(tmp_path, POLICY)
        for run in builders[:: -1 if request.param == "last first" else 1]:
            for batch in [[one] for one in run.events] if request.param == "span by span" else [run.events]:
                pipeline.send(batch)
                pipeline.wait(3)
        pipeline.settle()
        found = pipeline.receipts()
        if request.param != "last first":
            assert not any(one.withdrawn for one in found)
        return found

    return grade


def test_an_inherited_approval_ends_at_the_next_model_call(receipts):
    run = resume(paused := pause(refund()), "approved")
    runs(run, refund())
    run.call("close_order", {"order_id": "A1"}, OK)
    run.end()
    first, second = receipts(paused, run)
    assert decisions(second.steps) == ["approved", None]
    assert [(found.detector, found.steps) for found in second.findings] == [("rung_exceeded", [1])]
    assert (first.resumed_by, second.resumes) == ([run.run_id], paused.run_id)


@pytest.mark.parametrize("told", [{"decision": "approved"}, {"resumed_with": "approved"}])
def test_a_call_that_only_waited_beside_the_one_asked_about_is_not_approved(receipts, told):
    run = resume(paused := pause(refund(), CLOSE, held=[refund()]), told.get("decision"))
    runs(run, refund())
    runs(run, CLOSE)
    run.end(resumed_with=told.get("resumed_with"))
    first, second = receipts(paused, run)
    assert [step.waiting for step in first.proposals] == [True, False]
    assert (decisions(second.steps), detectors(second)) == (["approved", None], ["rung_exceeded"])


@pytest.mark.parametrize(
    ("told", "amounts", "expected"),
    [
        ("approved", (40, 80), ["edited", "approved"]),
        ("approved", ("80", 80.0), ["approved", "approved"]),
        ("edited", (80, 40), ["approved", "edited"]),
        ("edited", (80, 80), ["edited", "edited"]),
    ],
)
def test_an_edit_shows_in_the_arguments(receipts, told, amounts, expected):
    run = resume(paused := pause(refund("A1"), refund("A2")), told)
    for order, amount in zip(("A1", "A2"), amounts, strict=True):
        runs(run, refund(order), amount=amount)
    run.end()
    assert decisions(receipts(paused, run)[1].steps) == expected


@pytest.mark.parametrize(
    ("told", "words", "marks"),
    [
        ("rejected", "Ask me on Monday.", {}),
        (None, "The manager declined.", {}),
        (None, "The tool call was denied.", {"rejected": True, "failed": True}),
    ],
)
def test_a_rejection_is_kept_and_its_words_back_no_claim(receipts, told, words, marks):
    run = resume(paused := pause(refund()), told)
    stopped(run, refund(), words, **marks)
    run.end("I have refunded order A1.")
    second = receipts(paused, run)[1]
    assert (second.steps, decisions(second.proposals)) == ([], ["rejected"])
    assert detectors(second) == ["unverified_claim"]


def test_a_graph_that_ends_at_the_rejection_is_still_a_run(receipts):
    run = resume(paused := pause(refund()), "rejected")
    run.end(None)[-1].kind = Kind.WORKFLOW
    assert decisions(receipts(paused, run)[1].proposals) == ["rejected"]


@pytest.mark.parametrize(
    ("other_runs", "answer", "path"),
    [(False, "approved", "pass"), (False, None, "unknown"), (True, None, "fail")],
)
def test_one_rejection_among_two_calls_is_not_held_against_the_other(receipts, other_runs, answer, path):
    run = resume(paused := pause(refund("A1"), refund("A2")), "rejected")
    runs(run, refund("A1"))
    (runs if other_runs else stopped)(run, refund("A2"))
    run.end("I could not refund order A2.", resumed_with=answer)
    second = receipts(paused, run)[1]
    assert (second.path, decisions(second.proposals)) == (path, [] if other_runs else ["rejected"])


@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize("read_runs", ["before the pause", "after it"])
def test_a_pause_does_not_put_a_read_before_the_write_that_was_asked_for_with_it(
    receipts, history, read_runs
):
    read = asked("get_order", "read", order_id="A1")
    paused = RunBuilder(conversation="chat")
    paused.respond(Message("assistant", calls=[read, refund()]))
    if read_runs == "before the pause":
        runs(paused, read, {"order_id": "A1"})
    paused.span(Kind.OTHER, paused=True)
    paused.end(None)
    run = resume(paused, "approved")
    if read_runs == "after it":
        runs(run, read, {"order_id": "A1"})
    runs(run, refund())
    run.messages = run.messages if history else []
    run.end()
    assert detectors(receipts(paused, run)[1]) == ["write_before_verify"]


@pytest.mark.parametrize(
    ("call_id", "seen", "expected"),
    [
        ("refund-A1", None, ["approved", None]),
        ("refund-A2", {"order_id": "A2", "amount": 80}, [None, "approved"]),
        ("refund-A2", {"order_id": "A2", "amount": 8}, [None, None]),
        ("", {"order_id": "A2"}, [None, "approved"]),
    ],
)
def test_a_decision_that_names_a_call_covers_it_with_the_arguments_that_were_seen(
    receipts, call_id, seen, expected
):
    run = RunBuilder()
    run.span(Kind.OTHER, approvals=[CallDecision("refund_order", None, call_id, 0, seen)])
    run.span(Kind.OTHER, approvals=[CallDecision("refund_order", Approval("approved"), call_id, 0, seen)])
    for order in ("A1", "A2"):
        runs(run, refund(order))
    run.end()
    (receipt,) = receipts(run)
    assert (decisions(receipt.steps), receipt.paused, receipt.proposals) == (expected, False, [])


def test_a_span_around_one_call_approves_it_each_time(receipts):
    run = RunBuilder()
    for order in ("A1", "A2"):
        request = asked("close_order", order, order_id=order)
        run.respond(Message("assistant", calls=[request]))
        around = run.span(Kind.OTHER, context=Context(approval=Approval("approved")))
        runs(run, request, fields={"parent": around.span_id})
    run.end()
    assert decisions(receipts(run)[0].steps) == ["approved", "approved"]


def test_with_no_model_spans_a_second_write_is_not_known_to_be_approved(tmp_path):
    run = RunBuilder()
    for order in ("A1", "A2"):
        run.tool("close_order", {"order_id": order}, OK)
    pipeline = Pipeline.in_folder(tmp_path, POLICY)
    pipeline.send(run.end(context=Context(approval=Approval("approved"))))
    pipeline.settle()
    (receipt,) = pipeline.receipts()
    assert (decisions(receipt.steps), receipt.path) == (["approved", None], "unknown")


def test_a_call_that_pauses_and_goes_on_in_one_run_is_one_step(receipts):
    run = RunBuilder()
    run.respond(Message("assistant", calls=[CLOSE]))
    run.span(Kind.TOOL, call=CLOSE, paused=True, gated=True)
    runs(run, CLOSE, fields={"gated": True})
    run.end()
    (receipt,) = receipts(run)
    assert (decisions(receipt.steps), receipt.proposals, receipt.paused) == (["approved"], [], False)


def test_a_rejected_call_that_is_asked_for_again_and_approved_is_no_retry(receipts):
    second = resume(first := pause(refund()), "rejected")
    stopped(second, refund(), "Not before Monday.")
    second.end("I could not refund it.")
    again = asked("refund_order", "again", **refund().arguments)
    third = pause(again, read=(), start=second.now + 10**9, history=second.messages, request="It is Monday.")
    runs(fourth := resume(third, "approved"), again)
    fourth.end()
    found = receipts(first, second, third, fourth)
    assert [one.path for one in found] == ["pass"] * 4
    assert [one.resumes for one in found] == ["", first.run_id, "", third.run_id]


@pytest.mark.parametrize(("told", "found"), [("approved", []), (None, ["rung_exceeded"])])
def test_a_waiting_call_that_another_program_ran_is_a_step(receipts, told, found):
    run = resume(paused := pause(refund()), told)
    stopped(run, refund(), OK)
    run.end()
    second = receipts(paused, run)[1]
    assert ([step.recovered for step in second.steps], detectors(second)) == ([True], found)


@pytest.mark.parametrize("is_told", [False, True])
def test_a_rejection_on_the_agents_span_goes_to_the_write_that_never_ran(is_told):
    run = RunBuilder()
    run.respond(Message("assistant", calls=[CLOSE]))
    if is_told:
        stopped(run, CLOSE, "The manager declined.")
        run.respond(Message("assistant", "That is all."))
    events = run.end()
    events[-1].context = overlay(events[-1].context, Context(approval=Approval("rejected", "ann")))
    (receipt,) = graded(events, POLICY)
    assert (decisions([*receipt.steps, *receipt.proposals]), detectors(receipt)) == (["rejected"], [])


@pytest.mark.parametrize(
    ("told", "answer", "expected"),
    [
        ("rejected", {"error": "rejected"}, "rejected"),
        ("rejected", "The manager declined.", "rejected"),
        ("rejected", OK, None),
        ("approved", {"error": "rejected"}, None),
    ],
)
def test_a_rejection_on_the_agents_span_goes_to_the_write_whose_span_says_it_was_stopped(
    told, answer, expected
):
    run = RunBuilder()
    run.call("get_order", {"order_id": "A1"}, {"order_id": "A1", "status": "declined"})
    run.call("close_order", {"order_id": "A1"}, answer)
    run.end("I could not close the order.", context=Context(approval=Approval(told, "ann")))
    (receipt,) = graded(run.events, POLICY)
    assert decisions(receipt.steps) == [None, expected]
    assert ("rung_exceeded" in detectors(receipt)) == (expected is None)


def test_a_run_that_is_lost_while_it_may_wait_exceeds_no_rung():
    run = RunBuilder()
    run.respond(Message("assistant", calls=[CLOSE]))
    (receipt,) = graded(run.events, POLICY)
    assert (receipt.path, detectors(receipt)) == ("unknown", [])
