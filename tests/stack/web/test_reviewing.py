"""Reviewing as it goes on a busy day: two people, a slow network, and runs that keep coming."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.stack.web.traffic import get_order, refund, refund_order, support_run
from tests.support.exports import POLICY
from tests.support.server import Served, eventually


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared, so each test keeps to an environment of its own."""
    folder = tmp_path_factory.mktemp("reviewing")
    (folder / "policy.yaml").write_text(POLICY)
    with Served(folder, "--policy", folder / "policy.yaml") as server:
        yield server


def closed_runs(server, environment, count, **options):
    ids = [refund(server, environment=environment, **options) for _ in range(count)]
    eventually(lambda: {*ids} <= {run["run_id"] for run in server.runs()})
    return ids


@pytest.fixture
def reviewer(browser, server):
    """Opens a page as someone whose name the browser remembers."""
    contexts, errors = [], []

    def open_as(name, path):
        contexts.append(browser.new_context())
        contexts[-1].add_init_script(f"localStorage.setItem('owner', '{name}')")
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.web + path)
        return page

    yield open_as
    for context in contexts:
        context.close()
    assert errors == []


@contextmanager
def latency(page, milliseconds):
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    speeds = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", {"latency": milliseconds, **speeds})
    yield
    network.detach()


def runs_in(page, listing):
    links = page.locator(f"{listing} > li [data-key=o]").evaluate_all("all => all.map(one => one.pathname)")
    return [link.removeprefix("/runs/") for link in links]


def focused_run(page):
    return page.locator("li:focus [data-key=o]").evaluate("link => link.pathname").removeprefix("/runs/")


def review_of(server, run_id):
    review = server.get(f"/api/runs/{run_id}")["findings"][0].get("review")
    return review and (review["decision"], review["by"], review["reason"])


def test_a_second_reviewer_is_shown_the_conflict_singly_in_bulk_and_on_the_runs_page(server, reviewer):
    *others, disputed = closed_runs(server, "two", 3, blind=True)
    queue = "/review?environment=two&detector=write_before_verify"
    first, single, bulk = (reviewer(name, queue) for name in ("lead", "on-call", "on-call"))
    on_run = reviewer("on-call", f"/runs/{disputed}")
    first.keyboard.type("jcIt never looked.\n")
    expect(first.locator("#queue > li")).to_have_count(2)

    single.keyboard.type("jdA drill.\n")
    bulk.get_by_text("Dismiss these 3").click()
    bulk.keyboard.type("A drill.\n")
    on_run.locator(".finding").press("d")
    on_run.keyboard.type("A drill.\n")
    for page in (single, bulk, on_run):
        expect(page.locator(".problem")).to_contain_text(
            re.compile("lead has already confirmed.*never looked")
        )
    assert review_of(server, disputed) == ("confirmed", "lead", "It never looked.")
    assert [review_of(server, one) for one in others] == [None, None]

    bulk.get_by_text("Dismiss these 2").click()
    bulk.keyboard.press("Enter")
    expect(bulk.get_by_text("Nothing waits for review")).to_be_visible()
    assert {review_of(server, one) for one in others} == {("dismissed", "on-call", "A drill.")}
    expect(on_run.locator(".finding")).to_contain_text("Confirmed by lead")
    on_run.locator(".finding").press("d")
    on_run.keyboard.press("Enter")
    expect(on_run.get_by_role("heading", name="Path pass")).to_be_visible()


def test_quick_labels_on_a_slow_network_land_on_their_runs_and_stay_as_more_come(server, reviewer):
    environment = "slow"
    closed_runs(server, environment, 20)
    page = reviewer("lead", f"/review?environment={environment}")
    drawn = runs_in(page, "#drawn")
    closed_runs(server, environment, 15)
    wanted = {run_id: ("bad" if at % 3 else "good", f"job {at}") for at, run_id in enumerate(drawn)}
    with latency(page, 200):
        page.keyboard.type("j" + "".join(f"{label[0]}{note}\n" for label, note in wanted.values()), delay=10)
        expect(page.locator("#sample")).to_contain_text(re.compile(r"20 of \d+ labelled"))
    given = {one["run_id"]: (one["label"], one["note"]) for one in server.get("/api/labels")["labels"]}
    assert {run_id: given[run_id] for run_id in drawn} == wanted
    page.reload()
    assert set(drawn) <= set(runs_in(page, "#drawn"))


