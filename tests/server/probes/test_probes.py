import asyncio
import gzip

import msgspec
import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions.ledger import regrade
from cleanstretch.ledger.tables.probes import PROBES
from cleanstretch.model import limits
from cleanstretch.model.events import Context
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from cleanstretch.server.probes import probing
from cleanstretch.server.probes.probing import run_probes
from cleanstretch_detectors.run import Approval, Check
from tests.support.pipeline import Pipeline
from tests.support.probing import creating, policy_with, probe_round, probed
from tests.support.spans import START, RunBuilder

SEARCH = {"get": "/tickets?request={r}", "values": {"r": "arguments.request"}, "records": "items"}
FETCH = {"get": "/tickets/{r}", "values": {"r": "arguments.request"}}


def tracker(tickets, **more):
    return {"url": tickets.url, "headers": {"Authorization": "Bearer ${TRACKER_TOKEN}"}} | more


@pytest.fixture
def start(tmp_path, tickets):
    def start(probe=SEARCH, target=None, **more):
        return Pipeline.in_folder(
            tmp_path / "data", policy_with(tracker(tickets, **target or {}), probe, **more)
        )

    return start


def test_a_write_that_shows_late_passes_and_raises_nothing_meanwhile(start, tickets):
    pipeline, run = start(), creating(answer="I have created the ticket.")
    run.events[-1].checks = [Check("other", True)]
    pipeline.send(run.events)
    for seconds in (3, 0.5, 0.5, 2):
        probe_round(pipeline, seconds)
        receipt = pipeline.ledger.run(run.run_id)
        assert (receipt.outcome, receipt.findings, receipt.revision) == ("unknown", [], 1)
    assert len(tickets.reads) == 3
    tickets.add("r1")
    probe_round(pipeline, 4)
    assert pipeline.ledger.run(run.run_id).combination == "earned_pass"
    assert pipeline.counts(catalog.OUTCOMES) == {("support-agent", "production", "pass", "pass"): 1}


def test_the_first_look_waits_for_the_delay(start, tickets):
    pipeline = start(target={"delay": "5s"})
    pipeline.send(creating().events)
    probe_round(pipeline, 3)
    assert not tickets.reads
    probe_round(pipeline, 5)
    assert tickets.reads


def test_work_that_was_taken_comes_back_only_when_its_lease_ends(start, tickets):
    pipeline, run = start(), creating()
    tickets.add("r1")
    pipeline.send(run.events)
    pipeline.wait(3)
    (lost,) = pipeline.ledger.transact(lambda transaction: PROBES.take(transaction, 10, {}))[0].leases
    probe_round(pipeline, 14)
    assert not tickets.reads
    probe_round(pipeline, 1)
    assert pipeline.ledger.run(run.run_id).outcome == "pass"
    assert not pipeline.ledger.transact(lambda transaction: PROBES.remove(transaction, lost))
    assert not pipeline.counts(catalog.WAITING_PROBES)


async def test_workers_on_one_ledger_share_the_work(start, tickets):
    pipeline = start(FETCH)
    for _ in range(20):
        pipeline.send(creating(tickets.add("r")).events)
    pipeline.wait(3)
    await asyncio.gather(*(run_probes(pipeline.context) for _ in range(3)))
    assert sorted(tickets.reads) == sorted(f"/tickets/{number}" for number in range(1, 21))
    assert [receipt.outcome for receipt in pipeline.receipts()] == ["pass"] * 20


