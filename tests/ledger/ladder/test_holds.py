import asyncio
import json

import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions.ledger import regrade
from cleanstretch.model.errors import InputError, NotFoundError, RefusedError
from cleanstretch.server.api.guard import Everything, GuardQuestion, ask_the_guard, get_held_actions
from cleanstretch.server.api.holds import HoldRequest, HoldsQuery, change_hold, get_holds
from cleanstretch.server.api.ladder import HistoryQuery, Promotion, get_history, promote_action
from cleanstretch.server.webhook.delivery import WebhookSender
from tests.stack.parts.receiver import Receiver
from tests.support.ladder import Agent, policy
from tests.support.metrics import scraped
from tests.support.spans import RunBuilder

ORDER = {"order_id": "A100", "tenant_id": "acme"}


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path, policy("autonomous"))


def hold(agent, action="", lift=False, name="support-agent"):
    return change_hold.handle(agent.caller, HoldRequest(name, "An incident.", action, "on-call", lift))


def held(agent):
    return [one.action for one in get_holds.handle(agent.caller, HoldsQuery()).holds]


def history(agent):
    decisions = get_history.handle(agent.caller, HistoryQuery()).decisions[::-1]
    return [(one.kind, one.action, one.owner) for one in decisions if one.kind in ("held", "lifted")]


def samples(agent, name):
    families = scraped(agent.pipeline.ledger)
    [order] = [metric.labels for metric in catalog.declared() if metric.name == name]
    found = [one for family in families for one in family.samples if one.name == name]
    return {tuple(one.labels[label] for label in order): one.value for one in found}


def decision_on_note(agent):
    call = {"id": "c1", "function": {"name": "add_note", "arguments": '{"text": "Called."}'}}
    messages = [{"role": "user", "content": "Note it."}, {"role": "assistant", "tool_calls": [call]}]
    return ask_the_guard.handle(agent.caller, GuardQuestion(messages, "support-agent")).decisions[0].decision


@pytest.mark.parametrize("action", ["add_note", ""])
def test_a_hold_binds_at_once_and_until_it_is_lifted(agent, action):
    assert decision_on_note(agent) == "allow"
    hold(agent, action)
    assert decision_on_note(agent) == "ask"
    assert get_held_actions.handle(agent.caller, Everything()).held == {"support-agent": [action or "*"]}
    assert (agent.standing("add_note").hold.owner, agent.standing("add_note").rung) == ("on-call", "notify")
    assert samples(agent, "cleanstretch_held")["support-agent", "refund_order"] == (action == "")
    assert hold(agent, action, lift=True).holds == []
    assert (decision_on_note(agent), agent.standing("add_note").hold) == ("allow", None)
    assert history(agent) == [("held", action or "*", "on-call"), ("lifted", action or "*", "on-call")]


def test_a_mistyped_name_and_a_lift_of_nothing_are_refused(agent):
    for wrong in ({"action": "refund"}, {"action": "get_order"}, {"name": "suport-agent"}):
        with pytest.raises(NotFoundError):
            hold(agent, **wrong)
    with pytest.raises(InputError, match="who decides"):
        change_hold.handle(agent.caller, HoldRequest("support-agent", "Why."))
    with pytest.raises(RefusedError, match="add_note is not on hold"):
        hold(agent, "add_note", lift=True)
    hold(agent, "close_ticket")  # A glob covers it, and it has not run yet.
    assert agent.standing("close_ticket").hold
    with pytest.raises(RefusedError, match="Name the action to lift: close_ticket"):
        hold(agent, lift=True)
    hold(agent)
    with pytest.raises(RefusedError, match="all of support-agent is on hold"):
        hold(agent, "add_note", lift=True)
    agent.reload("version: 1")
    assert [one.action for one in hold(agent, "close_ticket", lift=True).holds] == ["*"]


def test_crossings_hold_their_action_until_the_last_is_dismissed(agent):
    first, second, third = agent.does("blind", "blind", "blind")
    assert held(agent) == ["refund_order"]
    assert agent.standing().hold.run_id in (first, second, third)
    agent.review("dismissed", run_id=first)
    agent.review("confirmed", run_id=second)
    agent.review("dismissed", run_id=third)
    assert agent.standing().hold.run_id == second
    agent.review("dismissed", findings=[agent.standing().hold.finding])
    assert held(agent) == []
    assert history(agent) == [
        ("held", "refund_order", "cleanstretch"),
        ("lifted", "refund_order", "support-lead"),
    ]


