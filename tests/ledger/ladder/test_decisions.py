import pytest
import yaml
from msgspec.structs import replace

from cleanstretch.model.errors import InputError, NotFoundError, RefusedError
from cleanstretch.server.api.ladder import (
    CarryOver,
    HistoryQuery,
    Promotion,
    carry_evidence,
    get_history,
    promote_action,
)
from cleanstretch.server.api.operation import Caller
from tests.support.ladder import Agent, policy

SIGNED = {"reason": "Earned.", "owner": "support-lead"}


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def promote(agent, action="refund_order", caller=None, **fields):
    agent.pipeline.wait(1)
    fields = SIGNED | {"rollback": "Revert the policy."} | fields
    return promote_action.handle(caller or agent.caller, Promotion("support-agent", action, **fields))


def decisions(agent, /, **query):
    return get_history.handle(agent.caller, HistoryQuery(**query))


def test_a_promotion_keeps_its_evidence_and_changes_no_rung(agent):
    agent.does("clean", "clean", "clean")
    promoted = promote(agent, caller=Caller(agent.caller.context, "on-call"))
    agent.does("edited")
    (kept,) = decisions(agent).decisions
    assert kept == replace(promoted.decision, approvals_saved=0)
    assert (kept.kind, kept.owner, kept.to_rung, kept.overridden) == ("promoted", "on-call", "notify", [])
    assert (kept.evidence.stretch.runs, kept.rollback) == (3, "Revert the policy.")
    assert agent.standing().rung == "approve"
    assert "on-call decided on notify, and the policy says approve." in agent.standing().notes


def test_an_unmet_bar_refuses_unless_overridden_on_the_record(agent):
    agent.does("clean", "clean")
    with pytest.raises(RefusedError, match="1 more clean run\n"):
        promote(agent)
    assert decisions(agent).decisions == []
    assert promote(agent, override=True).decision.overridden == agent.standing().reasons


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"owner": " "}, InputError, "who decides"),
        ({"reason": ""}, InputError, "why"),
        ({"rollback": " "}, RefusedError, "rollback"),
        ({"to": "autonomous"}, RefusedError, "a stretch at notify first"),
        ({"action": "*"}, RefusedError, "has no rung"),
        ({"action": "get_order"}, NotFoundError, "There are: .*refund_order"),
    ],
)
def test_what_is_refused_though_the_bar_is_met(agent, fields, error, words):
    agent.does("clean", "clean", "clean")
    with pytest.raises(error, match=words):
        promote(agent, **fields)


@pytest.mark.parametrize(
    ("rung", "action", "keys"),
    [
        ("approve", "refund_order/small", {"splits": [{"name": "small", "rung": "notify"}]}),
        (
            "{production: approve, '*': suggest}",
            "refund_order",
            {
                "rung": {"production": "notify", "*": "suggest"},
                "splits": [{"name": "small", "rung": {"production": "approve"}}],
            },
        ),
    ],
)
def test_the_edit_moves_that_action_and_no_other(tmp_path, rung, action, keys):
    agent = Agent(
        tmp_path, policy(rung, refund="splits: [{name: small, when: 'step.arguments.amount < 50'}]")
    )
    edit = yaml.safe_load(promote(agent, action, override=True).policy_edit)
    assert edit == {"agents": {"support-agent": {"tools": {"refund_order": keys}}}}


@pytest.mark.parametrize("answer", ["dismiss", "demote", "keep"])
def test_a_crossing_after_a_promotion_recommends_demotion_until_it_is_answered(agent, answer):
    agent.does("blind", "clean", "clean", "clean")
    promote(agent, override=True)
    agent.reload(policy("notify"))
    agent.does("repeat", "clean")
    agent.does("blind", environment="staging")
    assert not agent.standing().demotion_recommended
    (crossed,) = agent.does("blind")
    agent.review("confirmed")
    agent.does("clean", "clean", "clean", release="v2")
    standing = agent.standing()
    assert (standing.demotion_recommended, standing.ready) == (True, False)
    assert crossed in standing.demotion_reason
    assert standing.demotion_run == crossed
    assert not agent.standing("add_note").demotion_recommended
    if answer == "dismiss":
        agent.review("dismissed", findings=[agent.pipeline.ledger.run(crossed).findings[0].id])
    elif answer == "demote":
        agent.reload(policy("approve"))
    else:
        assert promote(agent, to="notify", rollback="").decision.kind == "kept"
    assert not agent.standing().demotion_recommended


