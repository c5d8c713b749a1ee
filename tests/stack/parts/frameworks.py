"""LangChain, LangGraph, Pydantic AI and the OpenAI Agents SDK with their instrumentation, in one environment."""

import os
import subprocess
import sys

import pytest

from tests.stack.parts.provision import HERE, _cached, _run

PINS = HERE / "frameworks.txt"
QUIET = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "DO_NOT_TRACK": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OPENAI_API_KEY": "made-up",
    # A closed port, until a test gives the address of its own model.
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}
"""To trace the Agents SDK, a script replaces its exporter, and then calls `set_tracing_disabled(False)`."""


def interpreter():
    """The path of a Python that has what frameworks.txt pins."""

    def install(folder):
        _run([sys.executable, "-m", "venv", "--clear", "venv"], cwd=folder)
        pip = [folder / "venv/bin/python", "-m", "pip", "install", "--quiet", "--no-deps"]
        _run([*pip, "-r", "frameworks.txt"], cwd=folder)

    return _cached("frameworks", PINS, install) / "venv/bin/python"


def site_packages():
    """For a process that needs both the frameworks and cleanstretch's own dependencies."""
    (folder,) = interpreter().parents[1].glob("lib/*/site-packages")
    return folder


@pytest.fixture(scope="session")
def frameworks(tmp_path_factory):
    """Runs a script there, with a fresh home and the makers' telemetry off. Returns its output."""
    python = interpreter()
    env = QUIET | {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("home"))}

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