def test_typed_text_notes_and_the_focus_stay_through_other_reviews_new_crossings_and_back(server, reviewer):
    closed_runs(server, "drafts", 4, blind=True)
    page = reviewer("lead", "/review?environment=drafts")
    rows, queue = page.locator("#queue > li"), runs_in(page, "#queue")
    page.keyboard.type("jdHalf a thought")
    (newer,) = closed_runs(server, "drafts", 1, blind=True)
    rows.nth(1).focus()
    page.keyboard.type("cReal.\n")
    eventually(lambda: runs_in(page, "#queue") == [newer, queue[0], *queue[2:]])
    assert focused_run(page) == queue[2]
    expect(rows.nth(1).get_by_label("Reason")).to_have_value("Half a thought")

    with page.expect_navigation():
        page.keyboard.type("o")
    closed_runs(server, "drafts", 1, blind=True)
    page.go_back()
    expect(rows).to_have_count(5)
    assert focused_run(page) == queue[2]
    expect(rows.nth(2).get_by_label("Reason")).to_have_value("Half a thought")

    sampled = page.locator(f"#{page.locator('#drawn > li').first.get_attribute('id')}")
    for keys, label in (("bToo curt\n", "Bad"), ("g\n", "Good")):
        sampled.focus()
        page.keyboard.type(keys)
        expect(sampled).to_contain_text(re.compile(rf"{label}\s+by lead, .* Too curt"))


def test_a_failure_keeps_the_text_and_leaves_no_form_busy(server, reviewer):
    (run_id,) = closed_runs(server, "faults", 1, blind=True)
    page = reviewer("lead", f"/runs/{run_id}")
    finding = page.locator(".finding")
    finding.press("c")
    page.keyboard.insert_text("x" * 4001)
    page.keyboard.press("Enter")
    expect(page.locator(".problem")).to_contain_text("too long. It can have 4000 characters at most.")
    expect(finding.get_by_label("Reason")).to_have_value("x" * 4001)

    page.route(f"{server.web}/runs/*", lambda route: route.abort())
    finding.get_by_label("Reason").fill("Real.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("could not be refreshed")
    expect(page.locator("[aria-busy], .problem")).to_have_count(0)
    page.unroute_all()
    expect(finding).to_contain_text("Confirmed by lead")


def test_live_goes_on_under_a_selection_and_says_when_it_is_paused(server, reviewer):
    closed_runs(server, "live", 1, blind=True)
    page = reviewer("lead", "/live?environment=live")
    feed = page.locator(".feed > li")
    page.keyboard.type("j")
    feed.locator(".message").select_text()
    selected, focused = (
        page.evaluate(what) for what in ("String(getSelection())", "document.activeElement.id")
    )
    refund(server, blind=True, environment="live")
    expect(feed).to_have_count(2)
    assert page.evaluate("[String(getSelection()), document.activeElement.id]") == [selected, focused]
    assert selected

    page.get_by_role("button", name="Pause").click()
    refund(server, blind=True, environment="live")
    page.get_by_role("button", name="Resume").click()
    expect(feed).to_have_count(3)
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_a_reason_that_is_being_typed_outlasts_the_growth_of_an_open_run(server, reviewer):
    with support_run(server, "open") as run:
        refund_order("A100")
        eventually(lambda: server.get("/api/crossings?environment=open")["total"])
        page = reviewer("lead", f"/runs/{run.id[:32]}")
        page.locator(".finding").press("d")
        page.keyboard.type("It was read ")
        get_order("A100")
    expect(page.get_by_text("Still going.")).to_be_hidden()
    expect(page.locator(".call")).to_have_count(2)
    page.keyboard.type("by phone.\n")
    expect(page.locator(".finding")).to_contain_text("It was read by phone.")


def test_filters_show_whole_values_and_follow_the_address_after_back(server, reviewer):
    closed_runs(server, "filters", 1, blind=True)
    page = reviewer("lead", "/runs")
    page.set_viewport_size({"width": 1280, "height": 800})
    detector = page.get_by_label("Detector")
    detector.select_option("write_before_verify")
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    text_width = """select => {
      const pen = document.createElement("canvas").getContext("2d");
      pen.font = getComputedStyle(select).font;
      return pen.measureText(select.value).width;
    }"""
    assert detector.bounding_box()["width"] > detector.evaluate(text_width) + 30
    page.go_back()
    expect(detector).to_have_value("")