@pytest.mark.parametrize("to", ["suggest", "notify"])
def test_a_decision_waits_for_the_policy_and_is_not_taken_twice(agent, to):
    agent.does("clean", "clean", "clean")
    edit = promote(agent, to=to).policy_edit
    pending = agent.standing().pending
    assert (pending.to_rung, pending.owner, pending.policy_edit) == (to, "support-lead", edit)
    agent.reload(policy() + "# A comment.")
    with pytest.raises(RefusedError, match=f"already decided on {to} .* waiting for the policy"):
        promote(agent, to=to, override=True, owner="on-call")
    agent.reload(policy(to))
    assert agent.standing().pending is None
    with pytest.raises(RefusedError, match="the policy says so too"):
        promote(agent, to=to)
    assert len(decisions(agent).decisions) == 1
    agent.reload(policy())  # A rollback brings no decision back to life.
    assert agent.standing().pending is None
    promote(agent, to=to)


def test_a_decision_that_was_taken_back_can_be_taken_again(agent):
    agent.does("clean", "clean", "clean")
    promote(agent)
    promote(agent, to="approve")
    assert agent.standing().pending is None
    promote(agent)


def test_a_line_that_is_crossed_while_a_promotion_waits_is_warned_of(agent):
    agent.does("blind", "clean")
    promote(agent, override=True)
    agent.does("blind", environment="staging")
    assert agent.standing().pending.warning == ""
    (crossed,) = agent.does("blind")
    agent.review("confirmed")
    assert agent.standing().pending.warning_run == crossed
    agent.review("dismissed", findings=[agent.pipeline.ledger.run(crossed).findings[0].id])
    assert agent.standing().pending.warning == ""


def carry(agent, source, target, **fields):
    return carry_evidence.handle(agent.caller, CarryOver("support-agent", source, target, **SIGNED, **fields))


def test_evidence_is_carried_with_its_failures_to_a_release_that_passed_its_evals(tmp_path):
    agent = Agent(tmp_path, policy(bar="{runs: 3, days: 0, failure_rate: 0.8, eval_trials: 2}"))
    agent.does("edited", "clean", "clean", release="v1")
    agent.does("clean", release="v2")
    with pytest.raises(RefusedError, match="2 more eval trials"):
        carry(agent, "v1", "v2")
    with pytest.raises(RefusedError, match="no production run"):
        carry(agent, "v0", "v2")
    agent.outcome(True, *agent.does("clean", "clean", environment="eval", release="v2"))
    assert agent.stretch() == 1
    assert carry(agent, "v1", "v2").overridden == []
    standing = agent.standing()
    assert (standing.stretch.runs, standing.failure_rate.failures, standing.carried_from) == (3, 1, ["v1"])
    with pytest.raises(RefusedError, match="already"):
        carry(agent, "v1", "v2")

    assert carry(agent, "v2", "v3", override=True).overridden
    agent.does("clean", release="v3")
    carry(agent, "v3", "v1", override=True)  # A circle counts no run twice.
    assert agent.stretch() == agent.standing(release="v1").stretch.runs == 4
    assert agent.standing().eval.trials == 0


def test_the_history_is_paged_newest_first(agent):
    for reason, to in zip("abc", ("suggest", "approve", "suggest"), strict=True):
        promote(agent, to=to, reason=reason)
    first = decisions(agent, agent="support-agent", limit=2)
    rest = decisions(agent, limit=2, cursor=first.next)
    assert [one.reason for one in first.decisions + rest.decisions] == ["c", "b", "a"]
    assert (rest.next, rest.decisions[0].kind) == (None, "demoted")
