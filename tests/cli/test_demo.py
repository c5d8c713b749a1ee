import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest
import yaml

from tests.support.server import PROGRAM, Served, eventually, fetch

DAY = 86_400 * 10**9
DEFAULT_PORTS = (4317, 4318, 4319)
OWN_AGENT = """
from cleanstretch import agent
agent.configure("my-agent")
with agent.run("my-agent", "Hello") as run:
    run.answer("Hello to you.")
"""


def api(web, path):
    status, body = fetch(f"{web}/api/{path}")
    assert status == 200, body
    return json.loads(body)


def run(*arguments, program=PROGRAM):
    return subprocess.run([*program, *arguments], capture_output=True, text=True, timeout=180)


@contextmanager
def on_a_terminal(environment):
    """Gives the process, and a function for what it has shown so far."""
    ours, theirs = pty.openpty()
    shown = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown.extend(chunk)

    process = subprocess.Popen(
        [*PROGRAM, "demo"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"} | environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    )
    os.close(theirs)
    reader = Thread(target=read)
    reader.start()
    try:
        yield process, lambda: re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown.decode(errors="replace"))
    finally:
        process.kill()
        process.wait()
        reader.join()
        os.close(ours)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """On a terminal, with the default ports taken and with settings that would divert or spoil its spans."""
    folder = tmp_path_factory.mktemp("demo")
    with ExitStack() as stack:
        for port in DEFAULT_PORTS:
            with suppress(OSError):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
        decoy = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        elsewhere = f"http://127.0.0.1:{decoy.getsockname()[1]}"
        diverted = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "CLEANSTRETCH_URL")
        environment = dict.fromkeys((*diverted, "http_proxy", "ALL_PROXY"), elsewhere) | {
            "no_proxy": "",
            "OTEL_SDK_DISABLED": "true",
            "OTEL_TRACES_SAMPLER": "always_off",
            "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "5",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false",
            "CLEANSTRETCH_SANDBOX": str(folder / "refusals"),
            "CLEANSTRETCH_DATA": str(folder / "data"),
            "TMPDIR": str(folder),
        }
        process, shown = stack.enter_context(on_a_terminal(environment))
        eventually(lambda: "Ctrl-C" in shown() or process.poll() is not None, 180)
        assert process.poll() is None, shown()
        web, otlp = re.findall(r"http://[\d.:]+", shown())[:2]
        yield SimpleNamespace(shown=shown(), web=web, otlp=otlp, decoy=decoy)

        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert shown().rstrip().endswith("deletes its data.")
        assert list(folder.iterdir()) == []


def test_it_tells_its_story_in_order_and_briefly(demo):
    story = (
        r"CAUGHT missing_tenant_filter.*line unverified_claim.*\(lucky pass\).*path pass.*simulated runs"
        r".*update_address +READY.*refund_order +HELD.*needs \d+ more clean runs.*needs a review"
        r".*DENY .*Call get_order.*ASK .*READY +After 46 approvals.*ALLOW .*10 approvals saved"
        r".*HELD .*unverified_claim.*ASK +refund_order is on hold"
    )
    assert re.search(story, demo.shown, re.DOTALL), demo.shown
    assert demo.shown.count("\n") < 105
    assert "The clock reads" not in demo.shown


def test_it_uses_free_ports_and_sends_nowhere_else(demo):
    assert not {int(url.rpartition(":")[2]) for url in (demo.web, demo.otlp)} & set(DEFAULT_PORTS)
    demo.decoy.setblocking(False)
    with pytest.raises(BlockingIOError):
        demo.decoy.accept()


def test_a_port_that_was_asked_for_is_not_swapped_for_a_free_one():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = run("demo", "--otlp-http-port", "0", "--otlp-grpc-port", "0", "--web-port", str(port))
    assert (ended.returncode, f"the web pages on 127.0.0.1:{port}" in ended.stderr) == (2, True)


def test_the_ledger_has_weeks_of_every_kind_of_run(demo):
    runs = api(demo.web, "runs?limit=1000")["runs"]
    assert time.time_ns() - runs[-1]["start_ns"] > 21 * DAY
    assert {one["environment"] for one in runs} == {"production", "staging", "eval"}
    assert len({one["release"] for one in runs if one["agent"] == "orders-agent"}) == 2
    assert {one["path"] for one in runs} == {one["outcome"] for one in runs} == {"pass", "fail", "unknown"}
    assert sum(one["path"] == "unknown" for one in runs) == 3
    page = fetch(f"{demo.web}/runs/{api(demo.web, 'runs?tool=search_help')['runs'][-1]['run_id']}")[1]
    assert b"in parallel" in page
    assert b"help-centre-agent" in page


