import json
from collections import Counter
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from cleanstretch.evals.report.building import build_report
from cleanstretch.evals.report.estimates import change, mean, share
from cleanstretch.evals.report.scope import ReportQuery
from cleanstretch.ingest.dialects.endings import end_with
from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ledger.backfill import record
from cleanstretch.ledger.storage.store import Tally
from cleanstretch.ledger.tables import daily
from cleanstretch.ledger.tables.causes import kind_of_message
from cleanstretch.ledger.tables.daily import DAY_NS
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, NotFoundError
from cleanstretch.model.events import Event
from cleanstretch.server.api.erasure import EraseRequest, erase_runs
from cleanstretch.server.api.reviews import review_findings
from tests.support.pipeline import EPOCH, Pipeline
from tests.support.refunds import send
from tests.support.spans import POLICY, READ, REFUND, RunBuilder
from tests.support.stored_sample import FORMATS, reopened

PRICED = POLICY + "    gate: {prices: {own-*: {input: 2, output: 10}}}\n"


def run(days_ago, order=None, *, model="own-1", ending=None, **context):
    """With an `order`, it refunds that without reading it."""
    made = RunBuilder(start=EPOCH * 10**9 - days_ago * DAY_NS - 10**12, model=model, **context)
    made.call(*(("refund_order", {"order_id": order}, {}) if order else READ))
    made.end(**ending or {})
    return made


def report(pipeline, **query):
    return build_report(pipeline.context, ReportQuery(**query))


def figures(made):
    return {figure.name: figure for figure in made.figures}


def blind(made):
    return [cause for cause in made.findings if cause.kind == "write_before_verify"]


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline.in_folder(tmp_path, PRICED)


@pytest.fixture(scope="module")
def fortnight(tmp_path_factory):
    pipeline = Pipeline.in_folder(tmp_path_factory.mktemp("fortnight"), PRICED)
    old = [run(7 + number % 7, release="v1") for number in range(40)]
    new = [run(number % 7, f"B{number}" if number < 14 else None, release="v2") for number in range(38)]
    crash = run(0, release="v2", ending={"answer": None, "failed": True, "error_type": "RateLimitError"})
    lost = run(6, release="v2")
    lost.events.pop()
    send(pipeline, run(14, "C1", release="v1"), *old, *new, crash, lost)
    pipeline.settle()
    return pipeline


def test_this_week_stands_against_the_last(fortnight):
    made = report(fortnight)
    failed = figures(made)["path_failed"]
    assert (made.current.runs, made.baseline.runs) == (40, 40)
    assert (failed.current.value, failed.baseline.value, failed.direction) == (0.35, 0, "worse")
    assert [figures(made)[name].direction for name in ("crashed", "tokens")] == ["unclear", "unclear"]
    assert figures(made)["outcome_failed"].current is None
    before = {name: figures(made)[name].baseline.value for name in ("tokens", "cost", "seconds")}
    assert before == pytest.approx({"tokens": 220, "cost": (200 * 2 + 20 * 10) / 1e6, "seconds": 0.031})
    assert [point.failed for point in made.points] == [0] * 7 + [2] * 7


def test_findings_that_differ_only_in_their_values_are_one_cause(fortnight):
    made = report(fortnight)
    [cause] = blind(made)
    assert (cause.tool, cause.runs, cause.baseline_runs, cause.trend) == (
        "refund_order",
        14,
        0,
        [0] * 7 + [2] * 7,
    )
    behind = {one.run_id for one in fortnight.receipts(cause=cause.cause, release="v2")}
    assert len(behind) == 14
    assert len({example.run_id for example in cause.examples} & behind) == 3
    assert [(one.summary, one.runs) for one in made.crashes] == [("The run crashed with RateLimitError.", 1)]
    assert [(one.cause, one.runs) for one in made.unknown] == [("unknown::incomplete", 1)]


def test_a_release_stands_against_another_over_all_their_days(fortnight):
    made = report(fortnight, release="v1", against="v2")
    assert (made.current.runs, made.baseline.runs, figures(made)["path_failed"].direction) == (
        41,
        40,
        "better",
    )
    assert report(fortnight, against="v1").current.release == "v2"
    assert report(fortnight, against="v1", since="8d").baseline.runs == 6
    with pytest.raises(NotFoundError, match="The latest are: 'v2', 'v1'"):
        report(fortnight, release="v3", against="v1")


@pytest.mark.parametrize(
    ("since", "runs"), [("1d", 7), ("24h", 7), ("2W", 80), ("1900-01-01", 81), ("9999d", 81)]
)
def test_a_period_is_a_length_or_a_day(fortnight, since, runs):
    made = report(fortnight, since=since)
    assert (made.current.runs, len(made.points) <= 62) == (runs, True)


@pytest.mark.parametrize("query", [{"since": "lately"}, {"since": "2999-01-01"}, {"until": "7d"}])
def test_a_period_that_is_none_is_refused(fortnight, query):
    with pytest.raises(InputError, match=next(iter(query))):
        report(fortnight, **query)


def test_with_no_run_this_week_it_is_of_the_last_week_that_had_one(pipeline):
    [old] = send(pipeline, run(30))
    made = report(pipeline)
    assert (made.current.runs, made.current.last_day) == (
        1,
        datetime.fromtimestamp(old.start / 1e9, UTC).date(),
    )


