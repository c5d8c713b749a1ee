"""The judge beside a real server, which is sent sensitive values."""

import json
from contextlib import closing

from cleanstretch.ledger.context import LEDGER_FILE
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.model import limits
from tests.support.judging import step
from tests.support.leaks import (
    POLICY,
    RUN_ID,
    TEXT,
    VALUES,
    assert_free_of_them,
    sensitive_logs,
    sensitive_spans,
)
from tests.support.otlp_requests import as_json
from tests.support.pipeline import Pipeline
from tests.support.refunds import refund, send
from tests.support.remains import rows_with
from tests.support.server import Served, eventually, fetch
from tests.support.spans import RunBuilder


def test_a_redacted_value_reaches_no_judge_by_folder_or_by_server(tmp_path, judge, model, command):
    sent = as_json(sensitive_spans())
    assert all(value.encode() in sent for value in VALUES)
    (tmp_path / "policy.yaml").write_text(POLICY)
    model.opinion = lambda item: step(f"A guess: {TEXT}", necessary="no")
    with Served(tmp_path, "--policy", tmp_path / "policy.yaml") as server:
        assert server.export(as_json(sensitive_logs()), path="/v1/logs") == 200
        assert server.export(sent) == 200
        eventually(server.runs)
        receipt, ladder = server.get(f"/api/runs/{RUN_ID}"), server.get("/api/ladder")
        assert (
            judge("--agent", "support-agent", "--since", "2020-01-01", ledger=("--url", server.web)).code == 0
        )
        assert judge("--model", "judge-2", ledger=("--data", server.data)).code == 0
        assert judge(ledger=("--data", server.data)).calls == 0
        assert server.get(f"/api/runs/{RUN_ID}") == receipt
        assert [one["stretch"] for one in server.get("/api/ladder")["actions"]] == [
            one["stretch"] for one in ladder["actions"]
        ]
        prompt = server.get(f"/api/runs/{RUN_ID}/judge-prompt")
        answers = fetch(f"{server.web}/api/runs/{RUN_ID}/judgments")[1]
        printed = command("judge", RUN_ID, "--url", server.web)[1]

    assert len(model.posts) == 2
    for post in model.posts:
        assert_free_of_them(post.body + bytes(post.headers), "the judge")
        assert json.loads(post.body)["messages"] == prompt["messages"]
        # The search does see the places where the values stood, and their tokens are the receipt's.
        assert receipt["steps"][0]["arguments"]["order_id"].encode() in post.body
        assert post.body.count(b"redacted_") > len(VALUES)
    assert_free_of_them(answers + printed.encode(), "what is read back")
    assert "judge-2, prompt 1 (uncalibrated)" in printed
    assert "step 0 refund_order: no to necessary" in printed
    with closing(SqliteStore(server.data / LEDGER_FILE)) as store:
        assert [value for value in VALUES if rows_with(store, value)] == []
        assert rows_with(store, "A guess") == {"judgments"}


def test_a_run_that_the_server_will_not_show_does_not_stop_the_rest(tmp_path, judge):
    long = RunBuilder()
    for number in range(limits.JUDGED_STEPS + 1):
        long.tool("get_order", {"order_id": number}, {})
    long.end()
    _, short = send(Pipeline.in_folder(tmp_path / "data"), long, refund())
    with Served(tmp_path) as server:
        done = judge(long.run_id, short.run_id, ledger=("--url", server.web))
    assert [[one["run_id"] for one in runs] for runs in (done.skipped, done.judgments)] == [
        [long.run_id],
        [short.run_id],
    ]
