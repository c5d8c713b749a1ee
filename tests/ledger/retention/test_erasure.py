import json

import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.retention.removal import ERASED
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables import findings
from cleanstretch.model.errors import InputError
from cleanstretch.model.events import Exchange, Kind, Message
from cleanstretch.server.api.erasure import EraseRequest, Nothing, erase_runs, list_erasures
from cleanstretch.server.api.operation import Caller
from tests.support.pipeline import Pipeline
from tests.support.refunds import POLICY, live_through, refund, send
from tests.support.remains import files_with, rows_with
from tests.support.spans import RunBuilder

GONE = "initech"


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline.in_folder(tmp_path, POLICY + "retention: {spans: 5m}\nredact: {emails: true}")


def erase(pipeline, kind="tenant", value=GONE, **fields):
    step = erase_runs.handle(
        pipeline.caller, EraseRequest(kind, value, **{"apply": True, "owner": "dpo"} | fields)
    )
    assert step.next is None
    return step


def test_nothing_of_a_tenant_is_left_in_any_row_or_file(pipeline, tmp_path):
    store = pipeline.context.store
    old = send(pipeline, refund(f"{GONE}-frozen", GONE), refund(f"{GONE}-flagged", GONE, blind=True))
    live_through(pipeline, 7)
    many = [
        refund(f"{tenant}-{number}", tenant, blind=number % 3 > 0, conversation=f"{tenant}-chat-{number % 5}")
        for number in range(60)
        for tenant in (GONE, "acme")
    ]
    pipeline.send([event for run in many for event in run.events])
    [going] = send(pipeline, refund(f"{GONE}-open", GONE, blind=True, ended=False))
    pipeline.send([RunBuilder(tenants={"tenant.id": GONE}).span(Kind.OTHER)])
    theirs = {run.trace_id for run in (*old, *many[::2], going)}
    compressed = [
        row[-40:]
        for table in (Table.EVENTS, Table.RECEIPTS)
        for key, row in scan_all(store, table)
        if key[16:48] in theirs
    ]
    kept = [receipt for receipt in pipeline.receipts() if receipt.tenant == "acme"]
    assert rows_with(store, GONE) >= {"events", "receipts", "findings", "traces"}
    assert files_with(tmp_path, GONE)
    assert files_with(tmp_path, *compressed)

    assert (
        len(erase(pipeline, apply=False).runs),
        list_erasures.handle(pipeline.caller, Nothing()).erasures,
    ) == (63, [])
    step = erase(pipeline, reason=f"{GONE} left")
    pipeline.send(going.end())
    pipeline.settle()

    assert (len(step.runs), step.traces) == (63, 64)
    assert rows_with(store, GONE) == set()
    others = b"".join(row for table in (Table.EVENTS, Table.RECEIPTS) for _, row in scan_all(store, table))
    assert files_with(tmp_path, GONE, *(tail for tail in compressed if tail not in others)) == set()
    assert pipeline.receipts() == kept
    assert len(list(scan_all(store, Table.FACTS))) == sum(pipeline.counts(catalog.RUNS).values()) == 123
    messages = [
        raised.finding.message for _, raised in findings.newest(store, findings.UNREVIEWED, limit=999)
    ]
    assert (messages.count(ERASED), len(messages)) == (42, 82)
    [noted] = list_erasures.handle(pipeline.caller, Nothing()).erasures
    assert (noted.runs, noted.owner, noted.reason, noted.finished) == (63, "dpo", "[erased] left", True)


def test_a_conversation_is_found_by_its_id_before_redaction(pipeline):
    first, second, other = send(
        pipeline, *(refund(conversation=name) for name in ("pat@x.example", "pat@x.example", "kim@x.example"))
    )
    assert erase(pipeline, "conversation", "pat@x.example").runs == [first.run_id, second.run_id]
    assert [receipt.run_id for receipt in pipeline.receipts()] == [other.run_id]
    assert len(pipeline.context.store.scan(Table.CONVERSATIONS, limit=9)) == 1


@pytest.mark.parametrize(
    ("tool", "arguments", "result", "theirs"),
    [
        ("get_order", {"tenant_id": GONE}, {}, True),
        ("get_order", {"filter": {"tenant_id": {"$in": ["acme", GONE]}}}, {}, True),
        ("get_order", {}, [{"tenant_id": GONE}], True),
        ("run_sql", {"sql": f"SELECT * FROM orders o WHERE o.tenant_id = '{GONE}'"}, [], True),
        ("get_order", {"tenant_id": "acme", "note": f"Moved from {GONE.title()}."}, {}, True),
        ("get_order", {"tenant_id": f"{GONE}-labs", "note": f"not_{GONE}"}, {}, False),
    ],
)
def test_a_run_that_touched_the_tenants_data_goes_too(pipeline, tool, arguments, result, theirs):
    run = RunBuilder()
    run.call(tool, arguments, result)
    run.end()
    send(pipeline, run)
    assert erase(pipeline).runs == [run.run_id] * theirs


def run_of(agent, arguments, result=None, **options):
    run = RunBuilder(agent=agent, **options)
    run.call("look", arguments, result or {})
    run.end()
    return run


