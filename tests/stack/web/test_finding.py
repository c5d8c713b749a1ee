"""From a question to the run that answers it: search, the conversation view and the overview."""

import time

import pytest
from playwright.sync_api import expect

from tests.server.web import history
from tests.support import pauses
from tests.support.pipeline import Pipeline
from tests.support.server import Served


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("finding"), time.time_ns()
    pipeline = Pipeline.in_folder(folder / "data", history.POLICY)
    history.fill(pipeline, now, days=12, per_day=4)
    refund = pauses.refund("ORD-1001")
    paused = pauses.pause(refund, read=["ORD-1001"], start=now - 3600 * 10**9, request="请退款, it broke.")
    resumed = pauses.resume(paused, "approved")
    pauses.runs(resumed, refund)
    for events in (paused.events, resumed.end("Refunded.")):
        pipeline.send(events)
        pipeline.settle()
    pipeline.context.store.close()
    with Served(folder) as server:
        yield server.web


@pytest.mark.parametrize("width", [360, 1280])
def test_an_order_is_found_and_its_refund_stands_beside_the_earlier_read(page, web, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{web}/runs?environment=production")
    for query, runs in (("退款", 1), ("ord-1001", 2)):
        page.get_by_role("searchbox", name="Search").fill(query)
        page.keyboard.press("Enter")
        expect(page.locator(".runs tbody tr")).to_have_count(runs)
    assert "environment=production" in page.url
    page.locator(".runs .subject").first.click()
    page.get_by_role("link", name="The conversation").click()
    expect(page.locator(".interval")).to_contain_text(["Paused", "Resumed after"])
    page.locator(".earlier-read").last.get_by_role("link", name="get_order").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("get_order")


def test_a_tools_errors_lead_to_their_runs(page, web):
    page.goto(f"{web}/tools")
    page.get_by_role("row").filter(has_text="send_invoice").locator(".amount").first.click()
    expect(page.get_by_label("Call status")).to_have_value("error")
    expect(page.locator(".runs tbody tr").first).to_contain_text("billing-agent")


def test_a_cause_leads_to_as_many_runs_as_it_counts_and_releases_are_compared(page, web):
    page.goto(web)
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("img", name="Paths")).to_be_visible()
    count = page.locator(".causes tr").filter(has_text="guessed_arguments").locator(".figure a").first
    runs = int(count.inner_text().split()[0])
    count.click()
    expect(page.locator(".runs tbody tr")).to_have_count(runs)
    page.go_back()
    page.get_by_label("Release").select_option("atlas-2 prompt=8")
    page.get_by_label("Against").select_option("atlas-2 prompt=7")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".lede strong")).to_have_text(["atlas-2 prompt=8", "atlas-2 prompt=7"])
    expect(page.get_by_role("row").filter(has_text="Path failed")).to_contain_text("points (")
