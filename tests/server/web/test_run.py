import json
import random
import re

import pytest

from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ledger.backfill import record
from cleanstretch.model.events import Message
from cleanstretch.server.web.story import Story, marked
from cleanstretch_detectors.finding import Finding
from tests.server.web import history
from tests.server.web.browsing import NOW, Site
from tests.support.captures import SUPPORT_POLICY
from tests.support.pipeline import DATA, graded
from tests.support.spans import POLICY, READ, REFUND, RunBuilder


async def page_of(site, events, query=""):
    site.close_runs(events)
    return await site.read(f"/runs/{events[0].trace_id}{query}")


async def test_a_false_claim_is_marked_in_the_answer_under_the_calls_that_led_to_it(site):
    page = await page_of(site, history.refund(random.Random(1), NOW, "claim"))
    assert re.findall("<mark[^>]*>(I have refunded)[^<]*</mark>", page.html) == ["I have refunded"]
    in_order = (
        "Path fail.*Outcome fail.*User.*2 calls in parallel.*sub-agent policy-checker.*declined.*Answer"
    )
    assert re.search(f"{in_order}.*Line crossed", page.text)


async def test_an_unknown_run_gives_its_remedy_and_an_open_one_does_not(site):
    events = history.invoice(random.Random(1), NOW, "cut")
    site.pipeline.send(events)
    still_open = await site.read(f"/runs/{events[0].trace_id}")
    assert "Still going" in still_open.text
    assert "Remedy" not in still_open.text
    assert "Remedy: Export every span" in (await page_of(site, events)).text


def test_parallel_calls_overlap_on_the_timeline():
    (run,) = graded(history.refund(random.Random(1), NOW), history.POLICY)
    together, later, *_ = (part.calls for part in Story(run, 0).parts() if part.kind == "round")
    assert together[0].bar[0] == together[1].bar[0] > 0
    assert max(sum(call.bar) for call in together) < later[0].bar[0] < sum(later[0].bar) < 100


def test_an_unsafe_retry_is_told_under_the_repeated_call():
    run = RunBuilder()
    for call in (READ, REFUND, REFUND, REFUND):
        run.call(*call)
    (receipt,) = graded(run.end("That is all."), POLICY)
    calls = [call for part in Story(receipt, 0).parts() if part.kind == "round" for call in part.calls]
    assert [call.step.index for call in calls for one in call.findings if one.detector == "unsafe_retry"] == [
        2
    ]


def test_a_claim_is_marked_where_it_was_first_made():
    run = RunBuilder()
    run.respond(Message("assistant", "I have refunded order A100."))
    run.call(*READ)
    run.call(*REFUND)
    (receipt,) = graded(run.end("I have refunded order A100."), POLICY)
    speeches = [part for part in Story(receipt, 0).parts() if part.kind == "speech"]
    assert [(one.speaker, len(one.findings)) for one in speeches] == [
        ("User", 0),
        ("Agent", 1),
        ("Answer", 0),
    ]


@pytest.mark.parametrize(
    ("text", "quotes", "shown"),
    [
        ("Order A100 costs 10.", ["10"], "Order A100 costs [10]."),
        ("I refunded $5 today.", ["$5", "I refunded $5"], "[I refunded $5] today."),
        ("one two three", ["one two", "two three"], "[one two][ three]"),
    ],
)
def test_quotes_are_marked_and_no_text_is_lost(text, quotes, shown):
    pieces = marked(text, [Finding("id", "any", "note", [], "", quote=quote) for quote in quotes])
    assert "".join(f"[{piece}]" if finding else piece for piece, finding in pieces) == shown


async def test_a_run_of_ten_thousand_calls_is_paged_and_leads_to_its_finding(site):
    run = RunBuilder()
    for number in range(10_000):
        tool = "refund_order" if number == 7_654 else "get_order"
        run.tool(tool, {"order_id": f"A{number}"}, {"status": "ok"})
        run.messages.pop()
    page = await page_of(site, run.end())
    assert len(page.html) < 300_000
    assert "Calls 0 to 99, of 10,000" in page.text
    link = next(link for link in page.values("href") if "finding=" in link)
    there = await site.read(link.partition("#")[0])
    assert {"call-7654", link.partition("#")[2]} <= set(there.values("id"))
    assert "call-9999" in (await site.read(f"/runs/{run.run_id}?first=99999")).values("id")


async def test_a_huge_result_and_answer_are_cut_and_can_be_read_whole(site):
    run = RunBuilder()
    run.call("get_order", {"order_id": "A100"}, {"notes": "word " * 200_000 + "the very end"})
    filler = "Thank you for waiting. " * 800
    page = await page_of(site, run.end(f"{filler}I have refunded order A100. {filler}"))
    assert len(page.html) < 30_000
    assert "I have refunded order A100.</mark>" in page.html
    assert "the very end" in (await site.read(f"/runs/{run.run_id}?call=0")).text
    assert "no call 1" in (await site.read(f"/runs/{run.run_id}?call=1", 404)).text


async def test_a_recorded_transcript_with_any_id_has_a_page(site, tmp_path):
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Good day."}]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"id": "task/1 {a}?b#c%2F é", "messages": messages}))
    record(site.pipeline.context, read_inputs([tmp_path / "chat.jsonl"]))
    (link,) = (await site.read("/runs")).values("href", having="data-item")
    page = await site.read(link)
    assert "Answer Good day." in page.text
    (address,) = page.values("data-post")
    assert (await site.client.post(address, json={"label": "good", "owner": "support-lead"})).status == 200
    assert "Good by support-lead" in (await site.read(link)).text


async def test_each_finding_of_the_captured_runs_is_told_once(tmp_path):
    async with Site(tmp_path, SUPPORT_POLICY.read_text()) as site:
        for framework in ("pydantic-ai", "langgraph-openinference"):
            for capture in (DATA / "traces" / framework).glob("*.otlp.jsonl.gz"):
                site.pipeline.send_file(capture)
        site.pipeline.settle()
        receipts = site.pipeline.receipts()
        assert sum(len(run.findings) for run in receipts) > 10
        for run in receipts:
            ids = (await site.read(f"/runs/{run.run_id}")).values("id")
            assert sorted(one[2:] for one in ids if one.startswith("f-")) == sorted(
                finding.id for finding in (*run.findings, *run.withdrawn)
            )
            assert sum(one.startswith("call-") for one in ids) == len(run.steps)
