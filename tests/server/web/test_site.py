"""What holds for every page."""

import re
from collections import Counter

import pytest

from cleanstretch.server.web.site import PAGES
from tests.server.web import hostile
from tests.server.web.browsing import NOW, Site


def kinds(pages):
    return {re.sub(r"^/runs/.*", "/runs/{run_id}", path.partition("?")[0]) for path in pages}


async def test_every_page_is_linked_to_and_needs_nothing_that_the_content_policy_forbids(filled):
    pages = await filled.crawl()
    assert kinds(pages) == {page.path for page in PAGES}
    for path, page in pages.items():
        assert [one for one, times in Counter(page.values("id")).items() if times > 1] == [], path
        assert [tag for tag, _ in page.elements].count("h1") == 1, path
        assert not page.values("style"), path
        assert all(re.match(r"/(?!/)|#", link) for link in page.values("href") + page.values("src")), path
        assert {link[1:] for link in page.values("href") if link[0] == "#"} <= set(page.values("id")), path
    for asset in pages["/"].values("src"):
        assert (await filled.client.get(asset)).status == 200


async def test_text_from_a_trace_stays_text_on_every_page(tmp_path):
    async with Site(tmp_path, hostile.POLICY) as site:
        for events in hostile.runs(NOW):
            site.pipeline.send(events)
        site.pipeline.wait(5)
        pages = await site.crawl()
    assert kinds(pages) == {page.path for page in PAGES}
    for path, page in pages.items():
        assert not page.values("data-injected"), path
        assert [tag for tag, _ in page.elements].count("script") == 1, path
        assert not re.search("[\u202e\x1b\U000e0041]", page.html), path
    showing = {path for path, page in pages.items() if rf"{hostile.MARKUP}\u202e\x1b\U000e0041" in page.text}
    assert kinds(showing) == kinds(pages) - {"/setup/draft"}
    assert "<script>alert(2)</script>" in pages["/setup/draft"].text  # with YAML's own escapes around it


@pytest.mark.parametrize(
    ("path", "says"),
    [
        ("/", "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318"),
        ("/live", "Nothing is running"),
        ("/runs", "No run has closed yet"),
        ("/overview", "No run closed on these days"),
        ("/tools", "No tool has been called"),
        ("/tools?agent=nope", "No closed run of nope has called a tool"),
        ("/review", "Nothing waits for review"),
        ("/action?agent=support-agent&action=refund_order", "No production run yet"),
    ],
)
async def test_an_empty_page_says_so(site, path, says):
    assert says in (await site.read(path)).text


@pytest.mark.parametrize(
    ("path", "status", "says"),
    [
        ("/nowhere", 404, "There is no such page."),
        ("/runs/<b>", 404, "There is no run '<b>'."),
        ("/runs?since=yesterday", 400, "`since` must be a time"),
        ("/runs?until=0001-01-01T00:00%2B05:00", 400, "`until` must be a time"),
        ("/runs?path=good", 400, "pass, fail or unknown"),
        ("/runs?agnet=x", 400, "no field 'agnet'. Did you mean 'agent'?"),
        ("/review?week=soon", 400, "'week' must be a date"),
        ("/action?agent=support-agent", 400, "action"),
        ("/action?agent=nobody&action=x", 404, "There is no agent 'nobody'"),
        ("/review?week=0001-01-01", 400, "no sample"),
    ],
)
async def test_a_bad_address_gets_a_page_that_names_the_cause(site, path, status, says):
    assert says in (await site.read(path, status)).text


async def test_fields_that_other_programs_add_to_a_link_change_nothing(filled):
    for path, page in (await filled.crawl(most_runs=1)).items():
        added = f"{path}{'&' if '?' in path else '?'}utm_source=chat&fbclid=1&ref=mail&source=x"
        assert (await filled.read(added)).values("href") == page.values("href")


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"reason": "x" * 4001}, "The field 'reason' is too long. It can have 4000 characters at most."),
        ({"decision": "maybe"}, "The field 'decision' cannot be 'maybe'."),
        ({"why": ""}, "There is no field 'why'."),
    ],
)
async def test_a_refused_field_is_named_in_plain_words(site, fields, says):
    body = {"decision": "dismissed", "reason": "No harm.", "owner": "support-lead", "all": True} | fields
    assert await (await site.client.post("/api/reviews", json=body)).json() == {"error": says}


@pytest.mark.parametrize("value", ["%00", "%ff", "%ed%a0%80", "%1f", "%f4%8f%bf%bf", "-", "9" * 200])
async def test_odd_text_in_a_filter_is_no_error(filled, value):
    for path in (
        "/runs?cursor=",
        "/runs?agent=",
        "/runs?q=",
        "/runs?q=refund&cursor=",
        "/overview?agent=",
        "/live?environment=",
        "/review?cursor=",
        "/tools?agent=",
    ):
        await filled.read(path + value)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_a_change_from_another_origin_is_refused(site, headers):
    body = {"decision": "dismissed", "reason": "No harm.", "owner": "support-lead", "all": True}
    assert (await site.client.post("/api/reviews", json=body, headers=headers)).status == 403
    own = {"Origin": str(site.client.make_url("")).rstrip("/")}
    assert (await site.client.post("/api/reviews", json=body, headers=own)).status == 200