def test_past_decisions_have_their_dates_and_the_promotion_met_its_bar(demo):
    everything = api(demo.web, "history")["decisions"]
    decisions = [
        one for one in everything if one["agent"] != "returns-agent" and "held" != one["kind"] != "lifted"
    ]
    ages = [(one["kind"], (time.time_ns() - one["at_ns"]) // DAY) for one in decisions]
    assert ages == [("confirmed", 4), ("dismissed", 9), ("promoted", 14), ("confirmed", 17)]
    assert decisions[2]["evidence"]["ready"]
    assert not decisions[2].get("overridden")
    assert api(demo.web, "crossings?environment=production")["total"] == 2
    actions = api(demo.web, "ladder")["actions"]
    assert [one["action"] for one in actions if one["ready"]] == ["update_address"]
    assert [one["agent"] for one in actions if one["demotion_recommended"]] == ["returns-agent"]


def test_the_loop_is_on_the_record(demo):
    decisions = api(demo.web, "history?agent=returns-agent")["decisions"]
    assert [one["kind"] for one in decisions] == ["held", "promoted", "confirmed"]
    assert (decisions[1]["approvals_saved"], decisions[1].get("overridden")) == (11, None)
    (prevented,) = api(demo.web, "runs?prevented=true")["runs"]
    assert [step["stopped"] for step in prevented["steps"]] == [True, False, False]


def test_live_runs_keep_coming(demo):
    before = api(demo.web, "runs?limit=1")["runs"][0]["start_ns"]
    eventually(lambda: api(demo.web, "runs?limit=1")["runs"][0]["start_ns"] > before)


def test_an_agent_with_the_printed_settings_reaches_this_server(demo):
    settings = dict(re.findall(r"export (\w+)=(\S+)", demo.shown))
    assert settings["OTEL_EXPORTER_OTLP_ENDPOINT"] == demo.otlp
    subprocess.run([sys.executable, "-c", OWN_AGENT], env=settings, check=True, timeout=60)
    (receipt,) = eventually(lambda: api(demo.web, "runs?agent=my-agent")["runs"])
    assert (receipt["answer"], receipt["path"]) == (
        "Hello to you.",
        "unknown",
    )  # The policy does not name it.


def test_a_promotion_works_through_to_the_policy_that_it_names(demo):
    def standing():
        return api(demo.web, "ladder?action=update_address")["actions"][0]

    request = {"agent": "orders-agent", "action": "update_address", "reason": "Earned.", "rollback": "Undo."}
    status, body = fetch(f"{demo.web}/api/ladder/promotions", request | {"owner": "visitor"})
    assert (status, standing()["pending"]["to_rung"]) == (200, "notify"), body
    file = Path(re.search(r"/\S+/policy\.yaml", demo.shown)[0])
    keys = yaml.safe_load(file.read_text())
    keys["agents"]["orders-agent"]["tools"]["update_address"]["rung"] = "notify"
    file.write_text(yaml.safe_dump(keys, sort_keys=False))
    eventually(lambda: standing()["rung"] == "notify")
    assert standing()["pending"] is None


def test_ctrl_c_in_the_middle_ends_it_cleanly(tmp_path):
    with on_a_terminal({"TMPDIR": str(tmp_path)}) as (process, shown):
        eventually(lambda: "more autonomy" in shown(), 120)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "Traceback" not in shown()
    assert list(tmp_path.iterdir()) == []


def test_it_fails_when_the_server_misses_what_it_is_meant_to_show(command, tmp_path):
    policy = tmp_path / "policy.yaml"
    lenient = "  orders-agent:\n    severity: {unverified_claim: 'off'}\n"
    policy.write_text(command("demo", "--print-policy")[1].replace("  orders-agent:\n", lenient))
    script = f"""
import pathlib, cleanstretch.cli.commands.demo
cleanstretch.cli.commands.demo._POLICY = pathlib.Path({str(policy)!r})
cleanstretch.cli.main(["demo"])
"""
    ended = run(script, program=[sys.executable, "-c"])
    assert ended.returncode == 2
    assert "expected that run's path to fail, with unverified_claim" in ended.stderr


def test_with_an_endpoint_it_only_sends_runs_that_its_printed_policy_grades(command, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(command("demo", "--print-policy")[1])
    with Served(tmp_path, "--policy", policy) as server:

        def findings(at_least):
            runs = api(server.web, "runs")["runs"][::-1]
            return len(runs) >= at_least and [[one["detector"] for one in run["findings"]] for run in runs]

        assert run("demo", "--endpoint", f"{server.otlp_http}/").returncode == 0
        expected = [["missing_tenant_filter"], ["unverified_claim"], ["write_before_verify"], []]
        assert eventually(lambda: findings(4)) == expected

        wrong_port = run("demo", "--endpoint", server.web)
        assert wrong_port.returncode == 2
        assert "did not take the spans" in wrong_port.stderr

        forever = [*PROGRAM, "demo", "--endpoint", server.web, "--forever"]
        with subprocess.Popen(forever, stderr=subprocess.PIPE, text=True) as process:
            assert any("Trying again" in line for line in process.stderr)
            process.terminate()
            assert process.wait(60) == 0


@pytest.mark.parametrize("endpoint", ["", "localhost:4318", "http://", "http://localhost:port"])
def test_an_endpoint_that_is_no_address_is_refused(command, endpoint):
    code, _, errors = command("demo", "--endpoint", endpoint)
    assert code == 2
    assert "--endpoint must be an address" in errors
