"""Each role's own promises, on real Kafka and Redis."""

import json
import random
import subprocess
import time

import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from tests.stack.parts.cluster import Cluster, wait_until_graded
from tests.stack.parts.redis import Redis
from tests.stack.parts.server import wait_until
from tests.support.captures import SUPPORT_POLICY
from tests.support.sdk_runs import PROTOBUF, make_runs, request_of, send, verdicts
from tests.support.server import PROGRAM, fetch


def refusal_of(role):
    assert role.launch().process.wait(120) == 2, role.log
    assert "Traceback" not in role.log
    return " ".join(role.log.split())


def test_poison_is_set_aside_and_what_follows_it_is_graded(cluster, broker, redis):
    topic = cluster.settings["spans_topic"]
    first, last = make_runs(2)
    good = [request_of(first.spans), request_of(last.spans)]
    broker.write(topic, [good[0], b"card 4111 1111 1111 1111", good[1][:-9], None, b"{not json", good[1]])
    worker = cluster.role("worker")
    # As other programs and Kubernetes set them. Faust would read each in place of its own setting.
    worker.env |= {"BROKER_URL": "memory://", "WEB_PORT": "tcp://127.0.0.1:80", "APP_ENV_PREFIX": ""}
    worker.launch()
    [web] = cluster.start("web")
    wait_until_graded(web, 6)

    assert sorted(web.run_ids()) == verdicts([first, last])
    assert web.metric("cleanstretch_poison_messages_total") == 3
    command = [*PROGRAM, "cluster", "status", "--redis", redis.url, "--format", "json"]
    status = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    assert [(each["topic"], each["offset"]) for each in json.loads(status)["set_aside"]] == [
        (topic, offset) for offset in (1, 2, 4)
    ]
    assert json.loads(status)["partitions"][0]["offsets"] == {topic: 6}
    assert "4111 1111" not in status + worker.log
    wait_until(lambda: len(worker.samples("cleanstretch_consumer_lag")) == 8, "every partition's lag")
    wait_until(lambda: broker.committed(cluster.settings["kafka_group"], topic, 0) == 6, "Kafka to be told")


def test_a_run_whose_top_waits_in_kafka_is_not_closed_as_idle(cluster):
    idle_seconds = 8
    gateway, web, worker = cluster.start("gateway", "web", "worker", idle_timeout=idle_seconds)
    *waiting, abandoned = make_runs(21, kinds=["clean"])
    calls = [call for run in (*waiting, abandoned) for call in run.calls]
    backlog = make_runs(2400, kinds=["clean"])  # more than one fetch from each partition
    assert gateway.export(request_of(calls), PROTOBUF) == 200
    wait_until(lambda: web.metric("cleanstretch_spans_total") == len(calls), "the calls to be journalled")
    worker.pause()
    spans = len(calls) + send(gateway, backlog) + len(waiting)
    assert gateway.export(request_of([run.top for run in waiting]), PROTOBUF) == 200
    time.sleep(idle_seconds)
    worker.resume()
    wait_until_graded(web, spans)

    assert web.metric("cleanstretch_runs_total", path="pass") == len(waiting) + len(backlog)
    assert web.metric("cleanstretch_runs_total", path="unknown") == 1
    assert web.metric("cleanstretch_revisions_total") == 0


