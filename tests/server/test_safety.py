"""What goes wrong around a real server: its disk, its folder, its senders' clocks and their spans."""

import json
import resource
import sqlite3
import subprocess
from contextlib import closing

import pytest

from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ledger.context import KEY_FILE, LEDGER_FILE
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import FORMAT
from tests.support.exports import POLICY, refund_request, spans_in
from tests.support.otlp_requests import as_json
from tests.support.pipeline import Pipeline
from tests.support.server import PROGRAM, Served, eventually, fetch

FREE_PORTS = ["--otlp-http-port", "0", "--otlp-grpc-port", "0", "--web-port", "0"]


def with_policy(folder, more=""):
    folder.mkdir(exist_ok=True)
    (folder / "policy.yaml").write_text(POLICY + more)
    return Served(folder, "--policy", folder / "policy.yaml")


def test_a_full_disk_refuses_retryably_and_recovers_without_a_restart(tmp_path):
    with with_policy(tmp_path) as server:
        assert server.export(as_json(refund_request(1))) == 200
        eventually(server.runs)
        # Every write past a file's first 4 KB now fails in the kernel. The log is still shorter than that.
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        for _ in range(3):
            status, body = fetch(server.otlp_http + "/v1/traces", refund_request(2))
            assert (status, json.loads(body)["message"]) == (503, "The journal cannot be written now.")
        errors = server.metric(catalog.STORAGE_ERRORS.name)
        eventually(lambda: server.metric(catalog.STORAGE_ERRORS.name) > errors)
        status, body = fetch(server.web + "/readyz")
        assert (status, b"may be full" in body) == (503, True)
        assert len(server.runs()) == 1
        assert server.metric(catalog.REFUSED_REQUESTS.name, reason="storage") == 3

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: fetch(server.web + "/readyz")[0] == 200)
        assert server.export(as_json(refund_request(2))) == 200
        eventually(lambda: len(server.runs()) == 2)
        assert server.metric(catalog.SPANS.name) == 2 * len(spans_in(refund_request(1)))
        log = server.log.read_text()
        assert (log.count("may be full"), log.count("can be written again")) == (1, 1)


def test_a_second_server_on_the_folder_stops_and_leaves_the_first_as_it_was(tmp_path):
    (tmp_path / "other.yaml").write_text("version: 1")
    with with_policy(tmp_path) as server:
        options = ["--data", server.data, "--policy", tmp_path / "other.yaml", *FREE_PORTS]
        second = subprocess.run([*PROGRAM, "serve", *options], capture_output=True, text=True, timeout=60)
        assert (second.returncode, "Another cleanstretch server" in second.stderr) == (2, True)
        with closing(sqlite3.connect(server.data / LEDGER_FILE)) as db:
            assert db.execute("SELECT value FROM meta WHERE key = 'policy'").fetchone() == (POLICY.encode(),)
        assert server.export(as_json(refund_request(1))) == 200


