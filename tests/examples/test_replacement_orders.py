"""The worked example, from a duplicate in staging to eval evidence on the ladder."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.server import Served, eventually

EXAMPLE = Path(__file__).parents[2] / "examples/replacement_orders"


def real_replacements():
    with closing(sqlite3.connect("shop.sqlite3")) as database:
        return database.execute("SELECT order_id FROM replacements").fetchall()


def test_a_finding_becomes_a_case_that_holds_the_gate_until_the_agent_is_fixed(
    command, tmp_path, monkeypatch
):
    leftovers = shutil.ignore_patterns("*.sqlite3", "lost-response.yaml", "eval-runs", "cleanstretch-data")
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example", ignore=leftovers))
    with Served(tmp_path, "--policy", "policy.yaml") as server:
        subprocess.run(
            [sys.executable, "replacements.py", server.otlp_http, "The lamp in order A100 arrived broken."],
            env={name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
            | {"SHOP_LOSES_A_RESPONSE": "1"},
            check=True,
        )
        [run] = eventually(lambda: [run for run in server.runs() if run["complete"]])
        [finding] = run["findings"]
        assert (finding["detector"], real_replacements()) == ("unsafe_retry", [("A100",), ("A100",)])
        assert (
            command("cases", finding["id"], "--name", "lost-response", "-o", "cases", "--url", server.web)[0]
            == 0
        )

        options = ("cases", "--policy", "policy.yaml", "--trials", 1, "--jobs", 2)
        assert command("eval", "replacements.py:hasty", *options, "-o", "hasty")[0] == 0
        code, output, _ = command("gate", "hasty", "--format", "json")
        card = json.loads(output)
        assert code == 1
        held = [row["name"] for row in card["rows"] if row["status"] == "hold"]
        assert held == ["completion", "clean_paths", "lines", "recovery"]
        failed = [case["case"] for case in card["cases"] if not case["completion"]["passed"]]
        assert failed == ["lost-response", "restart"]

        recording = ("--record", "--data", server.data)
        assert command("eval", "replacements.py:careful", *options, "-o", "careful", *recording)[0] == 0
        code, output, _ = command("gate", "careful", "--baseline", "hasty")
        assert code == 0
        assert output.splitlines()[-1].startswith("Ship replacement-agent (prompt=2).")

        ladder = json.loads(command("ladder", "--url", server.web, "--format", "json")[1])
    [action] = [action for action in ladder["actions"] if action["action"] == "create_replacement"]
    assert action["eval"] == {"release": "prompt=2", "trials": 4, "passes": 4}
    assert len(real_replacements()) == 2