def test_a_price_is_the_policys_or_the_lists_and_else_unknown(pipeline):
    send(
        pipeline,
        run(0),
        run(0, model="gpt-4o-2024-08-06"),
        run(0, model="openai/gpt-4o"),
        run(8, model="nobody"),
    )
    made = report(pipeline)
    assert sorted(use.priced_by for use in made.current.models) == ["genai-prices", "genai-prices", "policy"]
    assert all(0 < use.cost < 0.01 for use in made.current.models)
    assert (figures(made)["cost"].baseline, made.baseline.models[0].cost) == (None, None)


def test_a_recorded_transcript_has_no_time(pipeline):
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello."}]
    (path := pipeline.context.store.path.with_name("chat.json")).write_text(
        json.dumps({"messages": messages})
    )
    list(record(pipeline.context, read_inputs([path]), environment="eval"))
    made = report(pipeline)
    assert (made.current.runs, figures(made)["seconds"].current) == (1, None)


def test_a_crash_is_named_by_its_exceptions_class_and_never_by_its_words():
    events = [Event("1" * 32, "1" * 16), Event("1" * 32, "2" * 16)]
    for event, error in zip(
        events, ("openai.RateLimitError: slow down", "Jane: no such customer"), strict=True
    ):
        end_with(event, error, marked=True)
    assert [event.error_type for event in events] == ["RateLimitError", ""]


def test_the_totals_follow_late_spans_and_reviews(pipeline):
    late, dismissed = RunBuilder(start=EPOCH * 10**9 - 10**12), run(0, "B1")
    read = late.tool(*READ)
    late.tool(*REFUND)
    pipeline.send([event for event in late.end() if event is not read])
    send(pipeline, dismissed)
    assert sum(cause.runs for cause in blind(report(pipeline))) == 2
    pipeline.send([read])
    pipeline.settle()
    verdict = {"decision": "dismissed", "reason": "Fine.", "owner": "lead", "all": True}
    review_findings.handle(pipeline.caller, review_findings.request(**verdict))
    assert (blind(report(pipeline)), report(pipeline).current.runs) == ([], 2)
    assert pipeline.context.store.totals(Tally.DAILY) == recounted(pipeline)


def recounted(pipeline):
    def recount(transaction):
        for receipt in pipeline.receipts():
            daily.count(transaction, receipt, 1)
        totals = transaction.rows.changes.additions[Tally.DAILY]
        transaction.discard_writes()
        return {key: amount for key, amount in totals.items() if amount}

    return pipeline.ledger.transact(recount)


def test_runs_from_before_the_upgrade_are_counted_once(tmp_path):
    pipeline = reopened(FORMATS / "1", tmp_path)
    pipeline = Pipeline.in_folder(tmp_path, pipeline.context.policy_text)
    assert pipeline.context.store.totals(Tally.DAILY) == recounted(pipeline)
    assert report(pipeline, since="2000-01-01").current.runs == len(pipeline.receipts()) > 0


def test_an_erased_run_still_counts_and_shows_nothing(pipeline):
    send(pipeline, run(0, "SECRET", conversation="chat"))
    erase_runs.handle(pipeline.caller, EraseRequest("conversation", "chat", apply=True, owner="dpo"))
    [cause] = blind(made := report(pipeline))
    assert (cause.runs, cause.examples) == (1, [])
    assert "SECRET" not in str(made) + json.dumps(pipeline.context.store.totals(Tally.DAILY))


def test_a_rule_that_words_every_message_anew_has_a_bounded_number_of_causes(pipeline, monkeypatch):
    monkeypatch.setattr(limits, "LABEL_VALUES", 2)
    send(pipeline, run(0, "B1"))
    [receipt] = pipeline.receipts()
    for name in ("Ana", "Bo", "Cy", "Di", "Ed"):
        own = replace(
            receipt, findings=[replace(receipt.findings[0], detector="own", message=f"Not {name}.")]
        )
        pipeline.ledger.transact(lambda transaction, own=own: daily.count(transaction, own, 1))
    assert Counter(cause.runs for cause in report(pipeline).findings if cause.kind == "own") == {1: 2, 3: 1}


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ('It said "I\'ve paid \\"Al\\"", but didn\'t.', "It said …, but didn't."),
        ('Called 1,200 times with {"a":{"b":[1]}}. Stop.', "Called … times with …. Stop."),
        ('Called with {"note":"cut sh… and failed.', "Called with … and failed."),
        ("It stated $5, 7% and 9.50, for a@b.example.", "It stated …, for …."),
    ],
)
def test_a_kind_of_message_leaves_out_its_values(message, kind):
    assert kind_of_message(message) == kind


def test_intervals_agree_with_worked_examples():
    changed = change(share(56, 70), share(48, 80))
    assert (changed.low, changed.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    halves = mean(50 * 10 + 50 * 30, 50 * 10**2 + 50 * 30**2, 100)
    assert (halves.low, halves.high) == pytest.approx((18.03, 21.97), abs=0.01)
    assert mean(20, 400, 1).low is None
