from datetime import UTC, datetime

import pytest

from cleanstretch.server.web import runs
from tests.server.web.browsing import NOW
from tests.server.web.history import DAY

CUT = NOW - 3 * DAY


def day_of(run):
    return f"{datetime.fromtimestamp(run.start_ns // 10**9, UTC):%Y-%m-%d}"


def listed(page):
    return [link.removeprefix("/runs/") for link in page.values("href", having="data-item")]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("", lambda run: True),
        ("path=fail&outcome=pass", lambda run: run.lucky_pass),
        ("path=Unknown&agent=", lambda run: run.path == "unknown"),
        ("environment=staging&agent=support-agent", lambda run: run.environment == "staging"),
        ("release=atlas-2+prompt%3D6", lambda run: run.prompt_version == "6"),
        ("detector=loop", lambda run: any(found.detector == "loop" for found in run.findings)),
        ("tool=run_sql", lambda run: run.agent == "billing-agent"),
        (
            f"since={datetime.fromtimestamp(CUT // 10**9, UTC):%Y-%m-%dT%H:%M}",
            lambda run: run.start_ns >= CUT,
        ),
        ("until=2027-01-10T00:00", lambda run: day_of(run) < "2027-01-10"),
        ("until=2027-01-10", lambda run: day_of(run) <= "2027-01-10"),
        ("since=2027-01-10&until=2027-01-10&utm_source=chat", lambda run: day_of(run) == "2027-01-10"),
    ],
)
async def test_the_pages_of_a_filter_hold_its_runs_once_each(filled, monkeypatch, query, wanted):
    monkeypatch.setattr(runs, "_RUNS_PER_PAGE", 11)
    found, following = [], [f"/runs?{query}"]
    while following:
        page = await filled.read(following[0])
        found += listed(page)
        following = [one["href"] for _, one in page.elements if one.get("rel") == "next"]
    assert found
    assert found == [run.run_id for run in reversed(filled.pipeline.receipts()) if wanted(run)]


async def test_the_form_offers_what_the_ledger_has_and_keeps_the_choice(filled):
    page = await filled.read("/runs?tool=run_sql&agent=retired-agent")
    assert {"research-agent", "staging", "web_search", "loop", "atlas-2 prompt=7"} <= set(
        page.values("value")
    )
    assert page.values("value", having="selected") == ["retired-agent", "run_sql"]
    assert "/runs?agent=retired-agent&tool=run_sql&path=fail&outcome=pass" in page.values("href")


async def test_the_api_takes_a_day_as_the_page_does(filled):
    answer = await (await filled.client.get("/api/runs?since=2027-01-10&until=2027-01-10")).json()
    wanted = [run.run_id for run in reversed(filled.pipeline.receipts()) if day_of(run) == "2027-01-10"]
    assert [run["run_id"] for run in answer["runs"]] == wanted != []
