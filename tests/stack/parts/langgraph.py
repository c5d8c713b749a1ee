"""LangGraph and its instrumentation, in an environment of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.stack.parts.provision import _cached, _run

EXAMPLE = Path(__file__).parents[3] / "examples" / "langgraph_approval"


def interpreter():
    """The path of a Python that has the example's pinned requirements."""

    def install(folder):
        _run([sys.executable, "-m", "venv", "--clear", "venv"], cwd=folder)
        _run([folder / "venv/bin/python", "-m", "pip", "install", "-q", "-r", "requirements.txt"], cwd=folder)

    return _cached("langgraph", EXAMPLE / "requirements.txt", install) / "venv/bin/python"


@pytest.fixture(scope="session")
def langgraph():
    """Runs a script there, with LangSmith's telemetry off and no exporter inherited. Returns its output."""
    python = interpreter()
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OTEL_", "LANGSMITH_", "LANGCHAIN_", "CLEANSTRETCH_"))
    }
    env = inherited | {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

    def run(script, *arguments, **variables):
        done = subprocess.run(
            [python, script, *arguments],
            env=env | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