def test_the_roles_share_one_policy_and_one_key_and_wait_for_redis(cluster, redis, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(SUPPORT_POLICY.read_text())
    [web] = cluster.start("web", policy=policy, redaction_key=None)
    redis.stop()
    worker = cluster.role("worker", policy=None, redaction_key=None).launch()
    gateway = cluster.role("gateway", policy=None, redaction_key=None).launch()
    wait_until(lambda: b"Redis at" in fetch(f"{gateway.web}/readyz")[1], "the gateway to name what it lacks")
    assert gateway.export(request_of(make_runs(1)[0].spans), PROTOBUF) == 503
    wait_until(lambda: b"Redis at" in fetch(f"{worker.web}/readyz")[1], "the worker to name what it lacks")
    assert fetch(f"{worker.web}/healthz")[0] == 200
    redis.start()
    web.await_ready(), worker.await_ready(), gateway.await_ready()

    policy.write_text(SUPPORT_POLICY.read_text() + "    severity: {write_before_verify: note}\n")
    wait_until(lambda: "now applies" in worker.log, "the worker to follow")
    excused, crossing = make_runs(2, kinds=["write_before_verify", "missing_tenant_filter"])
    wait_until_graded(web, send(gateway, [excused, crossing]))
    assert dict(web.run_ids()) == {excused.run_id: "pass", crossing.run_id: "fail"}

    assert "kept under another redaction key" in refusal_of(cluster.role("worker"))
    cluster.start("web", replace_redaction_key=True)
    assert [role.process.wait(60) for role in (worker, web, gateway)] == [2, 2, 2]
    assert "redaction key was replaced" in worker.log


def test_commands_and_background_jobs_work_through_web(cluster, receiver, tmp_path):
    def command(*arguments):
        done = subprocess.run(
            [*PROGRAM, *arguments, "--url", web.web, "--format", "json"], capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    policy = tmp_path / "policy.yaml"
    policy.write_text(f"{SUPPORT_POLICY.read_text()}webhook: {{url: '{receiver.url}/findings'}}\n")
    gateway, web, *_ = cluster.start("gateway", "web", "web", "worker", policy=policy)
    clean, crossing = make_runs(2, kinds=["clean", "missing_tenant_filter"])
    wait_until_graded(web, send(gateway, [clean, crossing]))
    wait_until(lambda: receiver.posts, "the webhook")

    assert fetch(f"{web.web}/api/runs/{clean.run_id}/outcome", {"check": "paid", "passed": False})[0] == 200
    assert command("show", clean.run_id)["outcome"] == "fail"
    assert command("regrade", "--policy", policy)["runs"] == 2
    [post] = [post for post in receiver.posts if json.loads(post.body)["event"] == "finding.raised"]
    assert crossing.run_id[:32].encode() in post.body


def test_the_gateway_splits_by_trace_and_size_and_passes_a_large_span(cluster, broker):
    gateway, web, _ = cluster.start("gateway", "web", "worker")
    noise = random.Random(1).randbytes(1_500_000).hex()
    [large] = make_runs(1, request=noise)
    small = make_runs(8)
    assert OTLPSpanExporter(gateway.otlp_grpc, insecure=True).export(
        [span for run in small for span in run.spans]
    ) is (SpanExportResult.SUCCESS)
    spans = send(gateway, [large]) + sum(len(run.spans) for run in small)
    assert gateway.export(b"\xff\xff", PROTOBUF) == 400
    wait_until_graded(web, spans)

    assert {run_id for run_id, _ in web.run_ids()} == {run.run_id for run in (large, *small)}
    keys = sorted(message.key.decode() for message in broker.messages(cluster.settings["spans_topic"]))
    assert keys == sorted(run.run_id[:32] for run in (large, large, *small))  # The large span goes alone.
    assert gateway.metric("cleanstretch_refused_requests_total", reason="undecodable") == 1


def test_a_topic_with_a_low_size_limit_takes_long_traces_and_refuses_a_larger_span(cluster, broker):
    topics = {"spans_topic": "small-spans", "logs_topic": "small-logs"}
    broker.create_topics(topics.values(), settings={"max.message.bytes": "400000"})
    [gateway] = cluster.start("gateway", **topics)
    chance = random.Random(2)
    [long], [large] = (make_runs(1, request=chance.randbytes(size).hex()) for size in (300_000, 1_500_000))
    assert gateway.export(request_of([long.top] * 5), PROTOBUF) == 200
    assert len(broker.messages("small-spans")) == 5
    assert gateway.export(request_of(large.spans), PROTOBUF) == 413


@pytest.fixture
def secured(broker):
    return {
        "kafka": broker.sasl_address,
        "kafka_ca": broker.certificate.file,
        "kafka_username": broker.username,
        "kafka_password": broker.password,
    }


def test_kafka_sasl_over_tls_and_redis_tls(tmp_path, broker, secured):
    names = {key: f"secured-{key}" for key in ("spans_topic", "logs_topic", "kafka_group")}
    settings = secured | names | {"policy": SUPPORT_POLICY}
    with Redis(tmp_path / "redis", tls=True) as redis, Cluster(tmp_path, broker, redis) as cluster:
        worker = cluster.role("worker", kafka_mechanism="scram-sha-512", **settings).launch()
        gateway, web = cluster.start("gateway", "web", **settings)
        worker.await_ready()
        runs = make_runs(8)
        wait_until_graded(web, send(gateway, runs))
        assert sorted(web.run_ids()) == verdicts(runs)
        assert [role for role in cluster.roles if broker.password in role.log] == []
        untrusting = cluster.role("web", ledger=redis.url.partition("?")[0])
        assert "is not trusted" in refusal_of(untrusting)


@pytest.mark.parametrize(
    ("name", "mistake", "complaint"),
    [
        ("gateway", {"kafka_password": "wrong"}, "refused the login"),
        ("worker", {"kafka_mechanism": "SCRAM-SHA-256"}, "refused the login"),
        ("worker", {"session_timeout": "1h"}, "InvalidSessionTimeoutError"),
        ("gateway", {"kafka_ca": None, "kafka_tls": True}, "is not trusted"),
    ],
)
def test_what_kafka_will_never_accept_stops_the_start(cluster, secured, name, mistake, complaint):
    assert complaint in refusal_of(cluster.role(name, **secured | mistake))


def test_topics_of_unequal_size_stop_the_start(cluster, broker):
    broker.create_topics(["two-partitions"], partitions=2)
    assert "two-partitions has 2" in refusal_of(cluster.role("worker", logs_topic="two-partitions"))
