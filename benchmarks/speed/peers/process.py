"""Runs one of the scripts here, which answers each line with a line of JSON."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed.checks import require
from benchmarks.speed.peers.environments import offline_variables
from benchmarks.speed.serving import scratch


@contextmanager
def answering(script, python):
    def ask(line):
        print(line, file=process.stdin, flush=True)
        require(answer := process.stdout.readline(), f"{script} stopped:\n{log.read_text()[-2000:]}")
        return json.loads(answer)

    command = [python, Path(__file__).with_name(f"{script}.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        scratch() as folder,
        (log := folder / "peer.log").open("w") as errors,
        subprocess.Popen(command, env=offline_variables(folder), stderr=errors, **pipes) as process,
    ):
        yield ask
