"""Which spans make a run."""

from itertools import permutations

from msgspec.structs import replace

from cleanstretch.model.events import Call, Event, Kind
from tests.support.pipeline import detectors, graded
from tests.support.spans import MS, POLICY, READ, REFUND, START, RunBuilder

JOB = "00000000000b47c4"


def good_run(**options):
    run = RunBuilder(**options)
    run.call(*READ)
    run.call(*REFUND)
    return run


def test_invocations_under_one_batch_job_are_separate_runs():
    first = good_run(parent=JOB)
    second = RunBuilder(trace_id=first.trace_id, parent=JOB, start=START + 1000 * MS)
    second.call(*REFUND)
    job = Event(first.trace_id, JOB, start=START - MS, end=START + 2000 * MS)
    receipts = graded([*first.end(), *second.end(), job], POLICY)
    assert [(one.run_id, one.path) for one in receipts] == [(first.run_id, "pass"), (second.run_id, "fail")]


def test_agent_spans_with_no_parent_give_the_same_runs_in_any_order():
    runs = [good_run(trace_id="ab" * 16, start=START + number * 1000 * MS) for number in range(3)]
    events = [run.end() for run in runs]
    results = [graded([event for part in order for event in part], POLICY) for order in permutations(events)]
    assert [receipt.run_id for receipt in results[0]] == [run.run_id for run in runs]
    assert all(result == results[0] for result in results)


def test_a_run_with_no_top_span_cannot_pass_but_can_fail():
    (receipt,) = graded(good_run().events, POLICY)
    assert (receipt.run_id, receipt.complete, receipt.path) == (receipt.trace_id, False, "unknown")
    assert receipt.unchecked[0].cause == "incomplete"
    blind = RunBuilder()
    blind.call(*REFUND)
    assert graded(blind.events, POLICY)[0].path == "fail"


def test_a_hole_that_could_hide_a_call_makes_the_run_incomplete():
    run = good_run()
    run.span(Kind.OTHER, parent="f" * 16)
    (receipt,) = graded(run.end(), POLICY)
    assert (receipt.run_id, receipt.complete, receipt.path) == (run.run_id, False, "unknown")


def test_a_trace_with_no_agent_work_has_no_run():
    assert graded([Event("ab" * 16, JOB, start=START, end=START + MS)]) == []


def test_parents_that_form_a_cycle_lose_no_step():
    events = good_run().end()
    events[-1].parent_id = events[0].span_id
    assert [len(receipt.steps) for receipt in graded(events, POLICY)] == [2]


def test_one_call_under_two_span_ids_is_one_step():
    run = RunBuilder()
    run.call(*READ)
    _, refund = run.call(*REFUND)
    nested = replace(refund, span_id="a" * 16, parent_id=refund.span_id)
    beside = replace(refund, span_id="b" * 16)
    (receipt,) = graded([*run.end(), nested, beside], POLICY)
    assert ([step.tool for step in receipt.steps], receipt.path) == (["get_order", "refund_order"], "pass")


def test_a_sub_agents_calls_belong_to_the_run_and_the_delegation_is_no_step():
    run = RunBuilder()
    delegation = run.span(Kind.TOOL, call=Call("ask_refunds"))
    helper = RunBuilder("refunds", trace_id=run.trace_id, parent=delegation.span_id, start=delegation.start)
    helper.call(*REFUND)
    inner = helper.end()
    delegation.end = run.now = helper.now + MS
    (receipt,) = graded([*inner, *run.end()], POLICY)
    assert [(step.tool, step.agent) for step in receipt.steps] == [("refund_order", "refunds")]
    assert (receipt.agent, detectors(receipt)) == ("support-agent", ["write_before_verify"])
