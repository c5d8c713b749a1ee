import json
import os
import socket
import subprocess
import time
from itertools import count
from pathlib import Path

import pytest

from cleanstretch.cli.hook import background, client
from cleanstretch.cli.hook.sessions import Sessions
from cleanstretch.ingest.dialects.coding.events import trace_id_for
from tests.support.hooks import kill_background, runtime_folder
from tests.support.server import PROGRAM, Served, eventually, fetch
from tests.support.sessions import ClaudeLog, CodexLog

BOTH = pytest.mark.parametrize("name", client.AGENTS)
NO_PUSH = """
version: 1
agents: {claude-code: {tools: {Bash: {effect: write, splits: [{name: git-push, rung: suggest}]}}}}
"""


class Agent:
    """Sends a session's events as the hooks do."""

    def __init__(self, name, folder, log=None, **options):
        given = {"data": folder / "data", **options}
        self.options = client.resolved(name, {key: str(value) for key, value in given.items()})
        self.shared = {"session_id": "s1", "transcript_path": log and str(log)}
        self.sessions, self._ids = Sessions(), count()

    def send(self, event, **fields):
        body = json.dumps({"hook_event_name": event} | self.shared | fields).encode()
        code, output = self.sessions.answer(self.options, body)
        assert code == 0
        return json.loads(output)

    def propose(self, line, **fields):
        self.call = {
            "tool_name": "Bash",
            "tool_input": {"command": line},
            "tool_use_id": f"c{next(self._ids)}",
        }
        answer = self.send("PreToolUse", **self.call | fields)
        return answer and answer["hookSpecificOutput"]["permissionDecision"]

    def run(self, line, output=""):
        decision = self.propose(line)
        self.send("PostToolUse", tool_response=output, **self.call)
        return decision

    def stop(self, text, **fields):
        return self.send("Stop", last_assistant_message=text, **fields)


@pytest.fixture
def recorded(command, tmp_path):
    return lambda: list(map(json.loads, command("export", "--data", tmp_path / "data")[1].splitlines()))


@pytest.mark.parametrize(
    ("name", "mode", "decision"),
    [
        ("claude-code", "default", "ask"),
        ("claude-code", "bypassPermissions", "deny"),
        ("codex", "default", "deny"),
    ],
)
def test_an_ask_that_cannot_be_put_is_a_denial_and_nothing_is_ever_allowed(name, mode, decision, tmp_path):
    agent = Agent(name, tmp_path)
    assert [agent.propose(line, permission_mode=mode) for line in ("git push", "git push -f")] == [
        {},
        decision,
    ]


def test_a_call_that_ran_after_an_ask_was_approved(tmp_path, recorded):
    agent = Agent("claude-code", tmp_path)
    agent.send("UserPromptSubmit", prompt="Push.")
    assert agent.run("git push -f") == "ask"
    assert agent.stop("Pushed.") == {}
    [run] = recorded()
    assert (run["path"], run["steps"][0]["approval"]["decision"]) == ("pass", "approved")


@BOTH
def test_a_loop_is_denied(name, tmp_path):
    agent = Agent(name, tmp_path)
    assert [agent.run("ls dist", "a") for _ in range(4)] == [{}, {}, {}, "deny"]


@BOTH
def test_an_unbacked_claim_is_sent_back_once(name, tmp_path, recorded):
    agent = Agent(name, tmp_path)
    agent.send("UserPromptSubmit", prompt="Fix it.")
    assert agent.stop("All tests pass.")["decision"] == "block"
    assert agent.stop("All tests pass.", stop_hook_active=True) == {}
    agent.send("UserPromptSubmit", prompt="Run them.")
    agent.run("pytest", "3 passed")
    assert agent.stop("All tests pass.") == {}
    assert sorted(run["path"] for run in recorded()) == ["fail", "pass"]


@pytest.mark.parametrize(("name", "Log"), [("claude-code", ClaudeLog), ("codex", CodexLog)])
@pytest.mark.parametrize(("code", "decision"), [(0, None), (1, "block")])
def test_a_session_takes_its_past_from_its_log(name, Log, code, decision, tmp_path):
    log = (
        Log()
        .prompt("Test it.")
        .shell("pytest", code=code)
        .reply("I have run them.")
        .write(tmp_path / "s.jsonl")
    )
    agent = Agent(name, tmp_path, log)
    agent.send("UserPromptSubmit", prompt="And?")
    assert agent.stop("All tests pass.").get("decision") == decision


def test_an_interrupted_turn_is_recorded_at_the_next_prompt(tmp_path, recorded):
    agent = Agent("claude-code", tmp_path)
    agent.send("UserPromptSubmit", prompt="Look.", prompt_id="p1")
    agent.run("ls")
    agent.send("UserPromptSubmit", prompt="Stop.", prompt_id="p2")
    assert [len(run["steps"]) for run in recorded()] == [1]


def test_a_hold_in_the_hooks_own_ledger_binds(tmp_path, command):
    agent = Agent("claude-code", tmp_path)
    assert agent.run("git push") == {}
    agent.stop("Pushed.")
    hold = ["hold", "claude-code", "Bash/git-push", "--owner", "lead", "--reason", "A freeze."]
    assert command(*hold, "--data", tmp_path / "data")[0] == 0
    assert [agent.propose(line) for line in ("git push origin b", "touch a")] == ["ask", {}]


def test_an_edit_of_the_policy_holds_at_once_and_a_broken_one_lets_nothing_through(tmp_path):
    policy = tmp_path / "policy.yaml"
    agent = Agent("claude-code", tmp_path, policy=policy)
    decisions = [agent.propose("git push")]
    for text in ("version: 1", NO_PUSH, "version: ["):
        policy.write_text(text)
        decisions.append(agent.propose("git push"))
    assert decisions == ["ask", {}, "deny", "ask"]
    assert "policy.yaml" in agent.stop("Done.")["systemMessage"]


