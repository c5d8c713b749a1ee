import re

import pytest

from cleanstretch.server.api import conversation
from tests.server.web.browsing import Site
from tests.support import pauses
from tests.support.spans import MS, START, RunBuilder


@pytest.fixture
async def site(tmp_path):
    async with Site(tmp_path, pauses.POLICY) as site:
        yield site


def said(request, seconds, **options):
    return RunBuilder(
        start=START + seconds * 1000 * MS, request=request, **{"conversation": "chat"} | options
    )


@pytest.mark.parametrize("conversation_id", ["chat", ""])
async def test_a_write_stands_beside_its_read_across_a_pause(site, conversation_id):
    paused = pauses.pause(pauses.refund(), conversation=conversation_id)
    resumed = pauses.resume(paused, "approved")
    pauses.runs(resumed, pauses.refund())
    site.close_runs(paused.events)
    site.close_runs(resumed.end("Refunded."), said("Elsewhere", 5, environment="staging").end())
    for run in (paused, resumed):
        text = (await site.read(f"/conversation?run={run.run_id}")).text
        assert re.search(
            "Turn 1.*paused for a decision.*Paused.*Turn 2.*Resumed after 1.0 s.*approved by lee"
            ".*A1 was read in turn 1 by get_order: order_id: A1.*Refunded",
            text,
        )
        assert "Elsewhere" not in text


async def test_a_read_that_the_model_had_not_seen_is_not_shown_beside_a_write(site):
    run = said("Refund it.", 0)
    run.call("get_order", {"order_id": "A2"}, {"order_id": "A2", "amount": 80})
    run.round(("get_order", {"order_id": "A1"}, {}), ("refund_order", {"order_id": "A1", "amount": 80}, {}))
    site.close_runs(run.end())
    assert "was read" not in (await site.read("/conversation?id=chat")).text


async def test_a_long_conversation_is_paged_and_opens_at_the_run_that_was_asked_for(site, monkeypatch):
    monkeypatch.setattr(conversation, "_TURNS_PER_PAGE", 3)
    runs = [said(f"Question {number}", number) for number in range(7)]
    site.close_runs(*(run.end() for run in reversed(runs)))
    pages, paths = [], ["/conversation?id=chat"]
    while paths:
        page = await site.read(paths[0])
        pages.append("".join(re.findall(r"Question (\d)", page.text)))
        paths = [one["href"] for _, one in page.elements if one.get("rel") == "prev"]
    assert pages == ["456", "123", "0"]
    text = (await site.read(f"/conversation?run={runs[2].run_id}")).text
    assert (re.findall(r"Question (\d)", text), "Latest" in text) == (["0", "1", "2"], True)
    assert "No closed run has" in (await site.read("/conversation?id=other", 404)).text
