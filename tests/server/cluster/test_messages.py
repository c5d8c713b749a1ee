"""From a gateway's messages to a worker's receipts, with no Kafka between them."""

from types import SimpleNamespace

import pytest

from cleanstretch.grading.engine import Timing
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ledger.tables.set_aside import latest_set_aside
from cleanstretch.model import limits
from cleanstretch.model.errors import TooLargeError
from cleanstretch.server.cluster import messages
from cleanstretch.server.cluster.messages import events_in, messages_of
from cleanstretch.server.cluster.shard import Shard
from cleanstretch.server.metrics.process import ProcessMetrics
from tests.support import leaks
from tests.support.captures import SUPPORT_POLICY
from tests.support.otlp_requests import as_json
from tests.support.pipeline import Pipeline
from tests.support.sdk_runs import make_runs, request_of, verdicts


@pytest.fixture
def ledger(tmp_path):
    return Pipeline.in_folder(tmp_path, SUPPORT_POLICY.read_text())


def written(ledger, run):
    batch = decode(request_of(run.spans), "traces", "protobuf")
    return batch, messages_of(batch, ledger.context.intake)


def graded(ledger, outgoing):
    shard = Shard(ledger.context, 0, "worker", Timing(), ProcessMetrics(), 0)
    for offset, (key, value) in enumerate(outgoing):
        shard.take(
            "spans", "traces", [SimpleNamespace(offset=offset, key=key.encode(), value=value, timestamp=0)], 0
        )
    for now in (0, 1000):
        while shard.next_due <= now:
            shard.advance(now, behind=False)
    return verdicts(ledger.receipts())


def test_a_message_holds_the_events_that_serve_would_journal_and_no_sensitive_value(tmp_path):
    intake = Pipeline.in_folder(tmp_path, leaks.POLICY).context.intake
    for request, signal in ((leaks.sensitive_spans(), "traces"), (leaks.sensitive_logs(), "logs")):
        batch = decode(as_json(request), signal, "json")
        [(trace_id, value)] = messages_of(batch, intake)
        leaks.assert_free_of_them(value, "Kafka")
        assert sorted(events_in(value, trace_id.encode()), key=repr) == sorted(
            intake.read(batch)[trace_id], key=repr
        )


def test_a_long_trace_is_split_and_is_still_one_run(ledger, monkeypatch):
    monkeypatch.setattr(messages, "_USUAL_BYTES", 10)
    [run] = make_runs(1)
    _, outgoing = written(ledger, run)
    assert (len(outgoing), graded(ledger, outgoing)) == (len(run.spans), verdicts([run]))


def test_a_span_that_fits_no_message_is_counted_and_its_run_cannot_pass(ledger, monkeypatch):
    monkeypatch.setattr(limits, "KAFKA_MESSAGE_BYTES", 10_000)
    [run] = make_runs(1, kinds=["clean"], request="x" * 10_000)
    batch, outgoing = written(ledger, run)
    assert (batch.rejected, "too large" in batch.rejection) == (1, True)
    assert [path for _, path in graded(ledger, outgoing)] == ["unknown"]


def test_a_request_cannot_be_multiplied_without_bound(ledger, monkeypatch):
    batch, _ = written(ledger, make_runs(1)[0])
    monkeypatch.setattr(limits, "REQUEST_BYTES", 10)
    with pytest.raises(TooLargeError, match="repeats"):
        messages_of(batch, ledger.context.intake)


def test_a_damaged_or_misplaced_message_is_set_aside_and_its_run_cannot_pass(ledger):
    [run] = make_runs(1, kinds=["clean"])
    _, [(key, value)] = written(ledger, run)
    assert graded(ledger, [(key, value[:-3]), ("elsewhere", value), (key, value)]) == [
        (run.run_id, "unknown")
    ]
    assert [each.offset for each in latest_set_aside(ledger.context.store)] == [0, 1]
