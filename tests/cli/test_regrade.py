import gzip
import json
import time

import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table, Tally
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables import findings
from cleanstretch.server.api import regrade as api
from cleanstretch.server.api.regrade import RegradeRequest, regrade_runs
from tests.support.pipeline import DATA, Pipeline
from tests.support.refunds import POLICY, live_through, refund, send
from tests.support.server import Served, eventually
from tests.support.spans import RunBuilder

LAX = POLICY.replace(", verify: {by: [get_order], match: [order_id]}", "")
HOOK = "webhook: {url: 'http://127.0.0.1:9/never-called'}\n"


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEANSTRETCH_REDACTION_KEY", "test key")
    return Pipeline.in_folder(tmp_path / "data", LAX + HOOK + "retention: {spans: 5m}")


@pytest.fixture
def regrade(tmp_path, command):
    def run(policy, *options):
        (tmp_path / "new.yaml").write_text(policy)
        return command("regrade", "--policy", tmp_path / "new.yaml", "--data", tmp_path / "data", *options)

    return run


def everything(store):
    return [list(scan_all(store, table)) for table in Table], [store.totals(tally) for tally in Tally]


def test_a_preview_changes_nothing_and_says_what_applying_then_does(pipeline, regrade):
    send(pipeline, refund(blind=True))
    live_through(pipeline, 6)
    blind, _, _ = send(pipeline, refund(blind=True), refund(), refund(ended=False))
    store = pipeline.context.store
    before = everything(store)

    text = regrade(POLICY + HOOK)[1]
    preview = json.loads(regrade(POLICY + HOOK, "--format", "json")[1])
    assert everything(store) == before
    assert f"{blind.run_id}  path pass -> fail\n  + write_before_verify (line): " in text
    for said in ("Of 2 runs, 1 would change", "1 frozen run", "1 open trace", "holds another policy"):
        assert said in text

    applied = json.loads(regrade(POLICY + HOOK, "--apply", "--format", "json")[1])
    assert applied == preview | {"applied": True, "held": True}
    assert [receipt.run_id for receipt in pipeline.receipts(path="fail")] == [blind.run_id]
    assert sum(pipeline.counts(catalog.RUNS).values()) == 3
    assert store.get(Table.META, ["policy"]) == [(POLICY + HOOK).encode()]
    assert json.loads(regrade(POLICY + HOOK, "--apply", "--format", "json")[1])["revised"] == 0

    assert "path fail -> pass\n  - write_before_verify" in regrade(LAX, "--apply")[1]
    assert pipeline.counts(catalog.UNREVIEWED_CROSSINGS) == {}


@pytest.mark.parametrize("order", [1, -1])
def test_it_pages_nobody_not_even_through_later_turns(pipeline, regrade, order):
    turns = [RunBuilder(conversation="chat", start=10**18 + turn * 10**10) for turn in range(2)]
    for turn in turns:
        turn.call("pay", {"invoice": 7}, {"status": "ok"})
        turn.end()
    send(pipeline, *turns[::order])
    stricter = LAX + "      pay: {effect: irreversible}\n" + HOOK
    changes = json.loads(regrade(stricter, "--apply", "--format", "json")[1])["changes"]
    pipeline.context.load_policy()
    pipeline.settle()

    store = pipeline.context.store
    [(_, raised)] = findings.newest(store, findings.UNREVIEWED, limit=9)
    assert (raised.finding.detector, raised.raised_at) == ("unsafe_retry", turns[1].now)
    assert [found["id"] for change in changes for found in change["raised"]] == [raised.finding.id]
    assert store.scan(Table.OUTBOX, limit=1) == []


def test_a_run_that_has_only_just_ended_is_outside_the_alerts_window(pipeline, regrade):
    send(pipeline, refund(blind=True, start=time.time_ns()))
    regrade(POLICY, "--apply")
    labels = ("support-agent", "production", "write_before_verify", "absence")
    assert 0 < findings.last_crossing(pipeline.context.store, *labels) < time.time_ns() - 15 * 60 * 10**9


def test_it_goes_in_steps_and_ends_while_runs_keep_coming(pipeline, monkeypatch):
    pipeline.send([event for _ in range(50) for event in refund(blind=True).events])
    pipeline.wait(3)
    ticks = iter(range(10**6))
    monkeypatch.setattr(api, "time", type("Clock", (), {"monotonic": lambda: next(ticks) * 0.6}))
    cursor, sizes = "", []
    while cursor is not None:
        step = regrade_runs.handle(pipeline.caller, RegradeRequest(POLICY, cursor=cursor))
        cursor = step.next
        sizes.append(len(step.changes))
        send(pipeline, *(refund(blind=True) for _ in range(25)))
    assert sizes == [20, 20, 10]


def test_it_names_keys_that_cannot_reach_stored_runs_and_a_bad_policys_line(pipeline, regrade):
    assert "Changes to redact act as spans arrive" in regrade(LAX + "redact: {emails: true}", "--apply")[1]
    refused = regrade("version: 1\nagent: {}", "--apply")
    assert (refused[0], "new.yaml:2" in refused[2]) == (2, True)


def test_beside_a_live_server_only_the_policy_that_it_holds_is_applied(tmp_path, regrade):
    served_file = tmp_path / "served.yaml"
    served_file.write_text("version: 1")
    strict = (DATA / "policies/support.yaml").read_text()
    with Served(tmp_path, "--policy", served_file) as server:
        for line in gzip.decompress(
            (DATA / "traces/strands/blind_write.otlp.jsonl.gz").read_bytes()
        ).splitlines():
            assert server.export(line) == 200
        [before] = eventually(server.runs)
        for where in ((), ("--url", server.web)):
            assert "put it in the server's policy file" in regrade(strict, *where)[1]
            refused = regrade(strict, "--apply", *where)
            assert (refused[0], "The server holds another policy" in refused[2]) == (2, True)
        assert server.runs() == [before]

        served_file.write_text("# With a comment.\n" + strict)
        eventually(lambda: "was reloaded" in server.log.read_text())
        assert "The server holds this policy" in regrade(strict, "--apply", "--url", server.web)[1]
        assert "write_before_verify" in [found["detector"] for found in server.runs()[0]["findings"]]
