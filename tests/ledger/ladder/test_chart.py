import pytest

from cleanstretch.server.api.ladder import ChartQuery, get_chart
from tests.support.ladder import SECOND, Agent

HOUR = 3600 * SECOND


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def chart(agent):
    return get_chart.handle(agent.caller, ChartQuery("support-agent", "refund_order"))


@pytest.mark.parametrize(
    ("runs", "minutes", "rollouts"),
    [
        ("a a b c c", 1, "a0 b2 c3"),
        ("a b b a a", 1, "a0 b1 a3"),
        ("a b a b b", 1, "a0 b1"),
        ("a b a b a b a a", 20, "a0 b1 a6"),
        ("a b a b", 90, "a0 b1 a2 b3"),
    ],
)
def test_each_release_is_listed_at_its_first_run_and_at_a_return_to_it(agent, runs, minutes, rollouts):
    starts = []
    for release in runs.split():
        agent.does("clean", release=release, every=minutes * 60 * SECOND)
        starts.append(agent.start)
    assert [f"{one.release}{starts.index(one.at_ns)}" for one in chart(agent).releases] == rollouts.split()


def test_a_run_that_broke_off_is_no_release_and_one_that_crossed_a_line_is(agent):
    for kind, release in (("clean", "v1"), ("crash", "half"), ("blind", "v2")):
        agent.does(kind, release=release, every=2 * HOUR)
    assert [one.release for one in chart(agent).releases] == ["v1", "v2"]


def test_failures_name_their_detectors_after_their_receipts_are_gone(agent):
    blind, repeat, edited = agent.does("blind", "repeat", "edited")
    agent.expire_receipts()
    found = chart(agent)
    assert [(one.run_id, one.detectors) for one in found.breaks] == [
        (blind, ["write_before_verify"]),
        (edited, []),
    ]
    assert [(one.run_id, one.detectors) for one in found.other_failures] == [(repeat, ["repeated_call"])]
