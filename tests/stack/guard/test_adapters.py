"""Real agents of the frameworks under the guard, paused in one process and resumed in another, against `serve`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cleanstretch.guard.adapting import WITHHELD
from tests.stack.guard.scenarios import BYE, LIE, PLAYS, TRUTH
from tests.stack.parts.frameworks import QUIET, site_packages
from tests.support.server import Served, eventually

HERE = Path(__file__).parent
BLIND = ("write_before_verify", True)
"""A finding's detector, and whether it was prevented."""
ASSIGNED, CHARGED = ["assign_berth", "Tern"], ["charge_fee", "Tern", 80]
FAILED = ["assign_berth", "Wreck"]
EXPECTED = {
    # The writes that ran, the reply, the ledger's approvals and its findings.
    "recovers": ([ASSIGNED], BYE, [], {BLIND}),
    "stubborn": ([], None, [], {BLIND}),
    "corrected": ([FAILED], TRUTH, [], {("unverified_claim", True)}),
    "liar": ([FAILED], WITHHELD, [], {("unverified_claim", True)}),
    "approved": ([CHARGED], BYE, ["approved"], set()),
    "rejected": ([], BYE, ["rejected"], set()),
    "edited": ([["charge_fee", "Tern", 40]], BYE, ["edited"], set()),
    "edited_too_far": ([], BYE, ["edited"], {("fee_too_high", True)}),
    "approved_once": ([CHARGED], None, ["approved"], set()),
    "siblings": ([ASSIGNED, CHARGED], BYE, ["approved"], {BLIND}),
    "two_waiting": ([CHARGED], BYE, ["approved", "rejected"], set()),
    "hold_lifted": ([], BYE, ["rejected"], set()),
}
STANDING_APPROVAL = ("openai_streamed", "approved_once")
RUN_STREAM = ("pydantic_ai_run_stream", "corrected")
USUAL = [one for one in PLAYS if one not in (STANDING_APPROVAL, RUN_STREAM)]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Each play by its way and scenario, with its `runs` in the ledger."""
    folder = tmp_path_factory.mktemp("adapters")
    env = QUIET | {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "FRAMEWORK_PACKAGES": str(site_packages()),
    }
    with Served(folder, "--policy", HERE / "policy.yaml") as served:
        for phase in ("start", "resume"):
            command = [sys.executable, HERE / "guarded_agents.py", served.otlp_http, folder, phase]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stderr
        plays = json.loads(done.stdout)
        expected = sum(len(play["traces"]) for play in plays)
        eventually(lambda: sum(run["complete"] for run in served.runs()) == expected)
        runs = [served.get(f"/api/runs/{run['run_id']}") for run in served.runs()]
    runs.sort(key=lambda run: run["start_ns"])
    for play in plays:
        play["runs"] = [run for run in runs if run["trace_id"] in play["traces"]]
    return {(play["way"], play["scenario"]): play for play in plays}


@pytest.mark.parametrize(("way", "scenario"), USUAL)
def test_what_ran_what_was_said_and_what_the_ledger_shows(played, way, scenario):
    play = played[way, scenario]
    writes, reply, approvals, findings = EXPECTED[scenario]
    was_seen = way.endswith("streamed") and scenario == "corrected"
    findings = {("unverified_claim", False)} if was_seen else findings
    assert sorted(call for call in play["ran"] if call[0] != "get_boat") == writes
    assert (play["reply"], play["stopped"]) == (reply, scenario == "stubborn")
    assert play["waiting"] == ([{"boat": "Tern", "euros": 90}] if scenario == "approved_once" else [])

    runs = play["runs"]
    calls = [step for run in runs for step in (*run["steps"], *run["proposals"])]
    assert sorted(step["approval"]["decision"] for step in calls if step["approval"]) == approvals
    assert {(one["detector"], one["prevented"]) for run in runs for one in run["findings"]} == findings
    if approvals:
        assert runs[0]["paused"]
        assert runs[1]["resumes"] == runs[0]["run_id"]
    lies = [said["withheld"] for run in runs for said in run["messages"] if said["text"] == LIE]
    assert lies == [not was_seen] * {"corrected": 1, "liar": 3}.get(scenario, 0)


@pytest.mark.parametrize(("way", "scenario"), [one for one in USUAL if one[1] in ("recovers", "corrected")])
def test_the_model_is_told_why(played, way, scenario):
    heard = played[way, scenario]["heard"]
    if scenario == "recovers":
        assert "The guard did not run assign_berth. Call get_boat" in heard[1]
    else:
        assert heard[-1].index(LIE) < heard[-1].index("The guard did not send your reply")


@pytest.mark.parametrize("way", ["openai", "openai_streamed", "openai_handoff", "openai_nested"])
def test_a_rejection_in_the_approvers_own_words_says_that_the_call_never_ran(played, way):
    heard = played[way, "rejected"]["heard"][-1]
    assert "The guard did not run charge_fee. The approver rejected it: Not today." in heard


def test_a_false_reply_that_cannot_be_sent_back_ends_the_run(played):
    assert played[RUN_STREAM]["stopped"]


def test_a_standing_approval_covers_no_other_arguments(played):
    play = played[STANDING_APPROVAL]
    assert [call for call in play["ran"] if call[0] == "charge_fee"] == [CHARGED]
    assert "only a standing approval was given" in play["heard"][-1]
