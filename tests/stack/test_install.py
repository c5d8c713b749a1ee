"""The package as users get it: in a clean environment outside the checkout, with no extras."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.server import fetch

CHECKOUT = Path(__file__).parents[2]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}


def run(*command, folder):
    ended = subprocess.run(
        command,
        cwd=folder,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended


def install(requirement, folder):
    """Returns the program."""
    programs = folder / "environment" / "bin"
    run(sys.executable, "-m", "venv", programs.parent, folder=folder)
    run(programs / "pip", "install", "--no-compile", requirement, folder=folder)
    return programs / "cleanstretch"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so a file that is missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT, folder=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, tmp_path_factory):
    """From git, it is the last commit that is installed."""
    source = request.getfixturevalue("wheel") if request.param == "wheel" else f"git+{CHECKOUT.as_uri()}"
    return install(source, tmp_path_factory.mktemp(request.param))


def test_the_wheel_holds_the_files_that_are_not_python(wheel):
    wanted = {
        path.relative_to(source).as_posix()
        for source in (CHECKOUT / "stream", CHECKOUT / "detectors")
        for path in source.glob("cleanstretch*/**/*")
        if path.is_file() and path.suffix not in (".py", ".pyc")
    }
    assert {Path(name).suffix for name in wanted} >= {".html", ".css", ".yaml", ".toml", ".typed"}
    with zipfile.ZipFile(wheel) as archive:
        assert wanted <= set(archive.namelist())


def test_the_demo_ends_by_itself_with_no_terminal(program, tmp_path):
    ended = run(program, "demo", folder=tmp_path)
    for shown in ("CAUGHT missing_tenant_filter", "lucky pass", "READY", "HELD", "the demo ends here"):
        assert shown in ended.stdout
    assert ended.stderr == ""
    assert list(tmp_path.iterdir()) == []


def test_the_demo_leads_to_pages_with_history(program, tmp_path):
    command = [program, "demo", "--forever"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as demo:
        try:
            web = next(address for line in demo.stdout for address in re.findall(r"http://\S+", line))
            ladder = fetch(web)[1].decode()
            assert "Ready for notify" in ladder
            assets = re.findall(r'"(/static/[^"]+)"', ladder)
            assert assets
            for path in (*assets, "/live", "/runs", "/tools", "/review", "/setup"):
                assert fetch(web + path)[0] == 200, path
        finally:
            demo.terminate()
    assert demo.returncode == 0


def test_every_command_loads_with_no_extras(program, tmp_path):
    assert "cluster" in run(program, "--help", folder=tmp_path).stdout
