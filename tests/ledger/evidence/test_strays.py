"""Runs that lost the spans which name their release."""

import pytest

from tests.support.ladder import SECOND, Agent, build


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def broken_off(agent, kind="clean", environment="production", release=""):
    agent.start += 60 * SECOND
    agent.pipeline.send(build(kind, environment, start=agent.start, release=release).events[:-1])
    agent.pipeline.settle()


def test_they_count_toward_the_share_of_unknown_runs(agent):
    agent.does(*["clean"] * 4)
    assert agent.standing().ready
    for _ in range(2):
        broken_off(agent)
    standing = agent.standing()
    assert (standing.release, standing.stretch.runs, standing.marks["unknown"]) == ("v1", 4, 2)
    assert "2 of 6 could not be judged" in standing.reasons[0]
    assert any("2 runs that broke off" in note for note in standing.notes)


def test_their_crossing_breaks_the_stretch_until_it_is_dismissed(agent):
    agent.does(*["clean"] * 4)
    broken_off(agent, "leak")
    agent.does("clean")
    (confirmed,) = agent.review("confirmed")
    assert (agent.stretch(), agent.stretch("*"), agent.standing("*").failure_rate.failures) == (1, 1, 1)
    agent.review("dismissed", findings=[confirmed.finding])
    assert (agent.stretch(), agent.standing("*").failure_rate.failures) == (5, 0)


def test_a_whole_run_that_names_no_release_cannot_hide_its_crossing(agent):
    agent.does(*["clean"] * 4)
    agent.does("clean", "blind", release="", model="")
    agent.review("confirmed")
    standing = agent.standing()
    assert (standing.release, standing.stretch.runs, standing.ready) == ("v1", 0, False)
    assert (standing.failure_rate.failures, standing.failure_rate.runs) == (1, 5)


def test_a_release_answers_neither_for_those_before_it_nor_for_another_releases(agent):
    agent.does("clean", release="v0")
    broken_off(agent, "leak")
    agent.does("clean", "clean")
    broken_off(agent, "leak", release="v0")
    standing = agent.standing("*")
    assert (standing.release, standing.stretch.runs, standing.stretch.after) == ("v1", 2, "")
    assert sum(standing.marks.values()) == len(standing.recent) == 2


def test_in_eval_they_are_failed_attempts_of_the_release_around_them(agent):
    for _ in range(2):
        agent.outcome(True, *agent.does("clean", environment="eval"))
        broken_off(agent, environment="eval")
    evals = agent.standing().eval
    assert (evals.trials, evals.passes) == (3, 2)
