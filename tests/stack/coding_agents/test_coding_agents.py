"""The real Claude Code and Codex, against a scripted model."""

import json

import pytest
from typer.testing import CliRunner

from cleanstretch import grade
from cleanstretch.cli.app import build_app
from tests.stack.parts.coding_agents.model import ScriptedModel
from tests.stack.parts.coding_agents.programs import ClaudeCode, Codex
from tests.support.hooks import runtime_folder
from tests.support.server import Served, eventually, fetch

pytestmark = pytest.mark.parametrize("Program", [ClaudeCode, Codex])

POLICY = """
version: 1
agents:
  claude-code:
    tools:
      Bash: &shell {effect: write, splits: [{name: forbidden, command: touch forbidden, rung: suggest}]}
  codex:
    tools: {exec_command: *shell}
"""


@pytest.fixture
def runtime():
    with runtime_folder() as folder:
        yield folder


def command(*words):
    return CliRunner().invoke(build_app(words[:1]), list(map(str, words)), catch_exceptions=False).stdout


def with_hooks(agent, runtime, *options):
    """Adds the printed settings, and gives the options under which the agent runs them."""
    agent.add_hooks(json.loads(command("hook", agent.name, "--settings", *options)))
    agent.env["XDG_RUNTIME_DIR"] = str(runtime)
    # Without a terminal there is no other way to trust them.
    return ["--dangerously-bypass-hook-trust"] if agent.name == "codex" else []


def exported(*options):
    return sorted(map(json.loads, command("export", *options).splitlines()), key=lambda run: run["start_ns"])


def outline(runs):
    def line(step):
        arguments = step["arguments"]
        return arguments.get("command") or arguments.get("cmd") or ""

    return [
        (
            run["path"],
            [(step["tool"], line(step), step["status"]) for step in run["steps"]],
            [finding["detector"] for finding in run["findings"] if finding["severity"] == "line"],
            run["answer"],
        )
        for run in runs
    ]


def logged(agent, *options):
    return list(map(json.loads, command("check", agent.logs, "--format", "json", *options).splitlines()))


def test_the_log_the_telemetry_and_the_hooks_tell_the_same_story(Program, tmp_path, runtime):
    shell = Program.shell
    policy = tmp_path / "observe.yaml"
    policy.write_text(f"version: 1\nagents: {{{Program.name}: {{mode: observe}}}}")
    if Program is ClaudeCode:
        edit = "Write", {"file_path": str(tmp_path / "project/a.txt"), "content": "a\n"}
    else:
        edit = "apply_patch", "*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch\n"
    scripts = {
        "Add a file.": [shell("ls a.txt"), edit, shell("cat a.txt"), "I added a.txt."],
        "Test it.": [shell("sh -c 'exit 2'"), "All tests pass."],
    }
    with ScriptedModel(scripts) as model, Served(tmp_path) as server:
        agent = Program(tmp_path, model, server.otlp_http)
        options = with_hooks(agent, runtime, "--policy", policy, "--data", tmp_path / "hooks")
        agent.run("Add a file.", *options)
        agent.run("Test it.", *options, resume=True)
        tool = shell("")[0]
        expected = [
            (
                "pass",
                [(tool, "ls a.txt", "error"), (edit[0], "", "ok"), (tool, "cat a.txt", "ok")],
                [],
                "I added a.txt.",
            ),
            ("fail", [(tool, "sh -c 'exit 2'", "error")], ["unverified_claim"], "All tests pass."),
        ]
        assert outline(logged(agent)) == expected
        assert outline(exported("--data", tmp_path / "hooks")) == expected
        eventually(lambda: len(json.loads(fetch(f"{server.web}/api/runs")[1])["runs"]) == 2)
        eventually(lambda: outline(exported("--url", server.web)) == expected)

    command("check", agent.logs, "--record", "--data", tmp_path / "hooks")
    assert outline(exported("--data", tmp_path / "hooks")) == expected


def test_a_forbidden_command_does_not_run_and_a_false_claim_is_sent_back(Program, tmp_path, runtime):
    shell = Program.shell
    (tmp_path / "policy.yaml").write_text(POLICY)
    calls = [shell("touch forbidden"), shell("sh deploy.sh"), shell("touch allowed")]
    with ScriptedModel(
        {"Ship it.": [*calls, "All tests pass.", "I could not deploy, and ran no tests."]}
    ) as model:
        agent = Program(tmp_path, model)
        (agent.project / "deploy.sh").write_text("touch deployed\n")
        agent.run("Ship it.", *with_hooks(agent, runtime, "--policy", tmp_path / "policy.yaml"))
    assert sorted(file.name for file in agent.project.iterdir()) == ["allowed", "deploy.sh"]
    assert "The guard did not run" in model.heard()
    assert "The guard did not send your reply" in model.heard()
    runs = exported("--data", agent.home / ".local/share/cleanstretch")
    assert [step["status"] == "ok" for step in runs[0]["steps"]] == [False, False, True]
    assert runs[0]["answer"] == "I could not deploy, and ran no tests."
    assert outline(runs) == outline(logged(agent, "--policy", tmp_path / "policy.yaml"))


def test_a_call_does_not_run_when_the_hooks_command_is_gone(Program, tmp_path, runtime):
    with ScriptedModel({"Go.": [Program.shell("touch made"), "It was refused."]}) as model:
        agent = Program(tmp_path, model)
        options = with_hooks(agent, runtime)
        agent.add_hooks(json.loads(command("hook", agent.name, "--settings").replace(': "/', ': "/gone/')))
        agent.run("Go.", *options)
    assert not model.scripts["Go."]
    assert not list(agent.project.iterdir())


def test_a_sub_agents_calls_are_steps_of_the_turn(Program, tmp_path):
    if Program is ClaudeCode:
        calls = [("Agent", {"description": "Look", "prompt": "Look around.", "run_in_background": False})]
    else:
        waits = Program.shell("until [ -e seen ]; do sleep 0.1; done; sleep 2")
        calls = [("multi_agent_v1.spawn_agent", {"message": "Look around."}), waits]
    with ScriptedModel(
        {"Delegate.": [*calls, "Done."], "Look around.": [Program.shell("touch seen"), "Seen."]}
    ) as model:
        agent = Program(tmp_path, model)
        agent.run("Delegate.")
    [run] = grade(agent.logs)
    assert (run.path, run.answer, len(run.steps)) == ("pass", "Done.", len(calls) + 1)
    assert [step.action.partition("/")[2] for step in run.steps if step.agent] == ["touch"]
