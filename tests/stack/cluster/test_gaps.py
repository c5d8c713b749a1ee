"""Kafka loses messages before a worker has read them."""

from tests.stack.parts.cluster import wait_until_graded
from tests.stack.parts.server import wait_until
from tests.support.sdk_runs import PROTOBUF, make_runs, request_of, send


def test_no_run_passes_without_what_expired_or_went_with_its_topic(cluster, broker):
    topic = cluster.settings["spans_topic"]
    gateway, web, worker = cluster.start("gateway", "web", "worker")
    expected = {}

    def export(spans):
        wait_until(lambda: gateway.export(request_of(spans), PROTOBUF) == 200, "the gateway to take spans")

    def send_whole_runs():
        runs = make_runs(40, kinds=["clean"])
        before = web.metric("cleanstretch_spans_total")
        wait_until_graded(web, before + send(gateway, runs))
        expected.update({run.run_id: "pass" for run in runs})
        assert dict(web.run_ids()) == expected

    def lose_refunds(away, lose, back, cause):
        """Half of the runs are open when the worker goes, and the others begin in what is lost."""
        runs = make_runs(160, kinds=["clean"])
        journalled = web.metric("cleanstretch_spans_total") + 80
        export([run.calls[0] for run in runs[:80]])
        wait_until(lambda: web.metric("cleanstretch_spans_total") == journalled, "the reads to be journalled")
        away()
        export(
            [call for run in runs[:80] for call in run.calls[1:]]
            + [call for run in runs[80:] for call in run.calls]
        )
        lose(topic)
        # Sent over and over, so that a new topic is longer than the old one was when it was last read.
        for _ in range(copies := 8 if cause == "replaced" else 1):
            export(
                [run.top for run in runs[:80]]
                + [span for run in runs[80:] for span in (run.calls[0], run.top)]
            )
        back()
        wait_until_graded(web, journalled + 240 * copies)
        expected.update({run.run_id: "unknown" for run in runs})
        assert dict(web.run_ids()) == expected
        assert web.metric("cleanstretch_kafka_gaps_total", cause=cause) == 4

    send_whole_runs()
    lose_refunds(worker.stop, broker.expire, worker.start, "expired")
    assert web.metric("cleanstretch_expired_messages_total") == 160
    send_whole_runs()
    lose_refunds(worker.stop, broker.create_again, worker.start, "replaced")
    send_whole_runs()

    broker.create_again(topic)  # under a worker that is running
    wait_until(lambda: web.metric("cleanstretch_kafka_gaps_total", cause="replaced") == 8, "it to be noticed")
    wait_until(lambda: gateway.ready() and worker.ready(), "the roles to be ready")
    send_whole_runs()
    assert "Traceback" not in worker.log
