"""A redacted value goes no further than the receiver of a real server."""

import json
from collections import defaultdict
from contextlib import closing

from cleanstretch.ledger.context import LEDGER_FILE
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.server.api import operations
from cleanstretch.server.web.site import PAGES
from tests.stack.parts.receiver import Receiver
from tests.support.exports import spans_in
from tests.support.leaks import (
    KEY,
    POLICY,
    RUN_ID,
    TEXT,
    VALUES,
    assert_free_of_them,
    sensitive_logs,
    sensitive_spans,
)
from tests.support.otlp_requests import as_json, as_protobuf
from tests.support.remains import files_with, rows_with
from tests.support.server import Served, eventually, fetch

PLACES = defaultdict(lambda: "unknown", run_id=RUN_ID, agent="support-agent", action="refund_order")


def test_it_reaches_no_file_row_log_answer_page_metric_or_webhook(tmp_path):
    sent = sensitive_spans()
    assert all(value.encode() in as_json(sent) for value in VALUES)
    with Receiver() as receiver:
        (tmp_path / "policy.yaml").write_text(
            f"{POLICY}webhook: {{url: '{receiver.url}', absence_wait: 1ms}}"
        )
        with Served(tmp_path, "--policy", tmp_path / "policy.yaml") as server:
            assert server.export(as_json(sent)) == 200
            assert server.export(as_protobuf(sent), "application/x-protobuf") == 200
            assert server.export(as_json(sensitive_logs()), path="/v1/logs") == 200
            [run] = eventually(server.runs)
            eventually(lambda: len(receiver.posts) == 2)

            spans_in(sent)[0]["kind"] = [KEY]
            review = {"decision": "confirmed", "findings": [run["findings"][0]["id"]], "owner": "lead"}
            answers = {
                "refusal": fetch(server.otlp_http + "/v1/traces", sent),
                "outcome": fetch(
                    f"{server.web}/api/runs/{RUN_ID}/outcome", {"check": "c", "passed": True, "detail": TEXT}
                ),
                "review": fetch(server.web + "/api/reviews", review | {"reason": TEXT}),
                "regrade": fetch(server.web + "/api/regrade", {"policy": "version: 1"}),
            }
            assert [status for status, _ in answers.values()] == [400, 200, 200, 200]
            paths = [one.path for one in operations() if one.method == "GET"] + [page.path for page in PAGES]
            answers |= {path: fetch(server.web + path.format_map(PLACES)) for path in (*paths, "/metrics")}

    for place, (_, body) in answers.items():
        assert_free_of_them(body, place)
    for post in receiver.posts:
        assert_free_of_them(post.body, "webhook")
    assert files_with(tmp_path, *VALUES) == set()
    with closing(SqliteStore(server.data / LEDGER_FILE)) as store:
        assert {value: rows_with(store, value) for value in VALUES} == {value: set() for value in VALUES}
        # The searches do see what is there: the tokens that took the values' places.
        assert rows_with(store, "redacted_") >= {"events", "receipts", "findings", "traces", "history"}
    assert files_with(tmp_path, "redacted_")
    for place in (
        "/api/runs/{run_id}",
        "/api/export",
        "/api/runs/{run_id}/judge-prompt",
        "/runs/{run_id}",
        "regrade",
    ):
        assert b"redacted_" in answers[place][1], place
    assert "redacted_" in json.loads(receiver.posts[0].body)["finding"]["message"]
