import json
import sqlite3
from contextlib import closing
from zlib import crc32

import pytest

from cleanstretch.ledger.context import LEDGER_FILE
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables.run_index import indexed_values
from cleanstretch.server.api.erasure import EraseRequest, erase_runs
from cleanstretch.server.api.runs import RunQuery, list_runs
from tests.support import refunds
from tests.support.pipeline import Pipeline
from tests.support.spans import READ, REFUND, RunBuilder
from tests.support.stored_sample import FORMATS, reopened

POLICY = """
version: 1
redact: {emails: true, fields: [patient]}
agents: {"*": {tenant: {key: tenant_id, attribute: tenant.id}}}
"""


def found(pipeline, **wanted):
    return {run.run_id for run in list_runs.handle(pipeline.caller, RunQuery(**wanted)).runs}


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    pipeline = Pipeline.in_folder(tmp_path_factory.mktemp("search"), POLICY)
    runs = {
        "a": RunBuilder(request="Where is ORD-1001?\nThanks, José Straße", conversation="chat-1"),
        "b": RunBuilder(request="ORD-10012 or ORD-7, 1001 times 👍", tenants={"tenant.id": "acme"}),
        "c": RunBuilder(request="请退款订单A77给王小明。ПРИВЕТ नमस्ते", conversation="kim@example.com"),
        "d": RunBuilder(request="Pay with 4111 1111 1111 1111 and tell Ana.Lee@example.com"),
    }
    runs["a"].call("get_order", {"amount": 49.95}, {"rows": [{"city": "İzmir"}]})
    runs["a"].call("refund_order", {}, None, failed=True, error="Declined near db-7")
    runs["b"].call("get_order", {"first": "jane", "last": "doe"}, None, failed=True, error="no such order")
    runs["b"].call("refund_order", {}, {"text": "got " + json.dumps("Zoë 東京")})
    runs["d"].call("chart", {"patient": "Jane Doe"}, r"C:\new\temp")
    for run in runs.values():
        pipeline.journal(run.end("All done."))
    pipeline.settle()
    return lambda **wanted: "".join(name for name in runs if runs[name].run_id in found(pipeline, **wanted))


@pytest.mark.parametrize(
    ("query", "runs"),
    [
        *[
            (query, "a")
            for query in ("ORD-1001", "ord-1001", " #Ord-1001. ", "\uff2fRD\uff0d\uff11001", '"ord 1001"')
        ],
        *[(query, "a") for query in ("thanks", "JOSÉ", "jose\u0301", "jose", "STRASSE", "izmir", "49.95")],
        *[(query, "c") for query in ("退款", "王小明", "a77", "订单A77", "привет", "नमस्ते")],
        *[(query, "") for query in ("ORD-100", "款退", "declined 王", "null", "नमस")],
        *[(query, "b") for query in ("zoë", "東京", "👍", "ord-10012 or")],
        ("1001", "ab"),
        ("declined ord-1001 DB-7", "a"),
        ("refund_order", "ab"),
        ("done", "abcd"),
        ("  ", "abcd"),
        ("temp", "d"),
    ],
)
def test_a_word_or_value_finds_its_runs(search, query, runs):
    assert search(q=query) == runs


@pytest.mark.parametrize(
    "query",
    ['"', "*", "%", "_", "\\", "ord-1001 OR chart", "NEAR(a b)", "terms:x", "' OR 1=1 --", "\x00", "do*"],
)
def test_a_query_has_no_operators(search, query):
    assert search(q=query) == ""


def test_a_redacted_value_finds_the_runs_with_its_token_and_its_parts_do_not(search):
    for query in ("ana.lee@EXAMPLE.com", "pay Ana.Lee@example.com", "4111111111111111", '"jane doe"'):
        assert search(q=query) == "d", query
    assert search(conversation="kim@example.com") == "c"
    assert (search(q="ana"), search(q="4111"), search(q="jane")) == ("", "", "b")


