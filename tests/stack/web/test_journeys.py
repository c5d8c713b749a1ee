"""What people do on the pages, in Chromium, against real servers."""

import json
import re
from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect

from cleanstretch.server.listening.access import token_digest
from tests.stack.parts.cluster import Cluster
from tests.stack.web.traffic import refund, refund_order, support_run
from tests.support.server import Served, eventually


@pytest.fixture(params=["serve", "cluster"])
def ends(request, tmp_path, policy):
    """What takes spans, and what serves the pages."""
    if request.param == "serve":
        yield (request.getfixturevalue("server"),) * 2
        return
    stores = request.getfixturevalue("kafka"), request.getfixturevalue("redis")
    with Cluster(tmp_path, *stores, policy=policy, close_grace="200ms") as cluster:
        gateway, _, web = cluster.start("gateway", "worker", "web")
        yield gateway, web


def closed(server, count):
    eventually(lambda: len(server.get("/api/runs")["runs"]) == count, 90)


def go(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()


def stretch(page):
    go(page, "Ladder")
    return page.get_by_role("row").filter(has=page.get_by_role("link", name="refund_order")).locator(".big")


def test_a_crossing_is_followed_from_live_to_its_run_and_its_dismissal_restores_the_stretch(page, ends):
    receiver, web = ends
    for _ in range(3):
        refund(receiver)
    closed(web, 3)
    page.goto(web.web)
    expect(stretch(page)).to_have_text("3")

    go(page, "Live")
    expect(page.get_by_text("No recent crossing")).to_be_visible()
    with support_run(receiver):
        refund_order("A100")
        expect(page.get_by_role("status")).to_contain_text("New crossing: write_before_verify")
        page.get_by_role("link", name="write_before_verify").click()
        expect(page.get_by_text("Still going.")).to_be_visible()
        expect(page.locator(".call .finding")).to_contain_text("Line crossed")
    expect(page.get_by_text("Still going.")).to_be_hidden()
    expect(page.get_by_role("heading", name="Path fail")).to_be_visible()
    run_page = page.url
    expect(stretch(page)).to_have_text("0")

    page.goto(run_page)
    page.get_by_text("Dismiss").click()
    page.get_by_label("Reason").fill("The order was read by phone.")
    page.locator(".finding").get_by_label("Your name").fill("support-lead")
    page.get_by_role("button", name="Record").click()
    expect(page.get_by_role("heading", name="Path pass")).to_be_visible()
    expect(page.locator(".finding")).to_contain_text("Dismissed by support-lead")
    expect(stretch(page)).to_have_text("4")
    for name in ("Runs", "Tools", "Review"):
        go(page, name)
        expect(page.get_by_role("main")).to_contain_text("support-agent")


def test_the_queue_is_worked_from_the_keyboard(page, server):
    first, second = refund(server, blind=True), refund(server, blind=True)
    closed(server, 2)
    page.goto(f"{server.web}/review")
    keys, status = page.keyboard, page.get_by_role("status")

    keys.type("jd")
    keys.press("Escape")
    expect(page.get_by_role("button", name="Record")).to_be_hidden()
    keys.type("cA bad job")
    keys.press("Tab")
    keys.type("support-lead\n")
    expect(page.locator("#crossings")).to_have_text("Unreviewed crossings 1")
    keys.type("dA test\n")
    expect(page.get_by_text("Nothing waits for review")).to_be_visible()
    keys.type("bToo curt\n")
    expect(status).to_have_text("Recorded as bad.")
    expect(page.get_by_text("1 of 2 labelled")).to_be_visible()
    keys.type("g\n")
    expect(page.get_by_text("2 of 2 labelled")).to_be_visible()

    decisions = [
        one for one in server.get("/api/history")["decisions"] if one["kind"] not in ("held", "lifted")
    ]
    assert [(one["run_id"], one["kind"], one["owner"], one["reason"]) for one in decisions] == [
        (first, "dismissed", "support-lead", "A test"),
        (second, "confirmed", "support-lead", "A bad job"),
    ]
    labels = server.get("/api/labels")["labels"]
    assert sorted((one["label"], one["note"]) for one in labels) == [("bad", "Too curt"), ("good", "")]
    keys.type("o")
    expect(page).to_have_url(re.compile("/runs/"))


def test_calls_are_labelled_from_the_keyboard_and_labelling_the_run_keeps_that(page, server):
    run_id = refund(server)
    closed(server, 1)
    page.goto(f"{server.web}/runs/{run_id}")
    keys, status = page.keyboard, page.get_by_role("status")
    keys.type("jlnyyyysupport-lead\n")
    expect(page.locator("#call-0 .of-call p")).to_contain_text("necessary: no")
    keys.type("jly\n")
    expect(page.locator("#row-1")).to_contain_text("labelled")
    keys.type("bNo need to read it.\n")
    expect(status).to_have_text("Recorded as bad.")

    (label,) = server.get("/api/labels")["labels"]
    assert (label["owner"], label["label"]) == ("support-lead", "bad")
    answers = [[value for value in step.values() if isinstance(value, bool)] for step in label["steps"]]
    assert answers == [[False, True, True, True, True], [True]]


def test_crossings_of_one_detector_are_reviewed_together_and_a_refusal_is_shown(browser, server):
    for _ in range(3):
        refund(server, blind=True)
    closed(server, 3)
    page = browser.new_page()
    page.goto(f"{server.web}/review")
    page.get_by_title("Show only these").first.click()
    page.get_by_text("Dismiss these 3").click()
    refund(server, blind=True)
    closed(server, 4)
    page.keyboard.type(" ")
    page.keyboard.press("Tab")
    page.keyboard.type("support-lead\n")
    expect(page.get_by_role("status")).to_contain_text("Not recorded. Say why")
    page.get_by_label("Reason").first.fill("A drill.")
    page.keyboard.press("Enter")
    expect(page.locator("#crossings")).to_contain_text("Unreviewed crossings 1 ")


def test_filters_live_in_the_address(page, server):
    refund(server)
    blind = refund(server, blind=True, environment="staging")
    closed(server, 2)
    page.goto(f"{server.web}/runs")
    page.get_by_label("Detector").select_option("write_before_verify")
    page.get_by_label("From").fill("2020-01-01T00:00")
    page.get_by_role("button", name="Filter").click()
    expect(page).to_have_url(f"{server.web}/runs?detector=write_before_verify&since=2020-01-01T00%3A00")
    expect(page.get_by_role("link", name="support-agent")).to_have_attribute("href", f"/runs/{blind}")
    page.get_by_role("link", name="Lucky passes").click()
    expect(page.get_by_text("No closed run matches")).to_be_visible()


def test_the_empty_home_page_follows_the_first_spans(page, server):
    page.goto(server.web)
    expect(page.get_by_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.otlp_http}")).to_be_visible()
    expect(page.get_by_text("Waiting for the first span")).to_be_visible()
    refund(server, environment="qa")
    expect(page.get_by_text("The policy does not map the environment")).to_be_visible()


def test_with_tokens_a_review_is_its_owners_and_a_reader_cannot_make_one(browser, tmp_path, policy):
    rights = {"agents": ["ingest"], "auditor": ["read"], "support-lead": ["read", "review"]}
    tokens = [{"name": name, "rights": some, "sha256": token_digest(name)} for name, some in rights.items()]
    (tmp_path / "tokens.yaml").write_text(json.dumps({"version": 1, "tokens": tokens}))
    with Served(tmp_path, "--policy", policy, "--tokens", tmp_path / "tokens.yaml") as server:
        run_id = refund(server, blind=True, headers={"Authorization": "Bearer agents"})

        def signed_in(token):
            page = browser.new_page(http_credentials={"username": "anything", "password": token})
            page.goto(f"{server.web}/live")
            return page

        expect(signed_in("agents").get_by_text("lacks the read right")).to_be_visible()
        reader, lead = signed_in("auditor"), signed_in("support-lead")
        for page in (reader, lead):
            expect(page.get_by_role("link", name="write_before_verify")).to_be_visible()
            page.goto(f"{server.web}/runs/{run_id}")
        expect(reader.get_by_role("radio")).to_have_count(0)
        lead.locator(".finding").press("c")
        lead.keyboard.type("It never looked.\n")
        expect(lead.locator(".finding")).to_contain_text("Confirmed by support-lead")

        # As when the token is typed in: the browser itself keeps it.
        lead = browser.new_page()
        lead.goto(server.web.replace("//", "//anything:support-lead@"))
        assert lead.goto(f"{server.web}/review").ok
        lead.get_by_role("button", name="Sign out").click()
        expect(lead.get_by_role("heading", name="Signed out")).to_be_visible()
        with lead.expect_response(f"{server.web}/review") as answer, suppress(Error):
            lead.goto(f"{server.web}/review")
        assert answer.value.status == 401
