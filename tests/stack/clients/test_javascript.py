import os
import subprocess
from pathlib import Path

import pytest

from tests.stack.parts.provision import node_packages
from tests.support.captures import SUPPORT_POLICY
from tests.support.server import Served, eventually


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("exporter", ["http", "proto"])
def test_the_javascript_exporters_deliver_a_blind_write(tmp_path, exporter, compression):
    env = {
        "PATH": os.environ["PATH"],
        "NODE_PATH": node_packages() / "node_modules",
        "OTEL_EXPORTER_OTLP_COMPRESSION": compression,
    }
    with Served(tmp_path, "--policy", SUPPORT_POLICY) as server:
        agent = Path(__file__).with_name("agent.cjs")
        subprocess.run(["node", agent, exporter, f"{server.otlp_http}/v1/traces"], env=env, check=True)
        (receipt,) = eventually(server.runs)
    assert receipt["complete"]
    assert [(found["detector"], found["steps"]) for found in receipt["findings"]] == [
        ("write_before_verify", [2])
    ]
