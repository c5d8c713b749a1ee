import json
import re
import signal
from pathlib import Path

import pytest

from tests.support.guarding import READ, REFUND, response, result
from tests.support.server import Served, eventually, fetch

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/reference/guard.md").read_text()
POLICY = (ROOT / "examples/vercel_ai_guard/policy.yaml").read_text()
USER = {"role": "user", "content": "Refund A100."}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    (folder / "policy.yaml").write_text(POLICY)
    with Served(folder, "--policy", folder / "policy.yaml") as server:
        yield server


def ask(server, body):
    status, answer = fetch(f"{server.web}/api/guard", body)
    return status, json.loads(answer)


def test_the_documented_request_gets_the_documented_answer_every_time_and_leaves_no_run(server):
    body = re.search(r"/api/guard -d '(.*?)'", PAGE, re.DOTALL)[1].encode()
    answer = json.loads(re.search(r'```json\n(\{"decisions.*?)```', PAGE, re.DOTALL)[1])
    assert [ask(server, body) for _ in range(7)] == [(200, answer)] * 7
    assert server.runs() == []


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 400, "'messages' is missing"),
        ({"messages": []}, 400, "at least one"),
        ({"messages": [USER]}, 400, "must be the assistant's"),
        ({"messages": [USER, 7]}, 400, "message 2"),
        ({"messages": [USER, result("nobody"), response(READ)]}, 400, "answers no earlier call"),
        ({"messages": [USER, response(READ)], "agnet": "a"}, 400, "no field 'agnet'"),
        ({"messages": [USER, response(*[READ] * 257)]}, 413, "256 calls"),
        ({"messages": [USER, response(text="a" * 2**20)]}, 413, "Large"),
    ],
)
def test_a_bad_request_names_its_cause(server, body, status, words):
    found, answer = ask(server, body)
    assert found == status
    assert words in answer["error"]


def test_a_reply_gets_a_decision_and_a_reload_takes_effect(server):
    look = response(READ)
    messages = [USER, look, result(look["tool_calls"][0]["id"]), response(REFUND, text="One moment.")]
    answer = ask(server, {"messages": messages})[1]
    assert answer["decisions"][0]["decision"] == "ask"
    assert answer["reply"] == {"decision": "allow", "detectors": [], "reason": ""}
    (server.data.parent / "policy.yaml").write_text(POLICY.replace("rung: approve", "rung: notify"))
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: ask(server, {"messages": messages})[1]["decisions"][0]["decision"] == "allow")