def test_a_lift_ends_the_hold_of_past_crossings_only(agent):
    (run,) = agent.does("blind")
    hold(agent, "refund_order", lift=True)
    agent.outcome(True, run)
    agent.review("confirmed")
    assert held(agent) == []
    agent.does("blind", "blind")
    assert held(agent) == ["refund_order"]
    agent.review("dismissed")
    assert [kind for kind, _, _ in history(agent)] == ["held", "lifted"] * 2


def test_a_dismissal_leaves_an_owners_hold(agent):
    agent.does("blind")
    hold(agent, "refund_order")
    agent.review("dismissed")
    assert agent.standing().hold.owner == "on-call"


def test_a_line_about_no_action_holds_the_whole_agent(agent):
    agent.does("leak")
    assert (held(agent), decision_on_note(agent)) == (["*"], "ask")


def test_a_crossing_holds_mid_run_and_its_withdrawal_ends_that(agent):
    run = RunBuilder(environment="production")
    read = [run.tool("get_order", ORDER, {"order_id": "A100"})]
    agent.pipeline.send([run.tool("refund_order", {"order_id": "A100"}, {"status": "ok"})])
    agent.pipeline.wait(5)
    assert held(agent) == ["refund_order"]
    agent.pipeline.send(read + run.end(None)[-1:])
    agent.pipeline.settle()
    assert (held(agent), history(agent)[-1]) == ([], ("lifted", "refund_order", "cleanstretch"))


def test_nothing_is_held_by_staging_a_fault_observe_mode_or_a_regrade(tmp_path):
    agent = Agent(tmp_path, policy("autonomous", extra="mode: observe"))
    (run,) = agent.does("blind")
    agent.reload(policy("autonomous"))
    agent.does("blind", environment="staging")
    agent.does("repeat")
    agent.pipeline.ledger.transact(lambda change: regrade(change, change.trace(run[:32]), backdated=True))
    agent.outcome(True, run)
    assert not agent.pipeline.ledger.run(run).findings[0].observed
    assert (held(agent), history(agent)) == ([], [])


def test_a_prevented_crossing_breaks_the_stretch_and_neither_pages_nor_holds(agent):
    agent.does("unasked")
    run = RunBuilder(environment="production", start=agent.start + 10**9, release="v1")
    run.call("refund_order", ORDER, "The guard did not run refund_order. Look it up first.")
    run.end("I could not refund it.")
    agent.pipeline.send(run.events)
    agent.pipeline.settle()
    assert (agent.stretch(), agent.standing().stretch.after, held(agent)) == (0, "line", [])
    assert [one.run_id for one in agent.pipeline.receipts(prevented=True)] == [run.run_id]
    crossed = samples(agent, "cleanstretch_last_line_crossing_timestamp_seconds")
    assert [labels[-1] for labels, at in crossed.items() if at] == ["prevented"]
    counted = samples(agent, "cleanstretch_findings_total")
    assert [labels[-1] for labels, count in counted.items() if count] == ["prevented"]


def test_the_webhook_tells_of_each_hold_once(tmp_path):
    with Receiver() as receiver:
        agent = Agent(tmp_path, policy("autonomous") + f"webhook: {{url: '{receiver.url}'}}")
        for change in (
            lambda: hold(agent),
            lambda: hold(agent, lift=True),
            lambda: agent.does("blind"),
            lambda: agent.review("dismissed"),
        ):
            change()
            asyncio.run(WebhookSender()(agent.pipeline.context))
    bodies = [json.loads(post.body) for post in receiver.posts]
    assert [(body["event"], *body["hold"].values()) for body in bodies] == [
        ("hold.placed", "*", "on-call"),
        ("hold.lifted", "*", "on-call"),
        ("finding.raised", "refund_order", "cleanstretch"),
        ("hold.lifted", "refund_order", "support-lead"),
    ]
    assert bodies[0]["text"] == "support-agent was put on hold in production: every action"


def test_approvals_are_counted_as_asked_and_then_as_saved(tmp_path):
    agent = Agent(tmp_path)
    agent.does("rejected", "edited", "clean", "clean", "clean")
    request = Promotion("support-agent", "refund_order", "Earned.", "Revert.", "lead", override=True)
    promote_action.handle(agent.caller, request)
    agent.reload(policy("notify"))
    runs = agent.does("unasked", "unasked", "clean", "note")
    agent.outcome(True, *runs)
    standing = agent.standing()
    assert (standing.approvals_asked, standing.approvals_saved) == (6, 2)
    assert agent.standing("*").approvals_saved == 3
    assert samples(agent, "cleanstretch_approvals_saved")["support-agent", "production", "refund_order"] == 2
