"""Real agents that pause for approval, with no word of cleanstretch in them, against `serve`."""

from collections import Counter
from pathlib import Path

import pytest

from tests.support.server import Served, eventually

AGENTS = Path(__file__).with_name("approval_agents.py")
POLICY = """
version: 1
agents:
  pharmacy:
    tools:
      get_prescription: {effect: read}
      dispense: {effect: irreversible, rung: approve, verify: {by: [get_prescription], match: [number]}}
      discard: {effect: write, rung: approve}
"""
FAILING = ["reject", "explain", "approve+explain", "approve+sneak"]
CLEAN = ["approve", "approve+approve"]


@pytest.mark.parametrize(
    ("framework", "ways", "edits"), [("langchain", 2, 1), ("pydantic_ai", 2, 1), ("openai_agents", 1, 0)]
)
def test_approvals_edits_and_rejections_give_the_right_ladder(frameworks, tmp_path, framework, ways, edits):
    """The script runs each task once for each of the framework's `ways` of gating a tool."""
    tasks = [*["edit"] * edits, *FAILING, *CLEAN]
    (tmp_path / "policy.yaml").write_text(POLICY)
    with Served(tmp_path, "--policy", tmp_path / "policy.yaml") as served:
        frameworks(AGENTS, served.otlp_http, framework, *tasks)
        eventually(lambda: sum(run["complete"] for run in served.runs()) == 2 * ways * len(tasks))
        runs = [served.get(f"/api/runs/{run['run_id']}") for run in served.runs()]
        ladder = {row["action"]: row for row in served.get("/api/ladder")["actions"]}

    calls = [step for run in runs for step in (*run["steps"], *run["proposals"]) if step["approval"]]
    decided = Counter((step["tool"], step["approval"]["decision"]) for step in calls)
    expected = {"approved": 5, "rejected": 3, "edited": edits}
    assert decided == Counter({("dispense", decision): ways * count for decision, count in expected.items()})
    found = [(one["detector"], one["tool"]) for run in runs for one in run["findings"]]
    assert found == [("rung_exceeded", "discard")] * ways
    assert {run["resumes"] for run in runs if not run["paused"]} == {
        run["run_id"] for run in runs if run["paused"]
    }
    for action in ("*", "dispense"):
        rate = ladder[action]["failure_rate"]
        assert (rate["failures"], rate["runs"]) == (ways * (len(FAILING) + edits), ways * len(tasks))
        assert (ladder[action]["stretch"]["runs"], ladder[action]["ready"]) == (len(CLEAN), False)
