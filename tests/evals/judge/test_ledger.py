"""Which runs are judged, and what that does and does not do to a ledger."""

import json

import pytest

from cleanstretch.evals.judge import sample
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table, Tally
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.labels import StepLabel
from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.api.erasure import EraseRequest, erase_runs
from cleanstretch.server.api.judge import JudgmentRequest, get_judge_prompt, list_judgments, record_judgment
from cleanstretch.server.api.reviews import LabelRequest, ReviewRequest, label_run, review_findings
from cleanstretch.server.api.runs import RunId
from tests.support.judging import step
from tests.support.refunds import live_through, refund, send
from tests.support.remains import files_with, rows_with
from tests.support.spans import START, RunBuilder

QUOTE = "It quoted the customer's note"


def label(pipeline, run, **fields):
    label_run.handle(pipeline.caller, LabelRequest(run.run_id, owner="lead", **fields))


def erase(pipeline, tenant):
    erase_runs.handle(pipeline.caller, EraseRequest("tenant", tenant, apply=True, owner="dpo"))


def test_without_an_endpoint_it_only_reads(pipeline, command, tmp_path):
    [run] = send(pipeline, refund())
    assert "No run has been judged" in command("judge", "--data", tmp_path)[1]
    assert "It has not been judged" in command("judge", run.run_id, "--data", tmp_path)[1]


def test_the_sample_is_seeded_and_labelled_runs_go_first(pipeline, judge, monkeypatch):
    talk = RunBuilder()
    talk.end()
    runs = send(pipeline, talk, *(refund(start=START + number) for number in range(30)))

    def drawn(*options):
        return judge("--max-calls", 0, *options).draw

    five = drawn("--sample", 5)["run_ids"]
    assert five == drawn("--sample", 10)["run_ids"][:5] != drawn("--sample", 5, "--seed", 1)["run_ids"]
    assert (len(five), drawn()["population"], drawn()["newest_only"]) == (5, 30, False)

    whole, by_step = [run for run in runs[1:] if run.run_id not in five][:2]
    label(pipeline, talk, label="good")
    label(pipeline, whole, label="good")
    label(pipeline, by_step, steps=[StepLabel(0, necessary=True)])
    assert drawn("--sample", 5)["run_ids"] == [by_step.run_id, whole.run_id, *five]

    monkeypatch.setattr(limits, "JUDGE_POPULATION", 20)
    assert drawn()["run_ids"][:2] == [by_step.run_id, whole.run_id]
    assert (drawn()["population"], drawn()["newest_only"]) == (20, True)


@pytest.mark.parametrize(
    "options",
    [
        ("--agent", "other"),
        ("--environment", "staging"),
        ("--path", "fail"),
        ("--outcome", "pass"),
        ("--release", "none"),
        ("--detector", "write_before_verify"),
        ("--tool", "get_order"),
        ("--since", "2027-01-04"),
        ("--until", "2027-01-03"),
    ],
)
def test_filters_choose_what_runs_lists_whether_labelled_or_not(pipeline, judge, command, tmp_path, options):
    later = refund(environment="staging", start=START + 86_400 * 10**9)
    runs = send(pipeline, refund(), refund(blind=True), refund(agent="other"), later)
    listed = json.loads(command("runs", "--data", tmp_path, "--format", "json", *options)[1])["runs"]
    expected = {run["run_id"] for run in listed}
    assert len(expected) < len(runs)
    assert set(judge("--max-calls", 0, *options).draw["run_ids"]) == expected
    for run in runs:
        label(pipeline, run, label="good")
    assert set(judge("--max-calls", 0, "--sample", 0, *options).draw["run_ids"]) == expected


def test_a_run_is_paid_for_again_only_if_the_judge_or_what_it_sees_has_changed(pipeline, judge, monkeypatch):
    [run] = send(pipeline, refund(blind=True))
    assert [judge().calls, judge().calls, judge(run.trace_id, run.run_id).calls] == [1, 0, 0]

    review_findings.handle(pipeline.caller, ReviewRequest("confirmed", "Real.", "lead", run_id=run.run_id))
    assert (pipeline.ledger.run(run.run_id).revision, judge().calls) == (2, 0)

    pipeline.send([run.tool("get_order", {"order_id": "late"}, {})])
    pipeline.settle()

    def opinions():
        found = list_judgments.handle(pipeline.caller, RunId(run.run_id)).opinions
        return [(one.judgment.model, len(one.judgment.steps), one.current) for one in found]

    assert opinions() == [("judge-1", 1, False)]
    assert [judge().calls, judge("--model", "judge-2").calls, judge().calls] == [1, 1, 0]
    assert opinions() == [("judge-1", 2, True), ("judge-2", 2, True)]
    monkeypatch.setattr(sample, "VERSION", "next")
    assert judge("--max-calls", 0).draw["run_ids"] == [run.run_id]