def test_a_server_decides_and_records_and_nothing_is_let_through_without_it(tmp_path):
    (tmp_path / "policy.yaml").write_text(NO_PUSH)
    with Served(tmp_path, "--policy", tmp_path / "policy.yaml") as server:
        agent = Agent("claude-code", tmp_path, url=server.web)
        agent.send("UserPromptSubmit", prompt="Test it.")
        assert agent.propose("git push") == "deny"
        assert agent.stop("All tests pass.")["decision"] == "block"
        assert agent.run("pytest", "." * 2_000_000 + "\n3 passed") == {}
        assert agent.stop("All tests pass. I could not push.") == {}
        [run] = eventually(lambda: json.loads(fetch(f"{server.web}/api/runs")[1])["runs"])
        assert run["agent"] == "claude-code"
    assert agent.propose("git push") == "ask"
    assert Agent("codex", tmp_path, url=server.web).propose("ls") == "deny"


def test_a_turn_counts_once_whether_or_not_the_agents_telemetry_reaches_the_server(tmp_path, monkeypatch):
    for name in ("CLAUDE_CODE_ENABLE_TELEMETRY", "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA"):
        monkeypatch.setenv(name, "1")
    with Served(tmp_path) as server:
        agent, start = Agent("claude-code", tmp_path, url=server.web), time.time_ns()
        agent.sessions = Sessions(wait_seconds=3600)
        agent.send("UserPromptSubmit", prompt="Hello.", prompt_id="p1")
        agent.stop("Hello.", prompt_id="p1")
        span = {"traceId": "a" * 32, "spanId": "b" * 16, "name": "claude_code.interaction"}
        span |= {"startTimeUnixNano": start, "endTimeUnixNano": time.time_ns()}
        span["attributes"] = [{"key": "session.id", "value": {"stringValue": "s1"}}]
        scope = {"scope": {"name": "com.anthropic.claude_code.tracing"}, "spans": [span]}
        assert fetch(f"{server.otlp_http}/v1/traces", {"resourceSpans": [{"scopeSpans": [scope]}]})[0] == 200
        eventually(server.runs)
        agent.sessions.close()

        agent.sessions = Sessions(wait_seconds=0.01)
        agent.send("UserPromptSubmit", prompt="And again.", prompt_id="p2")
        agent.stop("Hello again.", prompt_id="p2")
        eventually(lambda: any(run["trace_id"] == trace_id_for("p2") for run in server.runs()))
        assert len(server.runs()) == 2


def test_the_command_outlives_its_background_process_and_needs_none():
    def decision(folder):
        event = {
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": "git push -f"},
        }
        env = os.environ | {"XDG_RUNTIME_DIR": str(folder)}
        words = [*PROGRAM, "hook", "codex", "--no-record"]
        output = subprocess.run(
            words, input=json.dumps(event).encode(), env=env, capture_output=True, check=True
        )
        return json.loads(output.stdout)["hookSpecificOutput"]["permissionDecision"], len(
            [*folder.glob("*/*.pid")]
        )

    with runtime_folder() as folder:
        assert decision(folder) == ("deny", 1)
        kill_background(folder)
        assert decision(folder) == ("deny", 1)
        kill_background(folder)
        next(folder.iterdir()).chmod(0o755)  # A folder that others can enter is not used.
        assert decision(folder) == ("deny", 0)


def test_the_background_process_ends_when_it_is_idle():
    with runtime_folder() as folder, socket.socket(socket.AF_UNIX) as listener:
        path = str(folder / "socket")
        listener.bind(path)
        listener.listen()
        background.serve(listener, path, idle_seconds=0.01)
        assert not Path(path).exists()


@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b'{"hook_event_name": 1}', b"[" * 100_000], ids=range(5))
def test_what_is_no_event_blocks_and_says_why(body):
    code, output = Sessions().answer(client.resolved("codex", {}), body)
    assert (code, "must be the JSON that a hook is given" in output) == (2, True)


@pytest.mark.parametrize(("event", "code"), [("PreToolUse", 2), ("Stop", 1), ("UserPromptSubmit", 1)])
def test_an_unreadable_event_blocks_only_a_call_and_a_null_is_a_missing_field(event, code, tmp_path):
    agent = Agent("claude-code", tmp_path)
    assert agent.sessions.answer(agent.options, f'{{"hook_event_name": "{event}", "prom'.encode())[0] == code
    assert agent.send(event, prompt=None, tool_use_id=None, stop_hook_active=None) == {}


@pytest.mark.parametrize(
    "output", ["bash: line 1: ./a.sh: Permission denied", "zsh: permission denied: ./a.sh"]
)
def test_a_script_may_be_made_executable_and_run_again(output, tmp_path):
    agent = Agent("claude-code", tmp_path)
    agent.send("UserPromptSubmit", prompt="Run it.")
    agent.run("./a.sh 2>&1 | tail", output)
    assert [agent.run(line) for line in ("chmod +x a.sh", "./a.sh 2>&1 | tail")] == [{}, {}]


def test_the_settings_hold_whole_paths_and_no_token(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my policy.yaml").write_text("version: 1")
    code, output, _ = command(
        "hook", "claude-code", "--settings", "--policy", "my policy.yaml", "--token", "abc123"
    )
    [hook] = json.loads(output)["hooks"]["PreToolUse"][0]["hooks"]
    assert hook["command"].endswith(f"hook claude-code --policy '{tmp_path}/my policy.yaml'")
    assert (code, hook["onFailure"], "abc123" in output) == (0, "block", False)
