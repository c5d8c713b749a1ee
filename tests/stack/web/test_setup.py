"""A newcomer types what the Setup page says, and nothing else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

import cleanstretch
from tests.stack.parts import frameworks
from tests.stack.parts.server import Server, fetch, free_port

FRAMEWORKS = ("langchain", "openai-agents", "pydantic-ai", "own-loop")


class Typed(Server):
    """A server that a shell starts."""

    def __init__(self, folder, line, variables):
        super().__init__(folder)
        self.command, self.env = ["bash", "-c", f"exec {line}"], variables

    def ready(self):
        return fetch(f"http://127.0.0.1:{self.env['CLEANSTRETCH_WEB_PORT']}/readyz")


def test_from_an_empty_server_to_a_ladder_with_an_action(browser, tmp_path):
    page = browser.new_page()
    programs = [frameworks.interpreter().parent, Path(sys.executable).parent, os.environ["PATH"]]
    variables = frameworks.QUIET | {
        "PATH": os.pathsep.join(map(str, programs)),
        "HOME": str(tmp_path),
        **{f"CLEANSTRETCH_{port}_PORT": str(free_port()) for port in ("OTLP_HTTP", "OTLP_GRPC", "WEB")},
    }
    shutil.copy(Path(__file__).with_name("newcomer.py"), tmp_path / "agent.py")
    installed = {line.partition("==")[0] for line in frameworks.PINS.read_text().splitlines()}

    def said(step):
        return page.locator(f"#{step}").inner_text()

    def type_in(*lines, **more):
        script = ["bash", "-ec", "\n".join(lines)]
        done = subprocess.run(
            script, cwd=tmp_path, env=variables | more, capture_output=True, text=True, timeout=180
        )
        assert done.returncode == 0, done.stderr

    with Typed(tmp_path, "cleanstretch serve", variables):
        page.goto(f"http://127.0.0.1:{variables['CLEANSTRETCH_WEB_PORT']}/")
        expect(page.get_by_text("Waiting for the first span")).to_be_visible()
        # The frameworks' environment has these packages already, at pinned versions.
        for step in ("install", "langchain", "openai-agents"):
            assert set(said(step).removeprefix("pip install ").split()) <= installed
        for name in FRAMEWORKS:
            helper = {"PYTHONPATH": str(Path(cleanstretch.__file__).parents[1])} if name == "own-loop" else {}
            exporter = said("exporter").replace("support-agent", name)
            type_in(exporter, said("start"), FRAMEWORK=name, SETUP_LINE=said(name), **helper)
        expect(page.get_by_text("in the last 4 runs")).to_be_visible()
        expect(page.locator("#arrivals")).not_to_contain_text("Content is not captured")
        expect(page.locator("#arrivals")).not_to_contain_text("Last seen")
        type_in(said("init"))

    with Typed(tmp_path, said("serve"), variables):
        type_in(said("regrade"))
        page.locator("#to-ladder").click()
        expect(page.get_by_role("link", name="renew_loan")).to_have_count(len(FRAMEWORKS))
        expect(page.get_by_role("link", name="get_loan")).to_have_count(0)
        page.goto(f"{page.url}runs?path=pass&tool=renew_loan")
        expect(page.locator("[data-item]")).to_have_text(list(reversed(FRAMEWORKS)))
