"""Runs keep flowing while workers, Redis and Kafka fail."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from cleanstretch.server.cluster.messages import events_in
from tests.stack.parts.cluster import Cluster, wait_until_graded
from tests.stack.parts.server import wait_until
from tests.support.captures import SUPPORT_POLICY
from tests.support.sdk_runs import PROTOBUF, make_runs, request_of, send, verdicts
from tests.support.server import fetch

RUNS = 5000
RUNS_PER_REQUEST = 25
REQUESTS_UNTIL_TOP = 8
"""A run's top span comes this much later than its calls, so that every fault meets open runs."""
ALL_PARTITIONS = {0, 1, 2, 3}


class Sender:
    """Sends as many requests as it has been allowed, in the background, and retries as an exporter does."""

    def __init__(self, gateway, runs):
        groups = [runs[first : first + RUNS_PER_REQUEST] for first in range(0, len(runs), RUNS_PER_REQUEST)]
        gap = [[]] * REQUESTS_UNTIL_TOP
        self._requests = [
            request_of([*(call for run in begun for call in run.calls), *(run.top for run in ended)])
            for begun, ended in zip(groups + gap, gap + groups, strict=True)
        ]
        self._gateway = gateway
        self._thread = ThreadPoolExecutor(1)
        self._sending = []
        self.answers = Counter()
        self.abandoned = threading.Event()

    def allow(self, count=None):
        self._sending += [self._thread.submit(self._send, each) for each in self._requests[:count]]
        del self._requests[:count]

    def finish(self):
        for each in self._sending:
            each.result(180)

    def _send(self, request):
        while not self.abandoned.wait(0.03):
            status = self._gateway.export(request, PROTOBUF)
            self.answers[status] += 1
            if status == 200:
                return


def spans_in(kafka):
    return sum(len(events_in(message.value, message.key)) for message in kafka.messages("otlp_spans"))


def wait_until_shared(*workers):
    def shared():
        held = [worker.partitions() for worker in workers]
        return all(held) and sorted(number for some in held for number in some) == sorted(ALL_PARTITIONS)

    wait_until(shared, "each worker to have its share of the partitions", 120)


def test_5000_runs_are_neither_lost_nor_counted_twice(tmp_path, kafka, redis):
    runs = make_runs(RUNS)
    with Cluster(tmp_path, kafka, redis, policy=SUPPORT_POLICY) as cluster:
        gateway, web, killed, paused = cluster.start("gateway", "web", "worker", "worker")
        wait_until_shared(killed, paused)
        sender = Sender(gateway, runs)
        cluster.callback(sender.abandoned.set)

        def while_spans_flow(fault):
            sender.finish()
            before = web.metric("cleanstretch_spans_total")
            sender.allow(20)
            wait_until(lambda: web.metric("cleanstretch_spans_total") > before, "spans to flow", 120)
            fault()
            sender.allow(15)

        while_spans_flow(killed.kill)
        wait_until_shared(paused)

        joined = cluster.role("worker")
        while_spans_flow(joined.start)
        wait_until_shared(paused, joined)

        while_spans_flow(paused.pause)
        wait_until_shared(joined)
        sender.finish()
        wait_until(lambda: not joined.metric("cleanstretch_consumer_lag"), "the other worker to catch up")
        paused.resume()  # It still holds open runs that the other has since closed.
        wait_until_shared(paused, joined)

        while_spans_flow(redis.kill)
        wait_until(lambda: joined.metric("cleanstretch_storage_errors_total"), "a worker to miss Redis")
        wait_until(lambda: joined.metric("cleanstretch_consumer_lag"), "spans to wait in Kafka")
        assert not joined.ready()
        redis.start()
        web.await_ready()

        while_spans_flow(kafka.stop)
        wait_until(lambda: sender.answers[503], "the gateway to refuse")
        wait_until(lambda: not (joined.ready() or paused.ready() or gateway.ready()), "Kafka to be missed")
        kafka.start()

        sender.allow()
        sender.finish()
        written = spans_in(kafka)
        wait_until_graded(web, written, 180)
        wait_until_shared(paused, joined)

        assert set(sender.answers) == {200, 503}
        assert sorted(web.run_ids()) == verdicts(runs)
        assert web.metric("cleanstretch_spans_total") == written >= sum(len(run.spans) for run in runs)
        kinds = Counter(run.kind for run in runs)
        assert web.metric("cleanstretch_runs_total") == RUNS
        assert web.metric("cleanstretch_runs_total", path="pass") == kinds.pop("clean")
        for detector, count in kinds.items():
            assert web.metric("cleanstretch_unreviewed_crossings", detector=detector) == count
            assert web.metric("cleanstretch_findings_total", detector=detector) == count
        assert web.metric("cleanstretch_revisions_total") == 0
        wait_until(lambda: joined.ready() and gateway.ready(), "the roles to be ready again")
        assert paused.stop() == 0
        kafka.kill()
        assert [role.stop() for role in (gateway, web, joined)] == [0] * 3
        assert [role.log for role in cluster.roles if "Traceback" in role.log] == []


def test_a_ledger_that_is_restored_or_lost_is_brought_up_to_date_from_kafka(cluster, redis, tmp_path):
    gateway, web, _ = cluster.start("gateway", "web", "worker")
    early, late = make_runs(20), make_runs(20)
    spans = send(gateway, early)
    wait_until_graded(web, spans)
    assert fetch(f"{web.web}/api/runs/{early[0].run_id}/outcome", {"check": "paid", "passed": True})[0] == 200
    backup = redis.back_up(tmp_path / "ledger.rdb")
    spans += send(gateway, late)
    wait_until_graded(web, spans)

    outcomes = []
    for mishap in (lambda: redis.restore(backup), redis.client().flushall):
        mishap()
        wait_until_graded(web, spans)
        assert sorted(web.run_ids()) == verdicts(early + late)
        assert (web.metric("cleanstretch_spans_total"), web.metric("cleanstretch_runs_total")) == (spans, 40)
        outcomes.append(web.get(f"/api/runs/{early[0].run_id}")["outcome"])
    assert outcomes == ["pass", "unknown"]  # What came through the API is in the backup, and not in Kafka.


def test_partitions_can_be_added_while_runs_are_open(cluster, broker):
    gateway, web, worker = cluster.start("gateway", "web", "worker")
    runs = make_runs(40)
    assert gateway.export(request_of([call for run in runs for call in run.calls]), PROTOBUF) == 200
    broker.add_partitions([cluster.settings["spans_topic"], cluster.settings["logs_topic"]], total=7)
    wait_until(lambda: worker.partitions() == set(range(7)), "the worker to take the new partitions", 120)
    assert gateway.export(request_of([run.top for run in runs]), PROTOBUF) == 200
    spans = sum(len(run.spans) for run in runs)
    wait_until_graded(web, spans)

    assert max(message.partition for message in broker.messages(cluster.settings["spans_topic"])) > 3
    assert sorted(web.run_ids()) == verdicts(runs)
    assert (web.metric("cleanstretch_runs_total"), web.metric("cleanstretch_revisions_total")) == (40, 0)
