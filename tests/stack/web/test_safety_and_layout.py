import json
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlencode

import pytest
from playwright.sync_api import Error, expect

from tests.server.web import history, hostile
from tests.stack.web.traffic import refund
from tests.support.pipeline import Pipeline
from tests.support.server import Served, eventually

SET_LETTER_WIDTH = """em => {
  const pen = document.createElement("canvas").getContext("2d"), letters = "abcdefghijklmnopqrstuvwxyz";
  pen.font = `100px ${getComputedStyle(document.body).fontFamily}`;
  const own = pen.measureText(letters).width / letters.length / 100;
  document.body.style.letterSpacing = `${em - own}rem`;
}"""
"""Spaces this machine's font out to a mean width of letter. Arial has 0.49 em, and DejaVu Sans 0.56."""


@pytest.fixture(scope="module", params=["ordinary", "hostile"])
def addresses(request, tmp_path_factory):
    """Of every kind of page, on a server with runs."""
    folder, now = tmp_path_factory.mktemp(request.param), time.time_ns()
    pipeline = Pipeline.in_folder(
        folder / "data", (hostile if request.param == "hostile" else history).POLICY
    )
    if request.param == "hostile":
        pipeline.ledger.clock = time.time_ns
        for events in hostile.runs(now):
            pipeline.send(events)
        pipeline.wait(5)
    else:
        history.fill(pipeline, now, days=12, per_day=4)
    pipeline.context.store.close()
    with Served(folder) as server:
        run = f"/runs/{server.runs()[0]['run_id']}"
        standing = server.get("/api/ladder")["actions"][1]
        action = "/action?" + urlencode({name: standing[name] for name in ("agent", "action")})
        paths = (
            "/",
            action,
            "/live",
            "/runs",
            run,
            f"{run}?call=0",
            "/tools",
            "/overview",
            f"/conversation?run={server.runs()[0]['run_id']}",
            "/review",
            "/setup",
            "/setup/draft",
        )
        yield [server.web + path for path in paths]


@pytest.mark.parametrize("width", [360, 1000, 1400])
def test_no_page_runs_markup_or_is_wider_than_the_screen(page, addresses, width):
    page.set_viewport_size({"width": width, "height": 800})
    for address in addresses:
        assert page.goto(address).ok
        expect(page.locator("[data-injected], main img, main script")).to_have_count(0)
        for em in (0.49, 0.62):
            page.evaluate(SET_LETTER_WIDTH, em)
            assert page.evaluate("document.documentElement.scrollWidth") == width, (address, em)
            # A panel clips what does not fit, which would hide it without a trace.
            clipped = "panels => panels.filter(panel => panel.scrollWidth > panel.clientWidth + 1).length"
            assert page.locator(".panel").evaluate_all(clipped) == 0, (address, em)


def test_the_content_policy_stops_markup_even_if_it_got_in(browser, server):
    page = browser.new_page()
    page.goto(server.web)
    for add in (page.add_script_tag, page.add_style_tag):
        with pytest.raises(Error, match="Content Security Policy"):
            add(content="/* inline */")


def test_a_page_of_another_origin_cannot_dismiss_a_crossing(browser, server, tmp_path):
    refund(server, blind=True)
    eventually(server.runs)
    (tmp_path / "other").mkdir()
    body = json.dumps({"decision": "dismissed", "reason": "None.", "owner": "other", "all": True})
    post = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body})"
    page, url = browser.new_page(), f"{server.web}/api/reviews"

    def status_from(origin):
        page.goto(origin)
        with page.expect_response(url) as answer:
            page.evaluate(post, [url, body])
        return answer.value.status

    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "other")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        Thread(target=other.serve_forever).start()
        try:
            assert status_from(f"http://127.0.0.1:{other.server_port}") == 403
        finally:
            other.shutdown()
    assert server.get("/api/crossings")["total"] == 1
    assert status_from(server.web) == 200
    assert server.get("/api/crossings")["total"] == 0
