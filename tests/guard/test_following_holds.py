import os
import socket
import subprocess
import sys

import pytest

from cleanstretch.guard import Guard
from cleanstretch.guard.holds import ServerHolds
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.loader import parse_policy
from tests.support.server import PROGRAM, Served, eventually, fetch

POLICY = (
    "version: 1\nagents: {library-agent: {tools: {get_loan: {effect: read}, renew_loan: {effect: write}}}}"
)
TOKENS = """
version: 1
tokens:
  - {name: agents, rights: [ingest], env: AGENTS_TOKEN}
  - {name: on-call, rights: [read, review], env: ON_CALL_TOKEN}
"""
SECRETS = {"AGENTS_TOKEN": "a" * 40, "ON_CALL_TOKEN": "b" * 40}
FORKING = """
import os, sys, time
from cleanstretch.guard.holds import ServerHolds
holds = ServerHolds(sys.argv[1], sys.argv[2], every=0.05)
assert holds.wait(30)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
print(holds.is_held("library-agent", "renew_loan"), flush=True)
for _ in range(600):
    if holds.is_held("library-agent", "renew_loan"):
        os._exit(0)
    time.sleep(0.05)
os._exit(1)
"""


def cause(guard, tool="renew_loan"):
    return guard.conversation().check_call(tool, {}).cause


def test_a_guard_follows_a_real_server_through_a_fork_and_an_outage(tmp_path, monkeypatch, caplog):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "tokens.yaml").write_text(TOKENS)
    options = ("--policy", tmp_path / "policy.yaml", "--tokens", tmp_path / "tokens.yaml")
    with Served(tmp_path, *options, env=os.environ | SECRETS) as server:
        url, on_call = server.web.rstrip("/"), {"Authorization": f"Bearer {SECRETS['ON_CALL_TOKEN']}"}
        monkeypatch.setenv("CLEANSTRETCH_URL", url)
        monkeypatch.setenv("CLEANSTRETCH_TOKEN", SECRETS["AGENTS_TOKEN"])
        guard, stranger = Guard(parse_policy(POLICY)), Guard(parse_policy(POLICY), token="wrong")
        eventually(lambda: cause(guard) == "")
        eventually(lambda: "Give a token with the ingest right" in caplog.text)
        assert (cause(stranger), Guard(parse_policy(POLICY), url="").holds) == ("no_server", None)

        program = [sys.executable, "-W", "ignore", "-c", FORKING, url, SECRETS["AGENTS_TOKEN"]]
        with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as child:
            assert child.stdout.readline() == "False\n"
            command = [
                "hold",
                "library-agent",
                "--reason",
                "An incident.",
                "--token",
                SECRETS["ON_CALL_TOKEN"],
            ]
            said = subprocess.run([*PROGRAM, *command], capture_output=True, text=True, check=True).stdout
            assert "on-call held all of library-agent at approve" in said
            assert child.wait(60) == 0
        eventually(lambda: cause(guard) == "hold")

        change = {"agent": "library-agent", "reason": "Mended."}
        assert fetch(f"{url}/api/holds", change | {"lift": True}, on_call)[0] == 200
        eventually(lambda: cause(guard) == "")
        assert fetch(f"{url}/api/holds", change | {"action": "renew_loan"}, on_call)[0] == 200
        eventually(lambda: cause(guard) == "hold")
    eventually(lambda: "Its last answer stands" in caplog.text)
    assert (cause(guard), cause(guard, "get_loan")) == ("hold", "")
    for one in (guard, stranger):
        one.holds.close()


def test_a_server_that_never_answers_leaves_writes_to_a_person():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        holds = ServerHolds(f"http://127.0.0.1:{silent.getsockname()[1]}")
        guard = Guard(parse_policy(POLICY), holds=holds)
        with silent.accept()[0]:  # Its request is under way.
            assert (cause(guard), cause(guard, "get_loan"), guard.faults) == ("no_server", "", 0)
        holds.close()


def test_an_address_with_no_scheme_is_refused():
    with pytest.raises(InputError, match="must begin with http"):
        Guard(parse_policy(POLICY), url="localhost:4319")
