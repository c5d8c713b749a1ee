"""Mistakes that stop a cluster role before it reaches any server."""

import sys

import pytest
import typer

from cleanstretch.cli import main
from cleanstretch.cli.commands.cluster import cluster
from cleanstretch.server.cluster.settings import brokers_in

WORKER = ["cluster", "worker", "--kafka", "localhost:9092", "--redis", "redis://localhost"]


def complaint_about(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(arguments))
    assert stopped.value.code == 2
    return " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--kafka", "http://broker:9092"], "--kafka must list brokers as host:port"),
        (["--kafka", "broker:99999"], "--kafka must list brokers as host:port"),
        (["--kafka", ","], "--kafka must list brokers as host:port"),
        (["--kafka-username", "me"], "needs both --kafka-username and --kafka-password"),
        (["--kafka-ca", "missing.pem"], "--kafka-ca missing.pem must be a PEM certificate"),
        (["--kafka-cert", "missing.pem"], "must be a PEM certificate and its unencrypted key"),
        (["--kafka-key", "key.pem"], "--kafka-key needs --kafka-cert"),
        (["--logs-topic", "otlp_spans"], "a topic each"),
        (["--spans-topic", "my spans"], "not a name for a topic"),
        (["--policy", "missing.yaml"], "missing.yaml"),
        (["--host", "0.0.0.0"], "--allow-unauthenticated"),
        (["--web-port", "70000"], "not a port"),
        (["--ledger", "postgresql://localhost"], "name two places"),
        (["--redis", "localhost:6379"], "A cluster needs --ledger"),
        (["--redis", "mysql://localhost"], "begins with postgresql://"),
        (["--session-timeout", "0"], "a second or more"),
    ],
)
def test_a_mistake_is_named(capsys, options, complaint):
    assert complaint in complaint_about(capsys, *WORKER, *options)


def test_a_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "faust", None)
    assert "faust. Install them with: pip install 'cleanstretch[cluster]'" in complaint_about(capsys, *WORKER)


def test_brokers_are_read_as_people_write_them():
    assert brokers_in(" a:1, kafka://b.example;[::1]:2 ") == ("a:1", "b.example:9092", "[::1]:2")


@pytest.mark.parametrize("role", ["gateway", "worker", "web"])
def test_every_option_is_also_a_variable(role):
    options = typer.main.get_group(cluster).commands[role].params
    assert {"kafka", "ledger", "redis", "policy"} <= {option.name for option in options}
    assert [option.envvar for option in options] == [
        f"CLEANSTRETCH_{option.name.upper()}" for option in options
    ]


@pytest.mark.parametrize("role", ["gateway", "worker", "web"])
def test_a_kubernetes_service_variable_is_no_port(role, monkeypatch):
    monkeypatch.setenv("CLEANSTRETCH_WEB_PORT", "tcp://10.0.0.7:80")
    command = typer.main.get_group(cluster).commands[role]
    assert command.make_context(role, WORKER[2:]).params["web_port"] == 4319
    assert command.make_context(role, [*WORKER[2:], "--web-port", "0"]).params["web_port"] == 0
