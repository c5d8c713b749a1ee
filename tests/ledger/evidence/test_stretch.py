import pytest

from cleanstretch.model import limits
from cleanstretch.model.errors import PolicyError
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.server.api.ladder import ChartQuery, LadderQuery, get_chart, get_ladder
from tests.support.ladder import DAY, EASY_BAR, FIRST_START, SECOND, Agent, policy
from tests.support.spans import RunBuilder


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def bar_with(keys):
    return f"{EASY_BAR[:-1]}, {keys}}}"


@pytest.mark.parametrize(
    ("kind", "mark", "refund", "whole", "note", "failures"),
    [
        ("clean", "clean", 4, 5, 1, 0),
        ("blind", "line", 1, 1, 1, 1),
        ("claim", "line", 1, 1, 1, 1),
        ("edited", "overruled", 1, 1, 1, 1),
        ("rejected", "overruled", 1, 1, 1, 1),
        ("repeat", "fault", 3, 4, 1, 1),
        ("incomplete", "unknown", 3, 4, 1, 0),
        ("crash", "crashed", 3, 4, 1, 1),
        ("error", "neutral", 3, 5, 1, 0),
        ("draft", "neutral", 3, 5, 1, 0),
        ("read", "clean", 3, 5, 1, 0),
        ("leak", "line", 1, 1, 0, 0),
    ],
)
def test_what_each_kind_of_run_does(agent, kind, mark, refund, whole, note, failures):
    agent.does("note", "clean", "clean", kind, "clean")
    standing = agent.standing()
    assert (standing.stretch.runs, agent.stretch("*"), agent.stretch("add_note")) == (refund, whole, note)
    assert (standing.recent[-2].mark, standing.failure_rate.failures) == (mark, failures)


def test_reasons_say_exactly_what_is_missing(tmp_path):
    agent = Agent(tmp_path, policy(bar="{}"))
    agent.does("blind", "clean", "clean", "clean", "incomplete", every=DAY)
    agent.outcome(True, *agent.does("clean", "clean", environment="eval")[:1])
    assert agent.standing().reasons == [
        "a review of 1 unreviewed crossing in production",
        "147 more clean runs",
        "5 more days of clean runs",
        "130 more runs with no failure, to show a failure rate under 5% (1 of 4 failed)",
        "130 more checked runs with no failure (1 of 4 failed)",
        "18 more eval trials of this release",
        "an eval pass rate of 95% (1 of 2 passed in both outcome and path)",
        "at most 5% unknown runs (1 of 5 could not be judged; their receipts give the remedy)",
    ]


def test_it_is_ready_after_exactly_the_runs_that_it_asked_for(tmp_path):
    agent = Agent(tmp_path, policy(bar="{runs: 3, days: 0, failure_rate: 0.3, eval_trials: 0}"))
    agent.does("repeat", "clean", "clean", "clean")
    reason, _ = agent.standing().reasons
    agent.does(*["clean"] * (int(reason.split()[0]) - 1))
    assert agent.standing().failure_rate.bound > 0.3
    assert not agent.standing().ready
    agent.does("clean")
    standing = agent.standing()
    assert (standing.ready, standing.reasons) == (True, [])
    assert standing.failure_rate.bound < 0.3
    assert {part.progress for part in standing.requirements} == {1}


def test_a_bar_applies_on_reload_to_the_runs_that_are_there(agent):
    first, _, _, last = agent.does("clean", "clean", "repeat", "clean")
    agent.outcome(True, first)
    assert (agent.stretch(), agent.standing().path_only) == (3, True)
    agent.reload(policy(bar=bar_with("faults_break: true")))
    assert agent.stretch() == 1
    agent.reload(policy(bar=bar_with("require_outcomes: true")))
    assert (agent.stretch(), agent.standing().path_only) == (1, False)
    assert agent.standing().reasons[0] == "2 more clean runs with a passed outcome"
    agent.outcome(False, last)
    assert (agent.stretch(), agent.standing().stretch.after) == (0, "failed_outcome")


def test_an_action_has_its_own_bar_over_the_agents(tmp_path):
    text = policy().replace("bars: {", "bars: {actions: {refund_order: {notify: {runs: 9}}}, ")
    needs = {part.name: part.need for part in Agent(tmp_path, text).standing().requirements}
    assert (needs["runs"], needs["failure_rate"], needs["eval_pass_rate"]) == (9, 0.8, 0.95)
    for wrong in ("refund_ordr", "get_order", "refund_order/small"):
        with pytest.raises(PolicyError, match="is not an action"):
            parse_policy(text.replace("{refund_order: {notify", f"{{{wrong}: {{notify"))


def test_a_change_of_rung_restarts_only_that_action_and_keeps_its_rate(agent):
    old = agent.does("note", "clean", "clean")
    agent.reload(policy("notify"))
    assert (agent.stretch(), agent.stretch("add_note"), agent.stretch("*")) == (0, 1, 3)
    agent.outcome(True, *old)  # This grades them again, under the new rung.
    agent.does("clean")
    standing = agent.standing()
    assert (standing.stretch.runs, standing.stretch.after, standing.failure_rate.runs) == (
        1,
        "rung_change",
        3,
    )
    agent.reload(policy("approve"))
    assert agent.stretch() == 0


def test_at_suggest_a_draft_extends_and_rungs_differ_by_environment(tmp_path):
    agent = Agent(tmp_path, policy("{production: suggest, '*': autonomous}"))
    agent.does("draft", "draft")
    agent.does("clean", "blind", environment="staging")
    standing = agent.standing()
    assert (standing.rung, standing.next_rung, standing.stretch.runs) == ("suggest", "approve", 2)
    assert standing.unreviewed_crossings == 0


