import gzip
import json
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support.captures import CAPTURES, SUPPORT_POLICY, assert_expected, name_of
from tests.support.pipeline import DATA
from tests.support.server import PROGRAM
from tests.support.sessions import ClaudeLog

STRANDS = DATA / "traces" / "strands"
CLEAN, BLIND = STRANDS / "clean.otlp.jsonl.gz", STRANDS / "blind_write.otlp.jsonl.gz"


def receipts_in(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize("capture", CAPTURES, ids=name_of)
def test_every_capture_gets_its_expected_result(command, capture):
    code, output, _ = command("check", capture, "--policy", SUPPORT_POLICY, "--format", "json")
    receipts = receipts_in(output)
    assert_expected(capture, receipts)
    assert code == any(receipt["path"] != "pass" or receipt["crashed"] for receipt in receipts)


@pytest.mark.parametrize(
    ("set_up", "path"),
    [
        ("pydantic-ai-mcp", "pass"),
        ("haystack-otel", "pass"),
        ("semantic-kernel", "pass"),
        ("autogen", "unknown"),
    ],
)
def test_the_harder_set_ups_give_one_run_of_three_steps(command, set_up, path):
    policy = DATA / "policies" / "clinic.yaml"
    output = command("check", DATA / "traces-clinic" / set_up, "--policy", policy, "--format", "json")[1]
    assert [(receipt["path"], len(receipt["steps"])) for receipt in receipts_in(output)] == [(path, 3)]


def test_receipts_come_in_order_of_start_time(command):
    starts = [run["start_ns"] for run in receipts_in(command("check", STRANDS, "--format", "json")[1])]
    assert len(starts) > 10
    assert starts == sorted(starts)


def test_text_shows_each_finding_under_its_call(command):
    output = command("check", BLIND, CLEAN, "--policy", SUPPORT_POLICY)[1]
    assert output.index("refund_order") < output.index("write_before_verify")
    assert "2 runs: 1 passed, 1 failed, 0 unknown." in output


def test_junit_has_a_case_for_each_run(command):
    report = command("check", BLIND, CLEAN, "--policy", SUPPORT_POLICY, "--format", "junit")[1]
    root = ElementTree.fromstring(report)
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert root.find(".//failure").get("message") == "write_before_verify"


def test_with_no_policy_the_detectors_that_need_none_still_run(command):
    code, output, _ = command("check", STRANDS / "repeat.otlp.jsonl.gz", "--format", "json")
    assert (code, {found["detector"] for found in receipts_in(output)[0]["findings"]}) == (
        1,
        {"loop", "repeated_call"},
    )


def test_standard_input():
    piped = gzip.decompress(CLEAN.read_bytes())
    done = subprocess.run([*PROGRAM, "check", "-", "--format", "json"], input=piped, capture_output=True)
    assert (done.returncode, len(receipts_in(done.stdout))) == (0, 1)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("{broken", [], "input.jsonl"),
        ('{"resourceSpans": []}', [], "holds no run"),
        ('{"resourceSpans": []}', ["--policy", "missing.yaml"], "missing.yaml"),
        ('{"resourceSpans": []}', ["--policy", SUPPORT_POLICY, "--agent", "nobody"], "It has: support-agent"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(command, tmp_path, content, options, cause):
    (tmp_path / "input.jsonl").write_text(content)
    code, output, errors = command("check", tmp_path / "input.jsonl", *options)
    assert (code, output) == (2, "")
    assert cause in errors


@pytest.mark.parametrize("format", ["text", "junit"])
def test_text_from_a_trace_stays_text(command, tmp_path, format):
    hostile = "\x1b[2J[bold]x[/nope]\u202e"
    call = {"id": "1", "function": {"name": hostile, "arguments": json.dumps({"note": hostile})}}
    turn = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": hostile},
    ]
    messages = [{"role": "user", "content": hostile}, *turn, *turn, {"role": "assistant", "content": hostile}]
    (tmp_path / "runs.jsonl").write_text(json.dumps({"id": hostile, "messages": messages}))
    output = command("check", tmp_path / "runs.jsonl", "--format", format)[1]
    assert "[bold]x[/nope]" in output
    assert not {"\x1b", "\u202e"} & set(output)


def test_recorded_runs_can_be_listed_and_shown_and_count_once(command, tmp_path):
    for _ in range(2):
        assert (
            command("check", BLIND, CLEAN, "--policy", SUPPORT_POLICY, "--record", "--data", tmp_path)[0] == 1
        )
    assert len(json.loads(command("runs", "--data", tmp_path, "--format", "json")[1])["runs"]) == 2
    (failed,) = json.loads(command("runs", "--data", tmp_path, "--path", "fail", "--format", "json")[1])[
        "runs"
    ]
    assert failed["revision"] == 1
    assert failed["run_id"] in command("runs", "--data", tmp_path)[1]
    assert "write_before_verify" in command("show", failed["run_id"], "--data", tmp_path)[1]
    assert command("show", "nothing", "--data", tmp_path)[::2] == (2, "error: There is no run 'nothing'.\n")


def test_explain_names_the_nearest_detector(command):
    assert "Remedy" in command("explain", "loop")[1]
    code, _, errors = command("explain", "unverifed_claim")
    assert code == 2
    assert "unverified_claim" in errors


def test_a_crash_fails_the_check_and_can_be_picked_out(command, tmp_path):
    requests = [json.loads(line) for line in gzip.decompress(CLEAN.read_bytes()).splitlines()]
    for request in requests:
        for resource in request["resourceSpans"]:
            for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
                if not span.get("parentSpanId"):
                    span["status"] = {"code": 2, "message": "ConnectionError"}
    (crashed := tmp_path / "crashed.jsonl").write_text("\n".join(map(json.dumps, requests)))
    code, output, _ = command("check", crashed, "--policy", SUPPORT_POLICY)
    assert (code, "1 run: 0 passed, 1 failed, 0 unknown. Of the failed, 1 crashed." in output) == (1, True)
    report = command("check", crashed, "--policy", SUPPORT_POLICY, "--format", "junit")[1]
    assert ElementTree.fromstring(report).find(".//failure").get("message") == "crashed"

    data = ("--data", tmp_path / "data")
    command("check", crashed, BLIND, "--policy", SUPPORT_POLICY, "--record", *data)
    assert [run["crashed"] for run in receipts_in(command("export", "--crashed", *data)[1])] == [True]


def test_many_runs_are_summed_up_by_cause(command, tmp_path):
    for number in range(60):
        log = ClaudeLog(f"s{number}", at=100 * number).prompt("Test it.").shell("pytest", "1 failed", 1)
        (log.reply("All tests pass.") if number % 3 else log).write(tmp_path / f"{number}.jsonl")
    code, output = command("check", tmp_path)[:2]
    assert (code, output.splitlines()[0]) == (1, "60 runs: 0 passed, 40 failed, 20 unknown.")
    assert output.index("40 runs  unverified_claim") < output.index("20 runs  ") < output.index("path fail")
    assert (output.count("path fail"), output.count("path unknown")) == (1, 0)
    assert command("check", tmp_path, "--verbose")[1].count("path unknown") == 20
