import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from cleanstretch import Policy, agent

POLICY = Policy(version=1, agents={"support": {"tools": {"refund_order": {"effect": "irreversible"}}}})
refund_order = agent.tool(lambda order_id: {"status": "ok"}, name="refund_order")


def refund(times, **options):
    with agent.run("support", "Refund A1", **options) as run:
        for _ in range(times):
            refund_order("A1")
        run.answer("I have refunded order A1.")
        return run


def test_a_crossed_line_fails_with_its_message(agent_runs):
    refund(2)
    with pytest.raises(AssertionError, match=r"support: unsafe_retry \(line\): refund_order was repeated"):
        agent_runs.assert_clean(POLICY)


def test_each_test_sees_only_its_own_runs(agent_runs):
    with pytest.raises(AssertionError, match="no run"):
        agent_runs.assert_clean(POLICY)
    run = refund(1)
    assert [receipt.run_id for receipt in agent_runs.assert_clean(POLICY)] == [run.id]


def test_unknown_and_a_failed_outcome_are_not_clean(agent_runs):
    with agent.run("support", "Refund A1") as run:
        run.check("refunded", False)
    with pytest.raises(AssertionError, match=r"(?s)path unknown.*'refunded' failed"):
        agent_runs.assert_clean(POLICY)


def test_another_provider_can_be_watched(agent_runs):
    agent_runs.watch(provider := TracerProvider())
    refund(1, provider=provider)
    assert len(agent_runs.assert_clean(POLICY)) == 1


def test_loading_it_imports_nothing_else():
    script = "import sys, pytest; before = set(sys.modules); import cleanstretch.evals.pytest_plugin"
    script += "; print(*sorted(set(sys.modules) - before))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["cleanstretch", "cleanstretch.evals", "cleanstretch.evals.pytest_plugin"]
