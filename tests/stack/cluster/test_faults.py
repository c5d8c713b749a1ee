"""Runs keep flowing while workers, the store and Kafka fail."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from cleanstretch.server.cluster.messages import events_in
from tests.stack.parts.cluster import Cluster, wait_until_graded
from tests.stack.parts.failover import PostgresPair, RedisPair
from tests.stack.parts.kafka import Brokers
from tests.stack.parts.server import wait_until
from tests.support.captures import SUPPORT_POLICY
from tests.support.sdk_runs import PROTOBUF, make_runs, request_of, send, verdicts
from tests.support.server import fetch

RUNS = 2000
RUNS_PER_REQUEST = 25
REQUESTS_UNTIL_TOP = 4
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


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    with Brokers(tmp_path_factory.mktemp("brokers")) as three:
        yield three


def spans_in(kafka, topic):
    return sum(len(events_in(message.value, message.key)) for message in kafka.messages(topic))


def decide(web):
    """Reviews a crossing, and promotes an action. Returns what is then on record."""
    crossings = wait_until(lambda: web.get("/api/crossings")["crossings"], "a crossing")
    signed = {"owner": "on-call", "reason": "A drill."}
    review = {"decision": "confirmed", "findings": [crossings[0]["finding"]["id"]]}
    promotion = {"agent": "support-agent", "action": "refund_order", "rollback": "Revert.", "override": True}
    for path, request in (("reviews", review), ("ladder/promotions", promotion)):
        status, body = fetch(f"{web.web}/api/{path}", signed | request)
        assert status == 200, body
    return decisions_of(web)


def decisions_of(web):
    """A hold is left out, since it follows from the spans."""
    return [each["kind"] for each in web.get("/api/history")["decisions"] if each["kind"] != "held"]


def wait_until_shared(*workers):
    def shared():
        held = [worker.partitions() for worker in workers]
        return all(held) and sorted(number for some in held for number in some) == sorted(ALL_PARTITIONS)

    wait_until(shared, "each worker to have its share of the partitions", 120)


@pytest.mark.parametrize("pair", [PostgresPair, RedisPair])
def test_no_run_is_lost_or_counted_twice(tmp_path, brokers, pair):
    runs, name = make_runs(RUNS), uuid4().hex
    spans_topic, logs_topic = f"{name}-spans", f"{name}-logs"
    settings = {"spans_topic": spans_topic, "logs_topic": logs_topic, "kafka_group": name}
    brokers.start()
    brokers.create_topics([spans_topic, logs_topic])
    with (
        pair(tmp_path) as store,
        Cluster(tmp_path, brokers, store, policy=SUPPORT_POLICY, **settings) as cluster,
    ):
        gateway, web, killed, paused = cluster.start("gateway", "web", "worker", "worker")
        wait_until_shared(killed, paused)
        sender = Sender(gateway, runs)
        cluster.callback(sender.abandoned.set)

        def let_spans_flow():
            sender.finish()
            before = web.metric("cleanstretch_spans_total")
            sender.allow(6)
            wait_until(lambda: web.metric("cleanstretch_spans_total") > before, "spans to flow", 120)
            sender.allow(4)

        let_spans_flow()
        killed.kill()
        joined = cluster.role("worker").launch()
        wait_until_shared(paused, joined)

        let_spans_flow()
        paused.pause()
        wait_until_shared(joined)
        sender.finish()
        wait_until(lambda: not joined.metric("cleanstretch_consumer_lag"), "the other worker to catch up")
        paused.resume()  # It still holds open runs that the other has since closed.
        wait_until_shared(paused, joined)

        decided = []

        def before_the_failover():
            let_spans_flow()
            decided.extend(decide(web))

        store.fail_over(before_the_failover)
        wait_until(lambda: fetch(f"{web.web}/api/history")[0] == 200, "the pages to find the new primary")

        let_spans_flow()
        leader = brokers.partitions(spans_topic)[0]["leader"]
        brokers.nodes[leader].kill()
        let_spans_flow()
        wait_until(lambda: brokers.partitions(spans_topic)[0]["leader"] != leader, "another leader")

        sender.allow()
        sender.finish()
        written = spans_in(brokers, spans_topic)
        wait_until_graded(web, written, 180)
        wait_until_shared(paused, joined)

        assert set(sender.answers) <= {200, 503}
        assert sorted(web.run_ids()) == verdicts(runs)
        assert web.metric("cleanstretch_spans_total") == written >= sum(len(run.spans) for run in runs)
        kinds = Counter(run.kind for run in runs)
        assert web.metric("cleanstretch_runs_total") == RUNS
        assert web.metric("cleanstretch_runs_total", path="pass") == kinds.pop("clean")
        for detector, count in kinds.items():
            assert web.metric("cleanstretch_findings_total", detector=detector) == count
        assert web.metric("cleanstretch_kafka_gaps_total") == 0
        assert decided == ["promoted", "confirmed"]
        assert decisions_of(web) == (decided if store.synchronous else [])
        assert web.metric("cleanstretch_unreviewed_crossings") == kinds.total() - store.synchronous
        assert store.synchronous or decide(web) == decided
        assert [role.log for role in cluster.roles if "Traceback" in role.log] == []


def test_the_roles_wait_for_kafka_and_stop_without_it(tmp_path, kafka, redis):
    runs = make_runs(200)
    with Cluster(tmp_path, kafka, redis, policy=SUPPORT_POLICY) as cluster:
        gateway, web, worker = cluster.start("gateway", "web", "worker")
        sender = Sender(gateway, runs)
        cluster.callback(sender.abandoned.set)
        sender.allow(6)
        sender.finish()
        kafka.stop()
        sender.allow()
        wait_until(lambda: sender.answers[503], "the gateway to refuse")
        wait_until(lambda: not (worker.ready() or gateway.ready()), "Kafka to be missed")
        kafka.start()
        sender.finish()
        wait_until_graded(web, spans_in(kafka, "otlp_spans"))
        assert sorted(web.run_ids()) == verdicts(runs)
        wait_until(lambda: worker.ready() and gateway.ready(), "the roles to be ready again")
        kafka.kill()
        assert [role.stop() for role in (gateway, web, worker)] == [0] * 3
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
