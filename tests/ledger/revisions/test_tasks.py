"""The runs of a task that pauses leave one mark between them."""

from itertools import permutations

import pytest

from cleanstretch.evals.cases.case import Case
from cleanstretch.model.events import Kind, Message
from cleanstretch.model.policy.loader import parse_model
from cleanstretch.server.api.approvals import ApprovalReport, report_approval
from cleanstretch.server.api.cases import CaseQuery, get_case
from tests.support.ladder import FIRST_START, Agent
from tests.support.pauses import OK, POLICY, asked, pause, refund, resume, runs, stopped

MINUTE = 60 * 10**9


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path, POLICY)


def task(decision="approved", minute=0, conversation="chat", **options):
    paused = pause(refund(), start=FIRST_START + minute * MINUTE, conversation=conversation, **options)
    run = resume(paused, decision)
    (stopped if decision == "rejected" else runs)(run, refund())
    run.end()
    return paused, run


def send(agent, *builders):
    for run in builders:
        agent.pipeline.send(run.events)
        agent.pipeline.settle()


def counts(agent, action="*"):
    rate = agent.standing(action).failure_rate
    return rate.failures, rate.runs


@pytest.mark.parametrize("conversation", ["chat", ""])
def test_each_task_counts_once(agent, conversation):
    for minute, decision in enumerate(["approved", "rejected", "edited", "approved", "approved"]):
        send(agent, *task(decision, minute, conversation and f"chat-{minute}"))
    assert counts(agent) == counts(agent, "refund_order") == (2, 5)
    assert agent.stretch() == agent.stretch("*") == 2


def test_a_task_that_still_waits_is_not_yet_clean(agent):
    send(agent, task()[0])
    assert counts(agent) == (0, 0)


@pytest.mark.parametrize("conversation", ["chat", ""])
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_task_that_pauses_twice_is_one_in_any_order(agent, order, conversation):
    first = pause(refund(), start=FIRST_START, conversation=conversation)
    runs(second := resume(first, "edited"), refund(), amount=5)
    second.respond(Message("assistant", calls=[close := asked("close_order", "close", order_id="A1")]))
    second.span(Kind.OTHER, paused=True)
    second.end(None)
    runs(third := resume(second, "approved"), close)
    third.end()
    send(agent, *([first, second, third][place] for place in order))
    assert [counts(agent, name) for name in ("*", "refund_order", "close_order")] == [(1, 1), (1, 1), (0, 1)]
    assert [one.resumed_by for one in agent.pipeline.receipts()] == [[second.run_id], [third.run_id], []]


def test_what_is_learned_of_the_first_half_changes_the_one_mark(agent):
    paused, run = task()
    send(agent, paused, run)
    agent.outcome(True, paused.run_id)
    assert (counts(agent), agent.pipeline.ledger.run(paused.run_id).resumed_by) == ((0, 1), [run.run_id])
    agent.outcome(False, paused.run_id, run.run_id)
    assert counts(agent) == (1, 1)
    agent.outcome(True, paused.run_id, run.run_id)
    assert counts(agent) == (0, 1)
    report_approval.handle(agent.caller, ApprovalReport(paused.run_id, "refund_order", "edited"))
    agent.pipeline.settle()
    assert counts(agent) == (1, 1)


def test_a_line_before_the_pause_fails_the_task_until_it_is_dismissed(agent):
    paused = pause(refund(), start=FIRST_START)
    paused.now = FIRST_START
    paused.events.insert(0, paused.tool("close_order", {"order_id": "A9"}, OK, start=FIRST_START + 1))
    paused.messages.pop()
    runs(run := resume(paused, "approved"), refund())
    run.end()
    send(agent, paused, run)
    assert counts(agent, "refund_order") == (1, 1)
    agent.review("dismissed")
    assert counts(agent, "refund_order") == (0, 1)


@pytest.mark.parametrize("half", [0, 1])
def test_a_case_is_drafted_from_the_whole_task(agent, half):
    send(agent, *(halves := task()))
    case = parse_model(get_case.handle(agent.caller, CaseQuery(halves[half].run_id)).yaml, Case, "case")
    assert (case.goal, list(case.reads), list(case.writes)) == (
        "Refund order A100.",
        ["get_order"],
        ["refund_order"],
    )
