import random
from itertools import takewhile
from math import exp, log

import pytest

from benchmarks import failing_agents
from benchmarks import ladder_simulation as simulation
from cleanstretch.ledger.evidence.bound import rules_out, runs_to_rule_out, upper_bound
from cleanstretch.model.policy.bars import Bars

RUNGS = ["approve", "notify", "autonomous"]


def mixture(rate, failures, runs, steps=20_000):
    """The likelihood ratio, averaged over better rates by plain numerical integration."""
    betters = (rate * (step + 0.5) / steps for step in range(steps))
    logs = (failures * log(q / rate) + (runs - failures) * log((1 - q) / (1 - rate)) for q in betters)
    return sum(map(exp, logs)) / steps


@pytest.mark.parametrize(("failures", "runs"), [(0, 1), (0, 300), (1, 40), (9, 10), (20, 5000), (64, 900)])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_the_bound_is_where_the_mixture_reaches_its_threshold(failures, runs, confidence):
    bound = upper_bound(failures, runs, confidence)
    assert mixture(bound, failures, runs) == pytest.approx(1 / (1 - confidence), rel=0.002)


@pytest.mark.parametrize(("failures", "runs"), [(500, 10_000), (20_000, 1_000_000)])
def test_with_many_failures_it_errs_a_little_on_the_safe_side(failures, runs):
    assert 19.99 < mixture(upper_bound(failures, runs, 0.95), failures, runs) < 20.5


def test_its_extremes():
    assert upper_bound(0, 0, 0.95) == upper_bound(5, 5, 0.95) == 1
    assert 0 < upper_bound(0, 10**9, 0.95) < 1e-8
    assert runs_to_rule_out(1e-6, 10**6, 10**6, 0.999) > 10**12


@pytest.mark.parametrize("rung", RUNGS)
def test_an_agent_just_worse_than_the_bar_is_ready_in_at_most_five_percent_of_histories(rung):
    bar = Bars().to_reach(rung)

    def share(rule):
        return len(simulation.ready_runs(rule, bar.failure_rate * 1.01, 3000, 2000, seed=1)) / 2000

    assert 0.01 < share(simulation.bound_rule(bar)) <= 0.05
    assert share(simulation.streak_rule(bar)) > 0.9


@pytest.mark.parametrize("rung", RUNGS)
def test_a_flawless_agent_with_300_runs_a_week_meets_the_default_bar_within_a_month(rung):
    assert simulation.whole_bar(Bars().to_reach(rung))(0, 0) <= 30 * simulation.RUNS_A_DAY


def test_the_simulation_is_the_same_as_reading_after_every_run():
    bar = Bars().to_reach("approve")
    for seed in range(30):
        failed = set(takewhile((301).__gt__, simulation.failed_runs(0.05, random.Random(seed))))
        counts = ((sum(one <= run for one in failed), run) for run in range(1, 301))
        expected = next((run for failures, run in counts if rules_out(0.1, failures, run, 0.95)), None)
        assert simulation.first_ready(simulation.bound_rule(bar), 0.05, 300, random.Random(seed)) == expected


@pytest.mark.parametrize("name", failing_agents.AGENTS)
def test_no_way_of_failing_gets_past_the_default_bar(name):
    agent, bar = failing_agents.AGENTS[name], Bars().to_reach("notify")
    assert failing_agents.share_ever_ready(agent(0.07), bar, 700, 40, 1) <= 1 - bar.confidence
    is_ever_checked = failing_agents.UNCHECKED not in agent(0) or failing_agents.PASSED in agent(0)
    assert failing_agents.share_ever_ready(agent(0), bar, 700, 5, 1) == is_ever_checked
