import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.exports import POLICY
from tests.support.server import Served

expect.set_options(timeout=30_000)


# Not for the session: while it runs, Playwright holds this thread's event loop.
@pytest.fixture(scope="module")
def browser(chromium_path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture
def page(browser):
    """The test fails on any error in the console, which is where a blocked script or style is reported."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        yield page
    assert errors == []


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return tmp_path / "policy.yaml"


@pytest.fixture
def server(tmp_path, policy):
    with Served(tmp_path, "--policy", policy) as server:
        yield server
