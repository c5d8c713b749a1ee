import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from cleanstretch import cli
from cleanstretch.cli.app import MODULES
from cleanstretch.ledger.tables.run_filter import FILTER_FIELDS


def test_the_help_groups_every_command_by_task(command):
    code, text, _ = command("--help")
    assert code == 0
    assert re.findall(r"^(\w+):$", text, re.MULTILINE) == ["Start", "Grade", "Ladder", "Evals", "Operate"]
    assert re.findall(r"^  ([a-z]+) ", text, re.MULTILINE) == list(MODULES)
    assert max(map(len, text.splitlines())) <= 80


def test_the_help_imports_nothing_but_the_entry_point():
    program = (
        "import sys; known = set(sys.modules); from cleanstretch.cli import main\n"
        "try: main(['--help'])\n"
        "finally: print(sorted(set(sys.modules) - known - {'gc'}), file=sys.stderr)"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert ended.stderr.strip() == "['cleanstretch', 'cleanstretch.cli']"


@pytest.mark.parametrize("name", [*MODULES, "cluster worker"])
def test_a_commands_help_is_whole_on_a_narrow_terminal(command, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    code, text, _ = command(*name.split(), "--help")
    assert (code, "<bool>" in text, "…" in text) == (0, False, False)
    if name == "serve":
        assert "CLEANSTRETCH_ALLOW_UNAUTHENTICATED" in text


def test_a_mistyped_command_gets_the_nearest(command):
    code, _, error = command("chekc")
    assert (code, "Did you mean check?" in error) == (2, True)


def test_a_shortcut_runs_first_and_may_decline(command, monkeypatch):
    shortcut = SimpleNamespace(run=lambda arguments: None if "--help" in arguments else 7)
    monkeypatch.setitem(sys.modules, "shortcut", shortcut)
    monkeypatch.setitem(cli.SHORTCUTS, "schema", "shortcut")
    assert command("schema") == (7, "", "")
    assert "JSON Schema" in command("schema", "--help")[1]


@pytest.mark.parametrize("name", ["runs", "export", "judge"])
def test_commands_take_every_run_filter(command, name):
    text = command(name, "--help")[1]
    assert [field.name for field in FILTER_FIELDS if f"--{field.name} " not in text] == []
    code, _, error = command(name, "--since", "yesterday")
    assert (code, "`since` must be a time" in error) == (2, True)