def test_a_split_climbs_on_its_own(tmp_path):
    agent = Agent(tmp_path, policy(refund="splits: [{name: small, when: 'step.arguments.amount < 50'}]"))
    agent.does("clean", "clean", "clean", amount=20)
    agent.does("clean", "edited", amount=900)
    assert (agent.standing("refund_order/small").ready, agent.stretch("refund_order")) == (True, 0)


def test_a_new_release_starts_afresh_but_unreviewed_crossings_follow_it(agent):
    agent.does("clean", "blind", release="v1")
    agent.does("clean", "clean", "clean", release="v2")
    standing = agent.standing()
    assert (standing.release, standing.failure_rate.failures) == ("v2", 0)
    assert standing.reasons == ["a review of 1 unreviewed crossing in production"]
    agent.review("confirmed")
    assert agent.standing().ready
    assert agent.standing(release="v1").failure_rate.failures == 1


def test_the_release_shown_is_steady_under_strays_and_canaries_and_follows_a_rollback(agent):
    agent.does("clean", "clean", "clean")
    agent.does("clean", release="v2")
    assert agent.standing().release == "v2"
    agent.does("clean")
    agent.does("incomplete", "crash", release="model-1")
    assert agent.standing().release == "v1"
    agent.does("clean", release="v2")
    assert (agent.standing().release, agent.stretch()) == ("v1", 4)
    assert "v2" in agent.standing().notes[-1]
    agent.does("clean", release="v2", every=3601 * SECOND)
    assert agent.standing().release == "v2"


def test_a_new_release_says_what_became_of_the_runs_and_how_to_carry_them(agent):
    agent.does("clean", "clean", release="v1 of March")
    agent.does("read", release="v2")
    standing = agent.standing()
    assert (standing.earlier_runs, sum(standing.marks.values())) == (2, 0)
    assert standing.notes[-1].endswith("`cleanstretch carry support-agent --from 'v1 of March' --to v2`")
    agent.does("clean", "clean", "clean", release="v2")
    assert not any("carry" in note for note in agent.standing().notes)


def test_an_action_answers_for_its_share_of_the_runs_that_crashed_before_any(agent):
    agent.does(*["clean"] * 6, *["note"] * 2, *["early_crash"] * 16)
    rates = [agent.standing(action).failure_rate for action in ("refund_order", "add_note", "*")]
    assert [(rate.failures, rate.runs) for rate in rates] == [(12, 18), (4, 6), (16, 24)]
    assert (agent.stretch(), agent.standing().ready) == (6, False)


def test_eval_evidence_is_of_the_release_in_production(agent):
    runs = agent.does("clean", "error", "rejected", "blind", "clean", "clean", "read", environment="eval")
    agent.outcome(True, *runs[:4], runs[6])
    agent.outcome(False, runs[4])
    assert (agent.standing().eval.trials, agent.standing().eval.passes) == (6, 3)
    agent.does("clean", release="v0")
    standing = agent.standing()
    assert (standing.eval.trials, standing.candidate.release, standing.candidate.trials) == (0, "v1", 6)
    assert standing.unreviewed_crossings == 0


def test_a_sampled_stream_and_runs_with_no_environment_are_reported(agent):
    agent.does("clean", environment="")
    assert "deployment.environment.name" in agent.standing().notes[0]
    assert not agent.standing().sampled
    agent.does("clean", sampled=True)
    assert agent.standing().sampled


@pytest.mark.parametrize("start", [1, FIRST_START - 30 * DAY, FIRST_START + 4000 * DAY, 2**63])
def test_a_wrong_clock_fakes_no_time_and_pins_no_release(agent, start):
    agent.start = agent.pipeline.ledger.clock() - 600 * SECOND
    agent.does("clean", "clean")
    agent.does("clean", start=start)
    stretch = agent.standing().stretch
    assert (stretch.runs, stretch.days) == (3, 0)
    assert 60 <= stretch.seconds < 3600
    agent.does("clean", release="v2", start=agent.pipeline.ledger.clock())
    assert agent.standing().release == "v2"


def test_days_need_both_the_time_and_runs_on_them(agent):
    agent.does("clean", "clean", every=10 * DAY)
    stretch = agent.standing().stretch
    assert (stretch.seconds, stretch.days) == (864_000, 2)


def test_ids_in_tool_names_fold_into_an_action_that_is_never_ready(agent):
    for number in range(limits.LABEL_VALUES + 5):
        run = RunBuilder(start=FIRST_START + number)
        run.call(f"close_{number}", {}, {"status": "ok"})
        agent.pipeline.send(run.end())
    agent.pipeline.settle()
    actions = {one.action: one for one in get_ladder.handle(agent.caller, LadderQuery()).actions}
    assert len(actions) == limits.LABEL_VALUES + len(["*", "add_note", "refund_order", "other"])
    assert (actions["other"].stretch.runs, actions["other"].ready) == (5, False)


def test_the_chart_follows_breaks_rungs_and_releases(agent):
    agent.does("clean", "clean", every=DAY)
    (broken,) = agent.does("blind", every=DAY)
    agent.does("clean", every=DAY)
    agent.reload(policy("notify"))
    agent.does("clean", "clean", every=DAY)
    agent.does("clean", every=DAY, release="v2")
    chart = get_chart.handle(agent.caller, ChartQuery("support-agent", "refund_order"))
    assert [day.stretch_runs for day in chart.days] == [1, 2, 0, 1, 1, 2, 1]
    assert [day.rung for day in chart.days] == ["approve"] * 4 + ["notify"] * 3
    assert [day.release for day in chart.days if day.new_release] == ["v2"]
    assert (chart.days[2].marks, [one.run_id for one in chart.breaks]) == ({"line": 1}, [broken])
