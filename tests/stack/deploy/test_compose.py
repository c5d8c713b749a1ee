"""What can be checked of docker-compose.yml without a Docker engine."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests.stack.parts.provision import program
from tests.stack.parts.server import DEPLOY


@pytest.fixture(
    scope="module", params=[[], ["--file", DEPLOY / "compose.postgres.yml"]], ids=["redis", "postgres"]
)
def services(request):
    command = [
        program("docker-compose"),
        "--file",
        DEPLOY.parent / "docker-compose.yml",
        *request.param,
        "config",
    ]
    result = subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


def test_ports_are_published_on_localhost_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    # Compose 1 prints a port as text, and later versions as a mapping.
    assert {port["host_ip"] if isinstance(port, dict) else port.split(":")[0] for port in ports} == {
        "127.0.0.1"
    }


def test_spans_reach_kafka_only_through_the_gateway(services):
    collector = services["collector"]
    assert collector["environment"]["CLEANSTRETCH_OTLP_URL"] == "http://gateway:4318"
    assert [argument for argument in collector["command"] if "kafka" in argument] == []
    assert services["gateway"]["command"] == ["cluster", "gateway"]


def test_the_roles_share_the_one_store_that_starts(services):
    [url] = {services[role]["environment"]["CLEANSTRETCH_LEDGER"] for role in ("gateway", "worker", "web")}
    started = [
        name for name in ("redis", "postgres") if name in services and "profiles" not in services[name]
    ]
    assert started == [urlsplit(url).hostname]


def test_images_are_pinned(services):
    images = [service["image"] for service in services.values() if "image" in service]
    images += re.findall(r"^FROM (\S+)", (DEPLOY / "Dockerfile").read_text(), re.M)
    assert [image for image in images if not re.search(r":v?\d+\.\d+\.\d+|^postgres:\d+\.\d+", image)] == []


def test_every_mounted_path_exists(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    sources = {Path(mount["source"] if isinstance(mount, dict) else mount.split(":")[0]) for mount in mounts}
    paths = {source for source in sources if source.is_absolute()}
    assert DEPLOY / "prometheus" in paths
    assert {path for path in paths if not path.exists()} == set()


def test_prometheus_and_grafana_name_services_that_exist(services):
    prometheus = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    hosts = set()
    for job in prometheus["scrape_configs"] + prometheus["alerting"]["alertmanagers"]:
        hosts |= {name for config in job.get("dns_sd_configs", []) for name in config["names"]}
        hosts |= {
            each.split(":")[0] for config in job.get("static_configs", []) for each in config["targets"]
        }
    datasource = (DEPLOY / "grafana/provisioning/datasources/prometheus.yaml").read_text()
    hosts |= set(re.findall(r"http://(\w+)", datasource))
    assert {"worker", "prometheus"} <= hosts <= services.keys()