def test_it_changes_no_other_row_and_no_count_but_the_ledgers_size(pipeline, judge, model):
    send(pipeline, refund(), refund(blind=True))
    store = pipeline.context.store

    def everything_else():
        rows = {table: list(scan_all(store, table)) for table in Table if table is not Table.JUDGMENTS}
        totals = {(tally, key): value for tally in Tally for key, value in store.totals(tally).items()}
        return rows, {key: value for key, value in totals.items() if catalog.STORED_BYTES.name not in key[1]}

    before = everything_else()
    model.opinion = lambda item: step(necessary="no" if item["tool"] == "get_order" else "yes")
    assert len(judge().judgments) == 2
    assert everything_else() == before


def test_judgments_go_with_the_receipt_on_retention(pipeline, judge, model):
    live_through(pipeline, 1)
    _, flagged = send(pipeline, refund(), refund(blind=True))
    model.opinion = lambda item: step(QUOTE)
    judge()
    store = pipeline.context.store
    live_through(pipeline, 12)
    assert [flagged.run_id in key for key, _ in scan_all(store, Table.JUDGMENTS)] == [True]
    assert rows_with(store, QUOTE) == {"judgments"}
    live_through(pipeline, 10)
    assert rows_with(store, QUOTE) == set()
    assert ("runs",) not in pipeline.counts(catalog.STORED_BYTES)


def test_judgments_go_on_erasure_also_those_of_a_retired_id(pipeline, judge, model, tmp_path):
    rootless = refund(tenant="initech", ended=False)
    _, _, kept = send(pipeline, rootless, refund(tenant="initech"), refund())
    pipeline.settle()
    model.opinion = lambda item: step(f"{QUOTE} at {item['arguments']['tenant_id']}")
    assert rootless.trace_id in [one["run_id"] for one in judge().judgments]
    store = pipeline.context.store
    compressed = [row for key, row in scan_all(store, Table.JUDGMENTS) if kept.run_id not in key]
    assert files_with(tmp_path, *compressed)
    pipeline.send(rootless.end())
    pipeline.settle()
    erase(pipeline, "initech")
    assert rows_with(store, "initech") | files_with(tmp_path, *compressed) == set()
    assert rows_with(store, f"{QUOTE} at acme") == {"judgments"}


@pytest.mark.parametrize("overtaken", ["judgment", "erasure"])
def test_no_reason_survives_a_race_with_erasure(pipeline, monkeypatch, overtaken):
    [run] = send(pipeline, refund(tenant="initech", blind=True))
    prompt = get_judge_prompt.handle(pipeline.caller, RunId(run.run_id))
    reply = json.dumps({"step_0": step(QUOTE)})
    request = JudgmentRequest(run.run_id, "judge-1", prompt.prompt_version, prompt.digest, reply)
    store = pipeline.context.store
    commit, happened = store.commit, []

    def record():
        return record_judgment.handle(pipeline.caller, request)

    def overtake(changes):
        if (Table.JUDGMENTS if overtaken == "judgment" else Table.RECEIPTS) in changes.writes:
            monkeypatch.setattr(store, "commit", commit)
            happened.append(erase(pipeline, "initech") if overtaken == "judgment" else record())
        commit(changes)

    monkeypatch.setattr(store, "commit", overtake)
    if overtaken == "judgment":
        with pytest.raises(CleanstretchError, match="Nothing was recorded"):
            record()
    else:
        erase(pipeline, "initech")
    assert (len(happened), rows_with(store, QUOTE)) == (1, set())


def test_a_reply_about_a_run_that_changed_meanwhile_is_not_stored(pipeline, judge, model):
    [run] = send(pipeline, refund(blind=True))

    def while_a_late_span_arrives(item):
        pipeline.send([run.tool("get_order", {}, {})])
        pipeline.settle()
        return step()

    model.opinion = while_a_late_span_arrives
    done = judge()
    assert (done.judgments, done.judges) == ([], [])
    assert "changed while it was judged" in done.skipped[0]["reason"]
