"""`serve --workers`, as real processes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

from cleanstretch.grading.offline import grade
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ledger.context import open_folder
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import notices
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.model.responses import waiting_trace
from cleanstretch.server.single.routing import owner_of
from tests.support.exports import POLICY, attributes, refund_request, spans_in
from tests.support.otlp_requests import ENCODERS, as_json, as_protobuf, logs, traces
from tests.support.server import Served, eventually, fetch

CONTENT_TYPES = {"json": "application/json", "protobuf": "application/x-protobuf"}
NUMBERS = count(1)


def number_for(worker):
    return next(number for number in NUMBERS if owner_of(f"{number:032x}", 2) == worker)


def served(folder, workers=2):
    (folder / "policy.yaml").write_text(POLICY)
    return Served(folder, "--policy", folder / "policy.yaml", "--workers", str(workers))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("workers")) as running:
        yield running


def send(server, request, encoding="protobuf", path="/v1/traces"):
    return server.export(ENCODERS[encoding](request), CONTENT_TYPES[encoding], path)


def deliver(server, request, *how):
    """As an exporter does, since a loaded machine may cause a refusal."""
    eventually(lambda: send(server, request, *how) == 200)


def together(*requests):
    return traces(*(span for request in requests for span in spans_in(request)))


def closed(server, *numbers):
    def look():
        found = {int(run["trace_id"], 16): run["run_id"] for run in server.runs()}
        return found.keys() >= set(numbers) and [server.get(f"/api/runs/{found[one]}") for one in numbers]

    return eventually(look)


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def turns(conversation, length):
    """Each reads the order that the next refunds, and belongs to the other worker."""
    numbers, requests = [number_for(at % 2) for at in range(length)], []
    for at, number in enumerate(numbers):
        requests.append(refund_request(number, conversation=conversation, order=f"A{at - 1}"))
        spans = spans_in(requests[-1])
        spans[0] = spans_in(refund_request(number, order=f"A{at}"))[0]
        if at == 0:
            del spans[1]
        for span in spans:
            span["startTimeUnixNano"] += (at - length) * 10**10
            span["endTimeUnixNano"] += (at - length) * 10**10
    return numbers, together(*reversed(requests))


@pytest.mark.parametrize("encoding", ENCODERS)
def test_turns_that_arrive_together_at_different_workers_raise_no_false_alarm(server, encoding):
    numbers, request = turns(f"chat by {encoding}", 12)
    deliver(server, request, encoding)
    receipts = closed(server, *numbers)
    offline = list(grade([decode(as_json(request), "traces", "json")], parse_policy(POLICY)))
    assert [(one["run_id"], one["path"]) for one in receipts] == [(one.run_id, "pass") for one in offline]
    assert server.metric("cleanstretch_withdrawn_findings_total") == 0


def test_an_evaluation_with_no_trace_id_reaches_its_run_whichever_worker_reads_it(server):
    names = (f"resp_{at}" for at in count())
    numbers = []
    for run_at, waits_at in ((0, 0), (0, 1), (1, 0), (1, 1)):
        response = next(name for name in names if owner_of(waiting_trace(name), 2) == waits_at)
        numbers.append(number_for(run_at))
        spans = spans_in(request := refund_request(numbers[-1]))
        chat = {"gen_ai.operation.name": "chat", "gen_ai.response.id": response}
        spans.append(spans[0] | {"spanId": "c" * 16, "attributes": attributes(chat)})
        deliver(server, request)
        verdict = {"gen_ai.evaluation.name": "refunded", "gen_ai.evaluation.score.label": "fail"}
        told = attributes(verdict | {"gen_ai.response.id": response})
        record = {"eventName": "gen_ai.evaluation.result", "timeUnixNano": 1, "attributes": told}
        deliver(server, logs(record), "protobuf", "/v1/logs")
    eventually(lambda: [run["outcome"] for run in closed(server, *numbers)] == ["fail"] * 4)


def test_what_a_worker_could_not_use_is_counted_and_noted(server):
    request = together(refund_request(number_for(0)), refund_request(number_for(1)))
    spans_in(request)[0]["spanId"] = spans_in(request)[-1]["spanId"] = "00"
    deliver(server, request)
    deliver(server, logs({"eventName": "click"}), "protobuf", "/v1/logs")
    assert server.export(b"{]") == 400
    assert server.metric(catalog.REJECTED_RECORDS.name) == 2
    with closing(open_folder(server.data).store) as store:
        eventually(
            lambda: {"invalid_records", "unused_logs"} <= {one.cause for one in notices.recent(store, 0)}
        )


def test_a_stuck_worker_delays_no_other_and_a_resent_request_is_stored_once(server):
    numbers = [number_for(worker) for worker in (0, 1, 0, 1, 1, 0)]
    # JSON is read by the worker of its first trace, so one of these is passed on to the worker that is stuck.
    requests = [together(*map(refund_request, numbers[at : at + 2])) for at in (0, 2, 4)]
    exports = list(zip(requests, ("protobuf", "json", "json"), strict=True))
    before = server.metric(catalog.SPANS.name)
    with frozen(server.workers()[0]), ThreadPoolExecutor(3) as senders:
        statuses = senders.map(lambda export: send(server, *export), exports)
        eventually(lambda: {int(run["trace_id"], 16) for run in server.runs()}.intersection(numbers))
        assert list(statuses) == [503] * 3
        assert fetch(server.web + "/readyz")[0] == 503
    for export in exports:
        deliver(server, *export)
    assert [run["path"] for run in closed(server, *numbers)] == ["pass"] * 6
    assert server.metric(catalog.SPANS.name) - before == len(spans_in(together(*requests)))
    eventually(lambda: fetch(server.web + "/readyz")[0] == 200)


def test_the_process_metrics_include_the_workers(server):
    pages = [int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in server.workers()]
    assert server.metric("process_resident_memory_bytes") > sum(pages) * os.sysconf("SC_PAGESIZE")


def test_every_worker_follows_the_policy(server):
    policy = server.data.parent / "policy.yaml"
    policy.write_text(POLICY + "redact: {emails: true}")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "The policy was reloaded" in server.log.read_text())
    numbers = number_for(0), number_for(1)
    deliver(server, together(*(refund_request(one, conversation="pat@example.com") for one in numbers)))
    first, second = (run["conversation"] for run in closed(server, *numbers))
    assert (first, first.startswith("redacted_")) == (second, True)


def test_open_runs_outlive_their_workers_their_server_and_a_change_in_the_number_of_workers(tmp_path):
    numbers = [number_for(at % 2) for at in range(8)]
    requests = [refund_request(number) for number in numbers]
    tops = [spans_in(request).pop() for request in requests]
    with served(tmp_path) as first:
        deliver(first, together(*requests))
        killed = first.workers()
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: fetch(first.web + "/readyz")[0] == 503)
        deliver(first, traces(*tops[:4]))
        assert [run["path"] for run in closed(first, *numbers[:4])] == ["pass"] * 4
        replacements = first.workers()
        assert len(set(replacements) - set(killed)) == 2
        os.kill(replacements[0], signal.SIGSTOP)
    eventually(lambda: not any(map(is_running, replacements)))

    options = ["--workers", "3", "--idle-timeout", "100ms"]
    with Served(tmp_path, *options) as second:
        assert [len(run["steps"]) for run in closed(second, *numbers[4:])] == [2] * 4
        assert second.export(as_protobuf(traces(*tops[4:])), CONTENT_TYPES["protobuf"]) == 200
        eventually(lambda: [run["path"] for run in second.runs()] == ["pass"] * 8)
        workers = second.workers()
        assert (len(workers), second.terminate()) == (3, 0)
        assert not any(map(is_running, workers))
        assert "ERROR" not in second.log.read_text()
