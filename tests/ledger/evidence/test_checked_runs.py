"""The upper rungs need runs that something other than a path rule has checked."""

from datetime import UTC, datetime

import pytest

from cleanstretch.ledger.ladder.notes import WAYS_TO_CHECK
from cleanstretch.model.errors import InputError, NotFoundError
from cleanstretch.server.api.reviews import LabelRequest, SampleQuery, get_sample, label_run
from tests.ledger.evidence.test_recount import assert_projection_is_that_of_the_facts
from tests.support.ladder import FIRST_START, Agent, policy

BAR = "{runs: 3, days: 0, failure_rate: 0.3, eval_trials: 0}"
NEEDED = 13
WEEK = datetime.fromtimestamp(FIRST_START / 1e9, UTC).date()


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path, policy("notify", BAR))


def drawn(agent, /, **query):
    return get_sample.handle(agent.caller, SampleQuery(**query)).runs


def for_refunds(agent, size):
    return [run.run_id for run in drawn(agent, agent="support-agent", action="refund_order", size=size)]


def label(agent, verdict, *run_ids, owner="support-lead"):
    for run_id in run_ids:
        label_run.handle(agent.caller, LabelRequest(run_id, verdict, owner=owner))


def checked(agent, action="refund_order"):
    rate = agent.standing(action).checked
    return rate.failures, rate.runs


def test_path_only_evidence_is_not_enough_unless_the_bar_says_so(agent):
    agent.does(*["unasked"] * 20)
    standing = agent.standing()
    assert standing.reasons == [f"{NEEDED} more checked runs with no failure (0 so far)"]
    assert WAYS_TO_CHECK in standing.notes
    agent.reload(policy("notify", BAR.replace("}", ", require_outcomes: false}")))
    assert (agent.standing().ready, agent.standing().checked) == (True, None)


def test_the_lowest_step_needs_no_checked_runs(tmp_path):
    agent = Agent(tmp_path, policy("suggest", BAR))
    agent.does(*["draft"] * NEEDED)
    assert (agent.standing().ready, agent.standing().checked) == (True, None)


def test_outcomes_approvals_and_labels_add_up_and_each_run_counts_once(agent):
    agent.outcome(True, *agent.does(*["unasked"] * 4), *agent.does("clean"))
    agent.does(*["clean"] * 3, *["unasked"] * 10)
    label(agent, "good", *for_refunds(agent, 4))
    assert (checked(agent), agent.standing().ready) == ((0, NEEDED - 1), False)
    label(agent, "good", *for_refunds(agent, 1))
    assert agent.standing().ready
    assert len(for_refunds(agent, 100)) == 5
    assert_projection_is_that_of_the_facts(agent.store)


def test_a_label_counts_only_on_a_run_that_was_drawn_and_for_what_it_was_drawn(agent):
    runs = agent.does(*["unasked"] * 10)
    good, bad = for_refunds(agent, 2)
    label(agent, "good", *runs)
    label(agent, "bad", bad, owner="on-call")
    assert (checked(agent), checked(agent, "*")) == ((1, 2), (0, 0))
    assert (agent.standing().failure_rate.failures, agent.stretch()) == (1, 9)
    label(agent, "good", bad, owner="on-call")
    agent.outcome(True, good)  # A new revision keeps the label.
    assert checked(agent) == (0, 2)


def test_failures_that_get_no_check_still_count_in_the_share_of_runs_that_do(agent):
    runs = agent.does(*["unasked"] * 12, *["unasked_crash"] * 6)
    agent.outcome(True, *runs[:3])
    agent.outcome(False, runs[3])
    assert checked(agent) == (1 + 2, 4 + 2)


def test_the_weekly_sample_keeps_labelled_runs_and_gives_later_runs_the_same_chance(agent):
    agent.does(*["unasked"] * 10, every=1)
    first = [run.run_id for run in drawn(agent, week=WEEK, size=10)]
    label(agent, "good", *first[:8])
    agent.does(*["unasked"] * 90, every=1)
    label(agent, "good", first[8])  # The reviewer's page still showed it.
    sample = drawn(agent, week=WEEK, size=10)
    assert {run.run_id for run in sample if run.labels} == set(first[:9])
    assert checked(agent) == checked(agent, "*") == (0, 9)

    even = [run.run_id for run in sample if not run.displaced]
    assert len(even) == 10
    assert len(set(even) - set(first)) >= 3


def test_a_draw_for_an_action_names_what_is_wrong_with_it(agent):
    with pytest.raises(InputError, match="takes its `agent`"):
        drawn(agent, action="refund_order")
    with pytest.raises(NotFoundError, match="has no action 'refund'"):
        drawn(agent, agent="support-agent", action="refund")
