import json
from pathlib import Path

import pytest

from cleanstretch import load_policy

ROOT = Path(__file__).parents[2]
CAPTURES = ROOT / "tests/data/traces/pydantic-ai"


def test_init_prints_or_writes_a_draft_and_never_overwrites(command, tmp_path):
    path = tmp_path / "policy.yaml"
    assert command("init", CAPTURES, "--output", path)[:2] == (0, "")
    assert command("init", CAPTURES)[:2] == (0, path.read_text())
    path.write_text("mine")
    code, _, error = command("init", CAPTURES, "--output", path)
    assert (code, path.read_text()) == (2, "mine")
    assert "File exists" in error


def test_init_joins_a_tool_list_to_the_runs(command, tmp_path):
    tools = tmp_path / "tools.json"
    tools.write_text('{"tools": [{"name": "void_order", "annotations": {"destructiveHint": true}}]}')
    command("init", tools, CAPTURES, "--agent", "mine", "-o", tmp_path / "policy.yaml")
    assert {"void_order", "refund_order"} <= load_policy(tmp_path / "policy.yaml").agents["mine"].tools.keys()


def test_doctor_names_the_switch_in_both_formats(command):
    capture = CAPTURES / "clean.nocontent.otlp.jsonl.gz"
    code, text, _ = command("doctor", capture)
    (agent,) = json.loads(command("doctor", capture, "--format", "json")[1])["agents"]
    assert (code, agent["problems"][0]["cause"]) == (0, "no_content")
    assert agent["problems"][0]["remedies"][0] in text
    assert "\\n" not in text


def test_doctor_keeps_trace_text_inert(command, tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_text(
        '{"id": "1", "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]}'
    )
    assert "[red]\\x1b[2J" in command("doctor", path, "--agent", "[red]\x1b[2J")[1]


@pytest.mark.parametrize("name", ["init", "doctor"])
def test_input_with_no_run_exits_with_2(command, name, tmp_path):
    (tmp_path / "empty.json").write_text('{"resourceSpans": []}')
    code, printed, error = command(name, tmp_path / "empty.json")
    assert (code, printed) == (2, "")
    assert "no agent run" in error


def test_schema_prints_the_published_file(command):
    assert command("schema")[:2] == (0, (ROOT / "policy.schema.json").read_text())
