import random

from cleanstretch.model import limits
from cleanstretch.server.api.live import LiveQuery, get_live
from tests.server.web import history
from tests.server.web.browsing import NOW
from tests.support.pipeline import DATA


async def test_a_crossing_shows_mid_run_in_its_own_environment(site):
    site.pipeline.send(history.refund(random.Random(1), NOW, "blind", "staging")[:4])
    site.pipeline.wait(3)
    staging = await site.read("/live?environment=staging")
    assert staging.values("data-news") == ["write_before_verify by support-agent in staging"]
    assert "2 calls, last refund_order" in staging.text
    production = await site.read("/live?environment=production")
    assert "Nothing is running" in production.text
    assert not production.values("data-news")


async def test_a_flood_of_faults_does_not_hide_a_crossing(site, monkeypatch):
    monkeypatch.setattr(limits, "LIVE_ROWS", 3)
    chance = random.Random(1)
    site.close_runs(history.refund(chance, NOW, "blind"))
    site.close_runs(*(history.research(chance, NOW, "loop") for _ in range(4)))
    crossings = get_live.handle(site.pipeline.caller, LiveQuery()).crossings
    assert [raised.finding.detector for raised in crossings] == ["write_before_verify"]


async def test_setup_follows_the_first_spans_and_gives_the_switch_that_is_missing(site):
    assert "Waiting for the first span" in (await site.read("/")).text
    site.pipeline.send(history.invoice(random.Random(1), NOW)[:2])
    assert "2 spans 1 run still going" in (await site.read("/")).text
    site.pipeline.send_file(DATA / "traces" / "pydantic-ai" / "clean.nocontent.otlp.jsonl.gz")
    site.pipeline.settle()
    assert "include_content=True" in (await site.read("/setup")).text
    assert "What each action has earned" in (await site.read("/")).text
