"""Each folder under data/cases is an input, perhaps a policy, and the verdicts that are right for it.

In `expected.json`, `path` and `outcome` list the verdicts that will do, `findings` must be raised and `not_found`
must not, and `tools` are the steps. They hold for every run, or with `last` for the last. `failures` are an
action's on the ladder. `"policy": "drafted"` means the policy that `init` drafts from the input.
"""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cleanstretch import grade
from cleanstretch.cli.app import build_app

ROOT = Path(__file__).parent / "data/cases"
CASES = sorted(file.parent for file in ROOT.rglob("expected.json"))


def command(*words):
    return CliRunner().invoke(build_app(words[:1]), list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.relative_to(ROOT).as_posix())
def test_a_case_gets_its_verdicts(case, tmp_path):
    expected = json.loads((case / "expected.json").read_text(encoding="utf-8"))
    [source], policy = case.glob("input.*"), next(case.glob("policy.yaml"), None)
    if expected.get("policy") == "drafted":
        policy = tmp_path / "policy.yaml"
        command("init", source, "--output", policy)
    if "failures" in expected:
        options = ["--data", tmp_path / "data", *(["--policy", policy] if policy else [])]
        command("check", source, "--record", *options)
        actions = json.loads(command("ladder", "--format", "json", *options))["actions"]
        failures = {row["action"]: row["failure_rate"]["failures"] for row in actions}
        assert failures.items() >= expected["failures"].items()
        return
    receipts = list(grade(source, policy))
    assert receipts
    for receipt in receipts[-1:] if expected.get("last") else receipts:
        found = {finding.detector for finding in receipt.findings if finding.severity != "note"}
        seen = {"path": receipt.path, "outcome": receipt.outcome}
        assert all(seen[verdict] in expected[verdict] for verdict in seen.keys() & expected.keys()), seen
        assert found >= set(expected.get("findings", []))
        assert found.isdisjoint(expected.get("not_found", []))
        if "tools" in expected:
            assert [step.tool for step in receipt.steps] == expected["tools"]