def test_a_status_is_that_of_the_tool_given_with_it(search):
    assert search(status="error") == "ab"
    assert (search(status="error", tool="get_order"), search(status="ok", tool="get_order")) == ("b", "a")
    assert search(status="error", tool="chart") == ""
    assert (search(conversation="chat-1"), search(conversation="chat"), search(tenant="acme")) == (
        "a",
        "",
        "b",
    )
    assert search(tenant="acme", q="thanks") == ""


@pytest.mark.parametrize("agents", ["{}", "{other: {}}", '{"*": {}}'])
def test_a_run_is_found_by_its_id_and_by_a_tenant_that_the_policy_does_not_ask_for(tmp_path, agents):
    pipeline = Pipeline.in_folder(tmp_path, f"version: 1\nagents: {agents}")
    ours, theirs = (RunBuilder(tenants={"tenant.id": tenant}) for tenant in ("acme", "initech"))
    for run in (ours, theirs):
        pipeline.journal(run.end("All done."))
    pipeline.settle()
    assert found(pipeline, tenant="acme") == found(pipeline, q=ours.run_id.upper()) == {ours.run_id}


def test_two_words_with_one_checksum_are_told_apart(tmp_path):
    assert crc32(b"plumless") == crc32(b"buckeroo")
    pipeline = Pipeline.in_folder(tmp_path)
    [run] = refunds.send(pipeline, ended(RunBuilder(request="plumless")))
    assert (found(pipeline, q="plumless"), found(pipeline, q="buckeroo")) == ({run.run_id}, set())


def ended(run):
    run.end()
    return run


def test_a_late_span_is_found_once_it_revises_its_run(tmp_path):
    pipeline, run = Pipeline.in_folder(tmp_path), RunBuilder()
    run.call(*READ)
    late = run.tool(REFUND[0], {"note": "belated"}, {})
    pipeline.send([event for event in run.end() if event is not late])
    pipeline.settle()
    assert found(pipeline, q="belated") == set()
    pipeline.send([late])
    pipeline.settle()
    assert found(pipeline, q="belated delivered") == {run.run_id}
    assert indexed_values(pipeline.context.store, "agent", 9) == ["support-agent"]


def test_erasure_and_retention_leave_nothing_in_the_index(tmp_path):
    def indexed(word):
        with closing(sqlite3.connect(tmp_path / LEDGER_FILE)) as db:
            blocks = b"".join(block for (block,) in db.execute("SELECT block FROM run_terms_index_data"))
        term = f"{crc32(word):08x}"  # A term's first digits may be shared with the one before it.
        return term[3:].encode() in blocks

    pipeline = Pipeline.in_folder(tmp_path, refunds.POLICY + "retention: {spans: 5m, receipts: 9m}")
    for order, tenant in [("kept", "acme"), ("doomed", "initech")] * 10:
        refunds.send(pipeline, refunds.refund(order, tenant))
        pipeline.now = 0
    assert (len(found(pipeline, q="doomed")), indexed(b"doomed")) == (10, True)
    erase_runs.handle(pipeline.caller, EraseRequest("tenant", "initech", apply=True, owner="dpo"))
    assert (found(pipeline, q="doomed"), indexed(b"doomed"), indexed(b"kept")) == (set(), False, True)
    assert len(found(pipeline, q="kept")) == 10
    refunds.live_through(pipeline, 30)
    store = pipeline.context.store
    assert (found(pipeline, q="kept"), indexed_values(store, "agent", 9)) == (set(), [])
    assert store.scan(Table.RUN_TERMS, limit=1) == []


def test_runs_from_before_the_upgrade_are_found(tmp_path):
    pipeline = reopened(FORMATS / "1", tmp_path)
    holding = {run.run_id for run in pipeline.receipts() if "A100" in str((run.steps, run.messages))}
    assert found(pipeline, q="a100") == holding != set()
    assert pipeline.context.store.scan(Table.RUN_INDEX, limit=1) == []
