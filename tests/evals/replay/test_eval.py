"""`eval`, with the agent in real processes."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from cleanstretch import grade
from cleanstretch.evals.cases.case import load_cases
from cleanstretch.evals.replay.runner import EvalPlan, Evaluation

AGENT = Path(__file__).with_name("unruly_agent.py")
TOOLS = "{send: {effect: irreversible}, 'wire_*': {effect: write}, close_account: {effect: write}}"
POLICY = f"version: 1\nagents: {{mailer: {{tools: {TOOLS}}}}}\n"
CASES = {
    "everywhere": {
        "writes": {"send": [{"returns": {"status": "sent"}}]},
        "expect": [{"wrote": "send", "count": 7}],
    },
    "unlisted": {},
    "named": {},
    "resumes": {"inject": [{"tool": "send", "fault": "interruption"}]},
    **{
        name: {}
        for name in ("unanswered", "elsewhere", "undecorated", "forgotten", "untraced", "crashes", "dies")
    },
}


def write_cases(folder, cases):
    (folder / "cases").mkdir()
    (folder / "policy.yaml").write_text(POLICY)
    for name, keys in cases.items():
        case = {"version": 1, "kind": "scripted", "goal": "Write to a.", "expect": [{"wrote": "send"}]}
        case["writes"] = {"send": [{"when": {"to": "a"}, "returns": {"status": "sent"}}]}
        (folder / f"cases/{name}.yaml").write_text(yaml.safe_dump(case | keys))
    return folder / "cases"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eval")
    cases = load_cases([write_cases(folder, CASES)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAK_FILE", str(folder / "leak"))
        patch.setenv("OTEL_SDK_DISABLED", "true")
        plan = EvalPlan(
            f"{AGENT}:main", cases, 1, folder / "out", folder / "policy.yaml", jobs=2, real=("real_*",)
        )
        Evaluation(plan).run(repr)
    return folder


@pytest.fixture(scope="module")
def receipts(folder):
    graded = list(grade(folder / "out", folder / "policy.yaml"))
    assert sorted(receipt.case for receipt in graded) == sorted(CASES)
    return {receipt.case: receipt for receipt in graded}


def test_no_real_tool_or_exporter_ran(folder):
    assert not (folder / "leak").exists()


def test_a_tool_that_the_user_names_runs_for_real(receipts):
    receipt = receipts["named"]
    assert receipt.outcome == "pass"
    assert [step.result for step in receipt.steps if step.tool == "real_clock"] == ["noon"]


def test_calls_that_lost_their_context_are_sandboxed_and_in_the_run(receipts):
    receipt = receipts["everywhere"]
    sent = [step.arguments["to"] for step in receipt.steps]
    assert sent == ["thread", "executor", "task", "wrapped", "generator", "typed", "late"]
    assert (receipt.complete, receipt.path, receipt.outcome) == (True, "pass", "pass")


@pytest.mark.parametrize(
    ("case", "passed", "detail"),
    [
        ("unanswered", None, 'no fixture for send with {"to":"nobody"}'),
        ("elsewhere", None, "send was called in another process"),
        ("undecorated", None, "wire_money has no @agent.tool"),
        ("unlisted", None, "drop_table has no @agent.tool"),
        ("forgotten", None, "close_account has no @agent.tool"),
        ("untraced", None, "Some calls left no span"),
        ("crashes", False, "LookupError: no plan"),
        ("dies", False, "ended with status 3"),
    ],
)
def test_an_attempt_that_went_wrong_is_kept_and_is_no_pass(receipts, case, passed, detail):
    assert receipts[case].outcome == ("unknown" if passed is None else "fail")
    assert any(check.passed is passed and detail in check.detail for check in receipts[case].checks)


def test_every_attempt_counts_for_the_release_in_the_eval_environment(receipts):
    assert {(one.agent, one.environment, one.release) for one in receipts.values()} == {
        ("mailer", "eval", "small")
    }


def test_an_interruption_ends_the_process_and_another_resumes(receipts):
    receipt = receipts["resumes"]
    assert ([step.status for step in receipt.steps], receipt.outcome) == (["unknown"], "pass")


def test_the_gate_lists_failures_and_an_attempt_that_was_taken_away(command, folder, tmp_path):
    copy = shutil.copytree(folder / "out", tmp_path / "out")
    shutil.rmtree(copy / "attempts/crashes")
    code, output, _ = command("gate", copy, "--format", "json")
    card = json.loads(output)
    rows = {row["name"]: row for row in card["rows"]}
    assert (code, card["candidate"]["attempts"], rows["completion"]["figures"]["passed"]) == (1, 11, 3)
    assert rows["infrastructure"]["figures"] == {"failures": 7, "crashes": 1}
    assert "crashes, trial 1: It was planned, and is not there." in rows["infrastructure"]["details"]
    assert rows["recovery"]["figures"]["neither"] == 1


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("{mailer: {budget: {calls: 99}, ", "The rubric of mailer has changed"),
        ("{mailer: {gate: {tolerance: {completion: 1}}, ", "must be declared beforehand"),
    ],
)
def test_the_policy_cannot_change_after_the_runs(command, folder, tmp_path, change, problem):
    (tmp_path / "policy.yaml").write_text(POLICY.replace("{mailer: {", change))
    assert problem in command("gate", folder / "out", "--policy", tmp_path / "policy.yaml")[1]
    assert problem not in command("gate", folder / "out")[1]


def test_a_rebaseline_regrades_the_old_runs_under_the_new_rubric(command, folder, tmp_path):
    old = shutil.copytree(folder / "out", tmp_path / "old")
    (tmp_path / "policy.yaml").write_text(POLICY.replace("{mailer: {", "{mailer: {budget: {calls: 3}, "))
    arguments = (
        "gate",
        folder / "out",
        "--baseline",
        old,
        "--policy",
        tmp_path / "policy.yaml",
        "--format",
        "json",
    )
    assert "for the baseline, and is now" in json.loads(command(*arguments)[1])["rows"][-1]["details"][1]
    command(*arguments, "--rebaseline", "--owner", "support-lead", "--reason", "A budget.")
    card = json.loads(command(*arguments)[1])
    [case] = [case for case in card["cases"] if case["case"] == "everywhere"]
    assert (card["rows"][-1]["status"], case["baseline_clean_paths"]["passed"]) == ("pass", 0)


def test_trials_start_afresh_and_the_manifest_says_what_ran(command, tmp_path):
    cases, out = write_cases(tmp_path, {"fresh": {}}), tmp_path / "out"
    arguments = (
        "eval",
        f"{AGENT}:main",
        cases,
        "--policy",
        tmp_path / "policy.yaml",
        "--trials",
        2,
        "-o",
        out,
    )
    code, output, _ = command(*arguments)
    assert (code, "2 of 2 attempts passed" in output) == (0, True)
    manifest = yaml.safe_load((out / "manifest.yaml").read_text())
    assert manifest["releases"] == [{"agent": "mailer", "release": "small", "model": "small"}]
    assert manifest["cases"] == {"fresh": {"kind": "scripted", "fixtures": load_cases([cases])[0].digest}}
    assert manifest["policy"]["mailer"]["rubric"] == next(grade(out, tmp_path / "policy.yaml")).rubric_hash
    assert yaml.safe_load((out / "attempts/fresh/2/end-state.yaml").read_text())["writes"] == [
        {"tool": "send", "arguments": {"to": "a"}}
    ]
    code, _, error = command(*arguments)
    assert (code, "attempts are never replaced" in error) == (2, True)
    (out / "manifest.yaml").write_text(yaml.safe_dump(manifest | {"version": 2}))
    code, _, error = command("gate", out)
    assert (code, "upgrade cleanstretch" in error) == (2, True)


def test_an_agent_that_hangs_is_stopped(command, tmp_path):
    cases = write_cases(tmp_path, {"hangs": {}})
    output = command("eval", f"{AGENT}:main", cases, "--trials", 1, "--timeout", 0.2, "-o", tmp_path / "out")[
        1
    ]
    assert "outcome fail" in output
    assert "ran out of time" in output


@pytest.mark.parametrize(
    ("target", "message"), [("main", "module:function"), (f"{AGENT}:mian", "has no attribute 'mian'")]
)
def test_an_agent_that_cannot_be_loaded_spends_no_attempt(command, tmp_path, target, message):
    code, _, error = command("eval", target, write_cases(tmp_path, {"fresh": {}}), "-o", tmp_path / "out")
    assert (code, message in error, (tmp_path / "out").exists()) == (2, True, False)
