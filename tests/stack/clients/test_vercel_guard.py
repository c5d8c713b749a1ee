"""The TypeScript example, with the real SDK and a real server."""

import os
import re
import shutil
import subprocess

import pytest

from tests.stack.parts.provision import VERCEL_EXAMPLE, vercel_packages
from tests.support.server import Served


@pytest.fixture(scope="module")
def npm_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vercel")
    shutil.copytree(VERCEL_EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
    (folder / "node_modules").symlink_to(vercel_packages() / "node_modules")
    quiet = {"DO_NOT_TRACK": "1", "npm_config_update_notifier": "false"}

    def run(script, **variables):
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), **quiet, **variables}
        command = ["npm", "run", "--silent", script]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run


def test_the_example_is_well_typed(npm_run):
    assert npm_run("check").stdout == ""


def test_the_agent_is_denied_sent_back_and_approved_as_its_readme_shows(npm_run, tmp_path):
    with Served(tmp_path, "--policy", VERCEL_EXAMPLE / "policy.yaml") as server:
        done = npm_run("start", CLEANSTRETCH_URL=server.web)
    (shown,) = re.findall(r"```text\n(.*?)```", (VERCEL_EXAMPLE / "README.md").read_text(), re.DOTALL)
    assert (done.stdout, done.stderr) == (shown, "")


def test_with_no_answer_from_the_server_no_call_runs_unapproved(npm_run, tmp_path):
    with Served(tmp_path) as server:
        done = npm_run("start", CLEANSTRETCH_URL=f"{server.web}/elsewhere")
    assert done.stdout.splitlines()[:2] == ["approved: refund_order", "ran: refund_order A100"]
    assert "The guard gave no answer: Error: 404" in done.stderr