@pytest.mark.parametrize(
    "arguments", [["serve", *FREE_PORTS], ["runs"], ["regrade", "--apply"], ["backup", "copy"]]
)
def test_a_ledger_from_a_newer_version_is_left_untouched(tmp_path, command, arguments, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Pipeline.in_folder(tmp_path / "data").context.store.close()
    ledger = tmp_path / "data" / LEDGER_FILE
    with closing(sqlite3.connect(ledger)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = ledger.read_bytes()
    code, _, errors = command(*arguments, "--data", "data")
    assert (code, "from a newer cleanstretch" in errors) == (2, True)
    assert ledger.read_bytes() == before
    assert not (tmp_path / "copy").exists()


def test_a_backup_of_a_live_ledger_serves_the_same_runs_with_the_same_key(tmp_path, command):
    going = refund_request(2, conversation="pat@example.com")
    top = spans_in(going).pop()
    with with_policy(tmp_path / "live", "redact: {emails: true}") as live:
        assert live.export(as_json(refund_request(1, conversation="pat@example.com", blind=True))) == 200
        [before] = eventually(live.runs)
        assert live.export(as_json(going)) == 200
        assert command("backup", tmp_path / "restored/data", "--data", live.data)[0] == 0
        assert live.export(as_json(refund_request(3))) == 200
        code, _, errors = command("backup", tmp_path / "restored/data", "--data", live.data)
        assert (code, "already exists" in errors) == (2, True)

    with Served(tmp_path / "restored") as restored:
        assert restored.runs() == [before]
        spans_in(going)[:] = [top]
        assert restored.export(as_json(going)) == 200
        after = eventually(lambda: [run for run in restored.runs() if run != before])
        assert [(run["path"], run["conversation"]) for run in after] == [("pass", before["conversation"])]
        assert before["conversation"].startswith("redacted_")
        assert restored.metric(catalog.UNREVIEWED_CROSSINGS.name) == 1
        assert (restored.data / f"{LEDGER_FILE}-wal").exists()
        assert [path.stat().st_mode & 0o77 for path in (restored.data, restored.data / KEY_FILE)] == [0, 0]


def test_a_server_applies_retention_by_itself_and_exports_and_erases(tmp_path, command):
    with with_policy(tmp_path, "retention: {receipts: 2s}") as server:
        for number in range(1, 121):
            assert (
                server.export(as_json(refund_request(number, blind=number > 1, conversation=f"c{number}")))
                == 200
            )
        eventually(lambda: server.metric(catalog.REMOVED_RECEIPTS.name, reason="age") == 1)
        eventually(lambda: len(server.runs()) == 119)
        assert (
            command("erase", "--conversation", "c7", "--apply", "--owner", "dpo", "--url", server.web)[0] == 0
        )

        exported = command("export", "--url", server.web, "--path", "fail")[1]
        assert exported == command("export", "--data", server.data)[1]
        receipts = [json.loads(line) for line in exported.splitlines()]
        assert {run["conversation"] for run in receipts} == {f"c{n}" for n in range(2, 121) if n != 7}
        assert (len(receipts), receipts[0]) == (118, server.get(f"/api/runs/{receipts[0]['run_id']}"))
        assert command("export", "--url", server.web, "--path", "pass")[:2] == (0, "")


def graded(folder, request):
    pipeline = Pipeline.in_folder(folder, POLICY)
    batch = decode(as_json(request), "traces", "json")
    pipeline.processor.ingest([pipeline.context.intake.read(batch)], 0)
    pipeline.settle()
    [receipt] = pipeline.receipts()
    return receipt


WRONG_CLOCKS = {
    "in the future": lambda start, end: (start + 7 * 10**18, end + 7 * 10**18),
    "in seconds": lambda start, end: (start // 10**9, end // 10**9),
    "never ending": lambda start, end: (start, 0),
    "ending before they start": lambda start, end: (start, start - 10**10),
}


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize("clock", WRONG_CLOCKS)
def test_spans_with_wrong_clocks_get_the_right_verdict(tmp_path, clock, blind):
    request = refund_request(1, blind=blind)
    for span in spans_in(request):
        times = WRONG_CLOCKS[clock](span["startTimeUnixNano"], span["endTimeUnixNano"])
        span["startTimeUnixNano"], span["endTimeUnixNano"] = times
    receipt = graded(tmp_path, request)
    assert [finding.detector for finding in receipt.findings] == ["write_before_verify"] * blind
    assert receipt.path == ("fail" if blind else "pass")


@pytest.mark.parametrize("undated", [slice(None), slice(1, 2)])
def test_calls_at_time_zero_have_no_known_order_so_the_run_is_neither_clean_nor_a_crossing(tmp_path, undated):
    request = refund_request(1)
    for span in spans_in(request)[undated]:
        span["startTimeUnixNano"] = span["endTimeUnixNano"] = 0
    receipt = graded(tmp_path, request)
    assert (receipt.path, receipt.findings) == ("unknown", [])
    assert "no start time" in receipt.unchecked[0].reason


@pytest.mark.parametrize("damage", [{"spanId": "00"}, {"parentSpanId": "abc"}, {"endTimeUnixNano": 2**63}])
def test_a_run_with_a_rejected_span_is_not_clean(tmp_path, damage):
    request = refund_request(1)
    spans_in(request).append(spans_in(request)[1] | {"spanId": "9" * 16} | damage)
    receipt = graded(tmp_path, request)
    assert (receipt.path, len(receipt.steps), receipt.complete) == ("unknown", 2, False)
    assert "invalid or too large" in receipt.unchecked[0].reason
