"""The files in deploy/prometheus/ and deploy/alertmanager/, in the real tools."""

import subprocess
import time

import pytest
import yaml
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from tests.stack.parts.alertmanager import CONFIG as ROUTES
from tests.stack.parts.prometheus import CONFIGS, Prometheus
from tests.stack.parts.provision import program
from tests.stack.parts.server import DEPLOY, HOST, wait_until

RULE_TESTS = sorted((CONFIGS / "tests").glob("*.yml"))
ALERTS = {
    rule["alert"]
    for group in yaml.safe_load((CONFIGS / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
}


def run(tool, *arguments):
    result = subprocess.run([program(tool), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_prometheus_accepts_its_configuration():
    assert "2 rule files found" in run(
        "promtool", "check", "config", "--lint-fatal", CONFIGS / "prometheus.yml"
    )


@pytest.mark.parametrize("file", RULE_TESTS, ids=lambda file: file.stem)
def test_rules(file):
    assert "SUCCESS" in run("promtool", "test", "rules", file)


def test_every_alert_is_tested_both_firing_and_quiet():
    tested = {
        (check["alertname"], bool(check.get("exp_alerts")))
        for file in RULE_TESTS
        for test in yaml.safe_load(file.read_text())["tests"]
        for check in test.get("alert_rule_test", [])
    }
    assert tested == {(alert, firing) for alert in ALERTS for firing in (True, False)}


def test_every_alert_has_advice():
    page = (DEPLOY.parent / "docs/reference/alerts.md").read_text()
    assert {alert for alert in ALERTS if f"| `{alert}`" not in page} == set()


@pytest.mark.parametrize(
    ("labels", "receiver_name"),
    [
        ("severity=page environment=production", "production"),
        ("severity=page environment=staging", "staging"),
        ("severity=page environment=unknown", "production"),
        ("severity=page environment=eval", "nobody"),
        ("severity=page", "production"),
        ("severity=ticket environment=production", "team"),
        ("severity=ticket environment=eval", "nobody"),
        ("severity=info", "team"),
    ],
)
def test_routes(labels, receiver_name):
    routed = run("amtool", "config", "routes", "test", f"--config.file={ROUTES}", *labels.split())
    assert routed.strip() == receiver_name


def test_a_crossing_in_the_metrics_reaches_its_environments_receiver(tmp_path, alertmanager, receiver):
    registry = CollectorRegistry()
    labels = ["agent", "environment", "detector", "basis"]
    crossing = Gauge("cleanstretch_last_line_crossing_timestamp_seconds", "", labels, registry=registry)
    crossing.labels("R&D agent", "staging", "missing_tenant_filter", "proof").set(time.time())
    crossing.labels("R&D agent", "production", "write_before_verify", "absence").set(time.time())
    exporter, _ = start_http_server(0, HOST, registry)
    targets = [f"{HOST}:{exporter.server_port}"]
    with exporter, Prometheus(tmp_path / "prometheus", targets, alertmanager=alertmanager) as prometheus:
        [alert] = wait_until(lambda: receiver.alerts("staging"), "the staging page")
        waiting = prometheus.query('ALERTS{alertname="CleanstretchLineCrossed",alertstate="pending"}')
        exporter.shutdown()

    assert alert["annotations"] == {
        "summary": "R&D agent crossed a line in staging: missing_tenant_filter",
        "link": "http://localhost:4319/runs?agent=R%26D+agent&environment=staging&detector=missing_tenant_filter",
    }
    assert "cleanstretch_url" not in alert["labels"]
    assert [labels["basis"] for labels, _ in waiting] == ["absence"]
    assert receiver.alerts("production") == []