@pytest.mark.parametrize("agent", ["keyless-agent", "unlisted-agent"])
@pytest.mark.parametrize("tenant", [GONE, "48"])
def test_an_agent_with_no_tenant_key_or_no_entry_is_reached(tmp_path, agent, tenant):
    pipeline = Pipeline.in_folder(tmp_path, POLICY + "  keyless-agent: {}")
    theirs = [
        run_of(agent, {"tenant_id": tenant}),
        run_of(agent, {}, [{"tenantId": int(tenant) if tenant.isdigit() else tenant}]),
        run_of(agent, {"sql": f"SELECT 1 FROM orders WHERE tenant_id IN ('x', '{tenant}')"}),
        run_of(agent, {"url": f"https://example.com/tenants/{tenant}/orders"}),
        run_of(agent, {}, tenants={"tenant.id": tenant}),
    ]
    mentioning = [
        run_of(agent, {"amount": tenant}),
        run_of(agent, {}, request=f"I am with {tenant.upper()}."),
    ]
    send(pipeline, *theirs, *mentioning, run_of(agent, {}), run_of(agent, {"tenant_id": "acme"}))
    strictly = erase(pipeline, value=tenant, apply=False, mentions=False)
    assert (strictly.runs, strictly.similar) == ([run.run_id for run in theirs], 2)

    step = erase(pipeline, value=tenant)
    assert step.runs == [run.run_id for run in theirs + mentioning * (tenant == GONE)]
    assert (step.mentioning, step.similar) == ((2, 0) if tenant == GONE else (0, 2))
    assert step.unattributed == {agent: 1}
    assert (rows_with(pipeline.context.store, GONE), len(pipeline.receipts())) == (set(), 9 - len(step.runs))


def test_spans_that_alone_hold_the_value_go_and_the_receipt_stays(pipeline):
    run = refund()
    run.events[0].exchange = Exchange(instructions=[Message("system", f"You also serve {GONE}.")])
    send(pipeline, run)
    step = erase(pipeline)
    assert (step.runs, step.traces, len(pipeline.receipts())) == ([], 1, 1)
    assert rows_with(pipeline.context.store, GONE) == set()


def test_the_command_says_what_it_could_not_search(pipeline, tmp_path, command, monkeypatch):
    monkeypatch.setenv("CLEANSTRETCH_REDACTION_KEY", "test key")
    send(pipeline, run_of("chat", {}), run_of("chat", {"note": GONE}), refund(tenant=f"{GONE}-labs"))
    said = command("erase", "--tenant", GONE, "--data", tmp_path)[1]
    for part in ("would erase 1 run", "--no-mentions", "Kept: 1 run", "Could not tell whose: 1 run of chat"):
        assert part in said


def test_other_runs_of_the_same_trace_keep_their_receipts(pipeline):
    job = RunBuilder()
    theirs = refund(f"{GONE}-1", GONE, blind=True, trace_id=job.trace_id, parent=job.span_id)
    other = refund(blind=True, trace_id=job.trace_id, parent=job.span_id, start=theirs.now + 10**9)
    pipeline.send(theirs.events + other.events)
    pipeline.settle()
    before = pipeline.ledger.run(other.run_id)
    assert erase(pipeline).runs == [theirs.run_id]
    assert pipeline.receipts() == [before]
    assert rows_with(pipeline.context.store, GONE) == set()
    assert "findings" in rows_with(pipeline.context.store, "A100")


def test_an_erasure_needs_a_name_and_takes_the_tokens(pipeline):
    with pytest.raises(InputError, match="Say who"):
        erase(pipeline, owner=" ")
    pipeline.caller = Caller(pipeline.context, "privacy-office")
    erase(pipeline, owner="someone else")
    assert [one.owner for one in list_erasures.handle(pipeline.caller, Nothing()).erasures] == [
        "privacy-office"
    ]


@pytest.mark.parametrize(
    ("value", "reason", "kept"),
    [
        (GONE, "Initech's request", "[erased]'s request"),
        ("48", "request 4821 by 48", "request 4821 by [erased]"),
    ],
)
def test_the_reason_loses_the_value_and_nothing_else(pipeline, value, reason, kept):
    erase(pipeline, value=value, reason=reason)
    assert list_erasures.handle(pipeline.caller, Nothing()).erasures[0].reason == kept


def test_the_commands_preview_erase_and_list(pipeline, tmp_path, command, monkeypatch):
    theirs, _ = send(pipeline, refund(tenant=GONE), refund())
    assert command("runs", "--data", tmp_path)[0] == 0  # It must leave no key of its own behind.
    for needs_key in (["erase", "--conversation", "pat@x.example"], ["regrade"]):
        code, _, error = command(*needs_key, "--data", tmp_path)
        assert (code, "holds no redaction key" in error) == (2, True)
    monkeypatch.setenv("CLEANSTRETCH_REDACTION_KEY", "test key")
    assert "would erase 1 run in 1 trace" in command("erase", "--tenant", GONE, "--data", tmp_path)[1]
    assert len(pipeline.receipts()) == 2
    done = command(
        "erase", "--tenant", GONE, "--data", tmp_path, "--apply", "--owner", "dpo", "--format", "json"
    )
    assert json.loads(done[1]) == {
        "applied": True,
        "runs": [theirs.run_id],
        "traces": 1,
        "mentioning": 0,
        "similar": 0,
        "unattributed": {},
        "unreached": [],
    }
    assert "1 run  by dpo" in command("erasures", "--data", tmp_path)[1]
    assert command("erase", "--data", tmp_path)[0] == 2
