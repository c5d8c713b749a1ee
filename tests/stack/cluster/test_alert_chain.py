"""SDK, Collector, cleanstretch, Prometheus and Alertmanager in a row, from the files in deploy/."""

import json
import subprocess
from contextlib import ExitStack

import pytest
import yaml
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from cleanstretch.server.listening.access import mint_token
from tests.stack.parts.cluster import Cluster, Role
from tests.stack.parts.collector import Collector
from tests.stack.parts.prometheus import Prometheus
from tests.stack.parts.server import wait_until
from tests.support.captures import SUPPORT_POLICY
from tests.support.sdk_runs import perform, provider_for
from tests.support.server import PROGRAM, fetch

CLEAN_RUNS = 30
BAR = {"runs": CLEAN_RUNS, "days": 0, "failure_rate": 0.5, "eval_trials": 0, "require_outcomes": False}
TOKEN, DIGEST = mint_token()


@pytest.fixture
def settings(tmp_path):
    policy = yaml.safe_load(SUPPORT_POLICY.read_text())
    policy["agents"]["support-agent"]["bars"] = {"autonomous": BAR}
    tokens = {"version": 1, "tokens": [{"name": "test", "rights": ["ingest", "read"], "sha256": DIGEST}]}
    for name, content in (("policy", policy), ("tokens", tokens)):
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(content))
    return {"policy": tmp_path / "policy.yaml", "tokens": tmp_path / "tokens.yaml", "close_grace": "500ms"}


@pytest.fixture(params=["serve", "cluster"])
def deployed(request, tmp_path, settings):
    """The Collector, and every cleanstretch process, of which the first serves the API."""
    with ExitStack() as stack:
        if request.param == "serve":
            roles = [stack.enter_context(Role(tmp_path / "serve", "serve", **settings))]
        else:
            kafka, redis = request.getfixturevalue("kafka"), request.getfixturevalue("redis")
            cluster = stack.enter_context(Cluster(tmp_path, kafka, redis, **settings))
            roles = cluster.start("web", "web", "worker", "worker", "gateway")
        collector = Collector.direct(tmp_path / "collector", roles[-1].otlp_http, CLEANSTRETCH_TOKEN=TOKEN)
        yield stack.enter_context(collector), roles


def run_agent(collector, environment, *kinds):
    exporter = OTLPSpanExporter(collector.grpc_address, insecure=True)
    provider = provider_for(environment, BatchSpanProcessor(exporter))
    for kind in kinds:
        perform(provider.get_tracer("test"), kind)
    provider.shutdown()


def in_the_ledger(web):
    command = [*PROGRAM, "ladder", "--url", web.web, "--token", TOKEN, "--format", "json"]
    actions = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["actions"]
    return {
        each["action"]: (each["stretch"]["runs"], each["stretch"]["seconds"], each["ready"])
        for each in actions
    }


def in_prometheus(prometheus):
    runs, seconds, ready = (
        {
            labels["action"]: value
            for labels, value in prometheus.query(f"max by (action) (cleanstretch_{series})")
        }
        for series in (
            'clean_stretch_runs{environment="production"}',
            'clean_stretch_seconds{environment="production"}',
            "promotion_ready",
        )
    )
    return {action: (runs.get(action), seconds.get(action), ready[action]) for action in ready}


def test_a_crossing_pages_and_prometheus_agrees_with_the_ledger(deployed, alertmanager, receiver, tmp_path):
    collector, roles = deployed
    web, targets = roles[0], [role.address for role in roles]
    assert {fetch(f"{role.web}/metrics")[0] for role in roles} == {401}
    with Prometheus(
        tmp_path / "prometheus", targets, [collector.metrics_address], alertmanager, web.web, TOKEN
    ) as prometheus:

        def agreed_after(production_runs):
            counted = 'sum(max by (path) (cleanstretch_runs_total{environment="production"}))'
            wait_until(lambda: prometheus.query(counted) == [({}, production_runs)], "the runs to be scraped")
            ledger = in_the_ledger(web)
            wait_until(lambda: in_prometheus(prometheus) == ledger, f"Prometheus to show {ledger}")
            runs, _, ready = ledger["refund_order"]
            return runs, ready

        run_agent(collector, "production", *["clean"] * (CLEAN_RUNS - 1))
        assert agreed_after(CLEAN_RUNS - 1) == (CLEAN_RUNS - 1, False)
        run_agent(collector, "production", "clean")
        assert agreed_after(CLEAN_RUNS) == (CLEAN_RUNS, True)

        run_agent(collector, "staging", "missing_tenant_filter")
        [alert] = wait_until(lambda: receiver.alerts("staging"), "the staging page")
        assert receiver.alerts("production") == []

        run_agent(collector, "production", "write_before_verify", "clean", "clean")
        assert agreed_after(CLEAN_RUNS + 3) == (2, False)
        wait_until(
            lambda: prometheus.query("count(up == 1)") == [({}, len(roles) + 1)], "every target to be up"
        )
        reporting = {labels["instance"] for labels, _ in prometheus.query("cleanstretch_spans_total")}

    assert reporting == {role.address for role in roles if role.command[-1] in ("serve", "web")}
    named = {
        "alertname": "CleanstretchLineCrossed",
        "agent": "support-agent",
        "detector": "missing_tenant_filter",
    }
    assert named.items() <= alert["labels"].items()
    status, page = fetch(alert["annotations"]["link"], headers={"Authorization": f"Bearer {TOKEN}"})
    web.headers = {"Authorization": f"Bearer {TOKEN}"}
    [crossing] = web.get("/api/runs?environment=staging")["runs"]
    assert (status, crossing["run_id"].encode() in page) == (200, True)