@pytest.mark.parametrize(
    ("answer", "detail"),
    [
        ((500,), "HTTP 500"),
        ((404,), "HTTP 404"),
        ((302, {"Location": "/tickets?request=r1"}), "follows no redirect"),
        ((200, {}, b"<html>"), "not JSON"),
        ((200, {}, b"[" * 100_000), "not JSON"),
        ((200, {}, {"tickets": []}), "no field 'items'"),
        ((200, {}, {"items": 3}), "neither a record"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2 * limits.PROBE_BYTES)), "past the limit"),
        ("hang", "did not answer within"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_probe_that_cannot_run_is_reported_apart(start, tickets, answer, detail):
    pipeline = start(target={"timeout": "100ms"} if answer == "hang" else {})
    tickets.add("r1")
    tickets.answers = [answer] * 2
    receipt = probed(pipeline, creating(answer="I have created the ticket."))
    assert (receipt.path, receipt.outcome) == ("pass", "unknown")
    assert detail in receipt.checks[0].detail
    assert pipeline.counts(catalog.PROBE_ERRORS) == {("support-agent", "created"): 1}


def test_a_missing_variable_is_named(start, monkeypatch):
    monkeypatch.delenv("TRACKER_TOKEN")
    assert "TRACKER_TOKEN is not set" in probed(start(), creating()).checks[0].detail


@pytest.mark.parametrize(
    "value", ["..", ".", "../1", "a/b", "a\\b", "..;", "%2e%2e", "", " ", "a\r\nb", None, ["1"], "x" * 3000]
)
def test_a_value_that_could_change_the_path_is_never_sent(start, tickets, value):
    assert probed(start(FETCH), creating(value)).outcome == "unknown"
    assert not tickets.reads


def test_any_other_value_stays_in_its_place(start, tickets):
    odd = "a&request=b#c?d=/../ é{r}"
    tickets.add(odd)
    pipeline = start()
    assert probed(pipeline, creating(odd)).outcome == "pass"
    pipeline.context.use_policy(policy_with(tracker(tickets), FETCH), "policy")
    pipeline.processor.use_policy(pipeline.ledger.policy, pipeline.now)
    assert probed(pipeline, creating("1?x#@y")).outcome == "fail"
    assert tickets.reads[-1] == "/tickets/1%3Fx%23%40y"


def test_each_environment_has_its_own_target_or_none(start, tickets):
    pipeline = start(target={"url": {"staging": tickets.url, "eval": f"{tickets.url}/eval/"}})
    tickets.add("r1")
    assert probed(pipeline, creating(environment="production")).checks == []
    assert probed(pipeline, creating(environment="staging")).outcome == "pass"
    probed(pipeline, creating(environment="ci"))
    assert tickets.reads[-1] == "/eval/tickets?request=r1"


def test_what_is_kept_of_an_answer_is_redacted(start, tickets):
    probe = SEARCH | {"equals": {"owner": "ops-lead", "title": "Paid"}}
    pipeline, run = start(probe, redact={"fields": ["owner"]}), creating()
    tickets.add("r1", title="Card 4242 4242 4242 4242")
    assert probed(pipeline, run).outcome == "fail"
    stored = msgspec.json.encode(pipeline.ledger.journalled(run.trace_id)[0].amended()).decode()
    assert "Card redacted_" in stored
    assert not any(secret in stored for secret in ("4242 4242", "on-call", "ops-lead"))


@pytest.mark.parametrize(("stored", "outcome"), [("a@acme.example", "pass"), ("b@acme.example", "fail")])
def test_a_value_that_was_redacted_by_its_form_is_still_compared(start, tickets, stored, outcome):
    pipeline = start(SEARCH | {"matches": {"owner": "arguments.to"}}, redact={"emails": True})
    tickets.add("r1", owner=stored)
    assert probed(pipeline, creating(arguments={"to": "a@acme.example"})).outcome == outcome
    assert (
        "was redacted" in probed(pipeline, creating("a@acme.example", arguments={"to": "x"})).checks[0].detail
    )


@pytest.mark.parametrize(
    ("stored", "sent", "outcome"),
    [
        ("7", 7, "pass"),
        ("12.50", 12.5, "pass"),
        (1, True, "pass"),
        ("007", "7", "fail"),
        (None, "null", "fail"),
    ],
)
def test_one_value_may_be_spelt_in_two_ways(start, tickets, stored, sent, outcome):
    tickets.add("r1", title=stored)
    pipeline = start(SEARCH | {"matches": {"title": "arguments.title"}})
    assert probed(pipeline, creating(arguments={"title": sent})).outcome == outcome


def test_a_draft_is_checked_against_its_draft_alone(start):
    def drafting():
        return creating(answer="I have drafted the ticket.", context=Context(draft=True))

    assert probed(start(), drafting()).checks == []
    pipeline = start(SEARCH | {"draft": True})
    receipt = probed(pipeline, drafting())
    assert (receipt.outcome, [one.detector for one in receipt.findings]) == ("fail", ["unverified_claim"])
    assert probed(pipeline, creating()).checks == []


def test_every_call_that_may_have_written_is_checked(start, tickets):
    pipeline, run = start(), RunBuilder()
    run.call("create_ticket", {"request": "typo"}, {"error": "no such request"})
    for request in ("r1", "r2"):
        run.call("create_ticket", {"request": request}, {"status": "ok"})
    run.end()
    tickets.add("r1")
    assert probed(pipeline, run).checks[0].detail == 'Found 0 records for {"r":"r2"}, and expected 1.'

    rejected = RunBuilder(approval=Approval("rejected"))
    rejected.call("create_ticket", {"request": "r3"}, {"error": "rejected"})
    rejected.end()
    assert probed(pipeline, rejected).checks == []


def test_a_value_that_the_run_lacks_leaves_it_unknown(start):
    receipt = probed(start(SEARCH | {"values": {"r": "result.id"}}), creating())
    assert (receipt.outcome, receipt.checks[0].detail) == ("unknown", "The run has no result.id.")


def test_a_probe_of_the_whole_run_fails_an_agent_that_did_nothing(start):
    pipeline = start(SEARCH | {"after": None, "job": "triage", "values": {"r": "run.labels.request"}})
    outcomes = []
    for job in ("triage", "chat"):
        run = RunBuilder(job=job, labels={"request": "r1"})
        run.end()
        outcomes.append(probed(pipeline, run).outcome)
    assert outcomes == ["fail", "unknown"]


def test_a_late_span_that_adds_a_call_makes_the_probe_look_again(start, tickets):
    pipeline, run = start(), RunBuilder()
    run.tool("create_ticket", {"request": "r1"}, {"status": "ok"})
    late = run.tool("create_ticket", {"request": "r2"}, {"status": "ok"})
    run.end()
    run.events.remove(late)
    tickets.add("r1")
    assert probed(pipeline, run).outcome == "pass"
    run.events = [late]
    assert probed(pipeline, run).outcome == "fail"


@pytest.mark.parametrize("first_look", ["before the top span", "after it"])
def test_a_probe_follows_a_run_whose_id_changes(start, tickets, first_look):
    pipeline, run = start(), creating()
    tickets.add("r1")
    pipeline.send(run.events[:-1])
    pipeline.settle()
    if first_look == "before the top span":
        probe_round(pipeline)
    assert probed(pipeline, run).combination == "earned_pass"
    assert len(tickets.reads) <= 2
    assert sum(pipeline.counts(catalog.OUTCOMES).values()) == 1


def test_a_new_policy_probes_no_old_run_and_trusts_no_old_result(start, tickets):
    run = creating()
    tickets.add("r1")
    probed(start(), run)
    pipeline = start(SEARCH | {"equals": {"project": "OPS"}})
    pipeline.ledger.transact(
        lambda transaction: regrade(transaction, transaction.trace(run.trace_id), backdated=True)
    )
    report_outcome.handle(pipeline.caller, OutcomeReport(run.run_id, "other", True))
    probe_round(pipeline, 100)
    assert (pipeline.ledger.run(run.run_id).outcome, len(tickets.reads)) == ("unknown", 1)


def test_no_run_waits_for_a_probe_that_was_removed(start):
    pipeline, run = start(), creating()
    pipeline.send(run.events)
    pipeline.wait(3)
    pipeline.context.use_policy("version: 1", "policy")
    probe_round(pipeline)
    assert pipeline.ledger.run(run.run_id).checks == []


@pytest.mark.parametrize(
    ("reported", "outcome", "failed_at"),
    [
        ({"assigned": True, "told": True}, "pass", ""),
        ({"told": False, "assigned": False}, "fail", "assigned"),
        ({"told": True}, "unknown", ""),
    ],
)
def test_checkpoints_say_where_a_failure_began(start, tickets, reported, outcome, failed_at):
    pipeline, run = start(checkpoints=["created", "assigned", "told"]), creating()
    tickets.add("r1")
    run.events[-1].checks = [Check(name, passed, at=at) for at, (name, passed) in enumerate(reported.items())]
    receipt = probed(pipeline, run)
    assert (receipt.outcome, receipt.failed_at) == (outcome, failed_at)
    assert [one.name for one in receipt.checkpoints] == ["created", "assigned", "told"]


def test_a_batch_traces_results_are_recorded_together_and_each_reaches_its_own_run(
    start, tickets, monkeypatch
):
    pipeline, amendments, amend = start(FETCH, {"retry_for": "1s"}), [], probing.amend
    monkeypatch.setattr(probing, "amend", lambda *given: amendments.append(amend(*given)))
    runs = [RunBuilder(trace_id="ab" * 16, start=START + number * 10**9) for number in range(60)]
    for number, run in enumerate(runs):
        run.call("create_ticket", {"request": tickets.add("r") if number % 3 else "none"}, {"status": "ok"})
    pipeline.send([event for run in runs for event in run.end()])
    probe_round(pipeline, 3)
    probe_round(pipeline, 2)
    assert [pipeline.ledger.run(run.run_id).outcome for run in runs] == ["fail", "pass", "pass"] * 20
    assert len(amendments) < 5


async def test_a_target_that_hangs_delays_no_other(start, tickets):
    urls = {"staging": f"{tickets.url}/hung", "production": tickets.url}
    pipeline = start(target={"url": urls, "timeout": "10m"})
    tickets.answers = ["hang"] * 16
    for _ in range(40):
        pipeline.send(creating(environment="staging").events)
    pipeline.wait(3)
    job = asyncio.create_task(run_probes(pipeline.context))
    async with asyncio.timeout(30):
        while tickets.answers:
            await asyncio.sleep(0.02)
        tickets.add("r1")
        run = creating()
        pipeline.send(run.events)
        pipeline.wait(3)
        while pipeline.ledger.run(run.run_id).outcome != "pass":
            await asyncio.sleep(0.02)
    job.cancel()
    await asyncio.wait([job])
    assert len(tickets.reads) == 17
