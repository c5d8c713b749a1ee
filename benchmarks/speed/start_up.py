"""What `check` costs before it has graded anything."""

import os
import resource
import subprocess
import sys
from statistics import median

from benchmarks.speed.checks import require
from benchmarks.speed.report import Table
from benchmarks.speed.serving import scratch
from benchmarks.speed.stories import POLICY, as_json, as_transcript, support_story

_ROUNDS = 20


def _cpu_seconds(command, variables):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    require("1 run: " in done.stdout, f"check did not grade the run:\n{done.stderr}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def start_up(scale):
    """`check` on one run, from start to exit."""
    with scratch() as folder:
        (path := folder / "run.json").write_text(as_json(as_transcript(support_story(1), "run-1")))
        # The first round is not counted. It compiles the modules, as an installer does.
        variables = os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-m", "cleanstretch", "check", path, "--policy", POLICY]
        _, *spent = (_cpu_seconds(command, variables) for _ in range(1 + max(3, round(_ROUNDS * scale))))
    return Table("`check` on one run", ["Rounds", "Median CPU ms"], [[len(spent), 1000 * median(spent)]])
