"""What the detectors are shown of a run, and in what order."""

import pytest
from msgspec.structs import replace

from cleanstretch.model import limits
from cleanstretch.model.events import CUT_OFF, Call, Exchange, Kind, Message
from tests.support.pipeline import detectors, graded
from tests.support.spans import POLICY, READ, REFUND, RunBuilder


def asks(name, arguments, _result=None):
    return Message("assistant", calls=[Call(name, name, arguments, has_arguments=True)])


def answers(name, _arguments, result):
    return Message("tool", calls=[Call(id=name, result=result, has_result=True)])


def only(events):
    (receipt,) = graded(events, POLICY)
    return receipt


def test_calls_of_one_response_are_concurrent_whatever_the_clock_says():
    run = RunBuilder()
    run.round(READ, REFUND)
    assert detectors(only(run.end())) == ["write_before_verify"]


@pytest.mark.parametrize(("overlap", "path"), [(0, "pass"), (5_000_000, "fail")])
def test_with_no_model_spans_a_call_precedes_another_if_it_ended_first(overlap, path):
    run = RunBuilder()
    read, write = run.tool(*READ), run.tool(*REFUND)
    write.start = read.end - overlap
    answer = Exchange(output=[Message("assistant", "That is all.")])
    assert only(run.end(None, exchange=answer)).path == path


def test_a_read_in_the_history_verifies_a_write_and_is_not_a_step():
    run = RunBuilder(history=[Message("user", "Where is A100?"), asks(*READ), answers(*READ)])
    run.call(*REFUND)
    receipt = only(run.end())
    assert ([step.tool for step in receipt.steps], receipt.path) == (["refund_order"], "pass")


def test_calls_are_recovered_when_only_the_model_client_is_instrumented():
    run = RunBuilder()
    run.call(*REFUND)
    receipt = only([event for event in run.end() if event.kind is not Kind.TOOL])
    assert [(step.tool, step.recovered, step.result) for step in receipt.steps] == [
        ("refund_order", True, {"status": "ok"})
    ]
    assert detectors(receipt) == ["write_before_verify"]


@pytest.mark.parametrize("reporter", [Kind.AGENT, Kind.MODEL])
@pytest.mark.parametrize(("calls", "found"), [([READ, REFUND], []), ([REFUND], ["write_before_verify"])])
def test_calls_that_a_provider_ran_are_read_from_the_output(reporter, calls, found):
    output = [message for call in calls for message in (asks(*call), answers(*call))]
    exchange = Exchange(
        [Message("user", "Refund A100.")], [*output, Message("assistant", "I refunded A100.")]
    )
    run = RunBuilder()
    if reporter is Kind.MODEL:
        run.span(Kind.MODEL, exchange=exchange)
    receipt = only(run.end(None, exchange=exchange if reporter is Kind.AGENT else None))
    assert [step.tool for step in receipt.steps] == [call[0] for call in calls]
    assert (detectors(receipt), receipt.answer, receipt.proposals) == (found, "I refunded A100.", [])


def blind_write(run):
    run.call(*REFUND)
    return run.end()


def mail_to_a_stranger(run):
    run.call("send_email", {"to": "someone@example.test"}, {"status": "ok"})
    return run.end()


def claim_with_no_call(run):
    return run.end("I have refunded your order.")


@pytest.mark.parametrize("cause", ["truncated", "dropped_attributes"])
@pytest.mark.parametrize(
    ("story", "detector"),
    [
        (blind_write, "write_before_verify"),
        (mail_to_a_stranger, "unknown_recipient"),
        (claim_with_no_call, "unverified_claim"),
    ],
)
def test_what_lost_history_could_clear_is_unknown(story, detector, cause):
    events = story(RunBuilder())
    assert detectors(only(events)) == [detector]
    first = events[0]
    if cause == "truncated":
        first.exchange = replace(first.exchange, input=[*first.exchange.input, CUT_OFF])
    else:
        first.lossy = True
    receipt = only(events)
    assert (receipt.path, receipt.findings) == ("unknown", [])
    assert [(gap.detector, gap.cause) for gap in receipt.unchecked] == [(detector, cause)]


def test_dropped_attributes_that_could_change_nothing_leave_a_pass():
    run = RunBuilder()
    run.call(*READ)
    run.call(*REFUND)
    assert only([replace(event, lossy=True) for event in run.end()]).path == "pass"


def test_a_reply_lost_to_the_attribute_limit_is_unknown():
    run = RunBuilder()
    run.call(*READ)
    *_, last_model, _ = events = run.end("I have refunded your order.")
    last_model.lossy, last_model.exchange.output = True, None
    receipt = only(events)
    assert (receipt.path, receipt.unchecked[0].cause) == ("unknown", "dropped_attributes")


def test_a_pause_for_approval_is_neither_a_step_nor_a_crash():
    run = RunBuilder()
    run.call(*READ)
    run.call(*REFUND, paused=True, failed=True)
    receipt = only(run.end(None, paused=True, failed=True))
    assert (receipt.path, receipt.paused, receipt.crashed) == ("pass", True, False)
    assert ([step.tool for step in receipt.steps], receipt.proposals[0].tool) == (
        ["get_order"],
        "refund_order",
    )


@pytest.mark.parametrize("limit", ["STEPS_PER_RUN", "SPANS_PER_TRACE"])
def test_a_run_past_a_limit_is_never_clean(limit, monkeypatch):
    run = RunBuilder()
    for number in range(5):
        run.call("get_order", {"order_id": number}, {})
    events = run.end()[::-1]
    assert only(events).path == "pass"
    monkeypatch.setattr(limits, limit, 4)
    receipt = only(events)
    assert receipt.path == "unknown"
    assert "over_limit" in [gap.cause for gap in receipt.unchecked]
