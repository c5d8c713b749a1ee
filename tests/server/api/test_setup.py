"""`doctor`, `init` and the Setup page on a real server."""

import json

import pytest

from cleanstretch.ledger.tables import notices
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.server.listening.access import token_digest
from tests.server.web.browsing import Document
from tests.support.captures import requests_in
from tests.support.otlp_requests import as_json, log, logs, span, traces
from tests.support.pipeline import DATA, Pipeline
from tests.support.server import Served, eventually, fetch

CAPTURE = DATA / "traces/pydantic-ai/clean.otlp.jsonl.gz"
JSON = {"Content-Type": "application/json"}
RIGHTS = {"sender": ["ingest"], "reader": ["read"]}


def bearer(name):
    return {"Authorization": f"Bearer secret-of-{name}"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("setup")
    tokens = [
        {"name": name, "rights": rights, "sha256": token_digest(f"secret-of-{name}")}
        for name, rights in RIGHTS.items()
    ]
    (folder / "tokens.yaml").write_text(json.dumps({"version": 1, "tokens": tokens}))
    with Served(folder, "--tokens", folder / "tokens.yaml") as server:
        sender = bearer("sender")
        for path, body, headers, status in [
            ("traces", as_json(traces(span())), {}, 401),
            ("traces", as_json(traces(span())), bearer("reader"), 403),
            ("traces", b'{"data": [{"traceID": "1"}]}', sender, 400),
            ("traces", as_json({"resourceSpans": [{"spans": [span()]}]}), sender, 400),
            ("traces/v1/traces", b"{}", sender, 404),
            ("traces", as_json(traces(span(), span(traceId=""))), sender, 200),
            ("logs", as_json(logs(log(eventName="<b>shop.sold"))), sender, 200),
            *(("traces", body, sender, 200) for body, _ in requests_in(CAPTURE)),
        ]:
            assert fetch(f"{server.otlp_http}/v1/{path}", body, JSON | headers)[0] == status, body

        def is_saved():
            checkup = json.loads(fetch(f"{server.web}/api/doctor", headers=bearer("reader"))[1])
            return checkup["agents"] and "unused_logs" in [one["cause"] for one in checkup["unused"]]

        eventually(is_saved)
        yield server


@pytest.fixture(params=["--url", "--data"])
def ledger(request, server):
    return (
        ("--url", server.web, "--token", "secret-of-reader")
        if request.param == "--url"
        else ("--data", server.data)
    )


def test_doctor_says_what_came_and_made_no_run(command, ledger):
    code, printed, _ = command("doctor", *ledger, "--format", "json")
    checkup = json.loads(printed)
    assert (code, [(one["agent"], one["runs"]) for one in checkup["agents"]]) == (0, [("support-agent", 1)])
    assert {one["cause"]: (one["count"], one["sources"]) for one in checkup["unused"]} == {
        "no_agent_work": (1, ["shop (lib)"]),
        "unused_logs": (1, ["shop (<b>shop.sold)"]),
        "invalid_records": (1, ["a span's trace id must be 16 bytes, not all zero"]),
        "unauthenticated": (1, []),
        "forbidden": (1, []),
        "undecodable": (2, []),
        "not_found": (1, []),
    }
    assert "1 request came with no token" in command("doctor", *ledger)[1]


def test_the_setup_page_says_so_too_and_offers_the_draft(command, server):
    def page(path):
        return Document(fetch(server.web + path, headers=bearer("reader"))[1].decode())

    setup = page("/setup")
    for words in ("1 request came with no token", "shop (lib)", "shop (<b>shop.sold)", '--token "$TOKEN"'):
        assert words in setup.text
    assert "/setup/draft" in setup.values("href")
    assert " ".join(command("init", "--data", server.data)[1].split()) in page("/setup/draft").text


def test_init_drafts_from_a_ledger_what_it_drafts_from_the_files(command, ledger):
    code, draft, _ = command("init", *ledger)
    assert (code, draft) == command("init", CAPTURE)[:2]
    assert parse_policy(draft).agents["support-agent"].tools["refund_order"].writes
    code, _, error = command("init", *ledger, "--agent", "nobody")
    assert (code, "No run of the agent 'nobody'" in error) == (2, True)


@pytest.mark.parametrize("name", ["init", "doctor"])
def test_the_runs_come_from_one_place(command, name, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Say where the runs are" in command(name)[2]
    assert "either files" in command(name, CAPTURE, "--data", server.data)[2]
    monkeypatch.setenv("CLEANSTRETCH_URL", server.web)
    assert command(name, CAPTURE)[0] == 0


def test_doctor_says_what_files_hold_in_place_of_a_run(command, tmp_path):
    (tmp_path / "web.json").write_bytes(as_json(traces(span())))
    code, _, error = command("doctor", tmp_path)
    assert (code, "1 span made no run" in error, "shop (lib)" in error) == (2, True, True)
    (unused,) = json.loads(command("doctor", tmp_path, CAPTURE, "--format", "json")[1])["unused"]
    assert (unused["count"], unused["sources"]) == (1, ["shop (lib)"])


def test_notices_are_bounded_and_pass_after_a_day(tmp_path):
    ledger, pending = Pipeline.in_folder(tmp_path, "version: 1").ledger, notices.PendingNotices()
    for turn in range(5):
        for number in range(1000):
            pending.add("unused_logs", f"service {turn} {number}")
        counts = pending.take()
        assert (len(counts), sum(counts.values())) == (21, 1000)
        ledger.transact(lambda transaction, counts=counts: notices.save(counts, transaction))
    assert len(notices.recent(ledger.store, ledger.clock())) == 40
    assert notices.recent(ledger.store, ledger.clock() + 25 * 3600 * 10**9) == []
