"""The framework captures get the same receipts from the cluster as from `check`."""

import json
import subprocess

import pytest

from cleanstretch.ingest.inputs.files import read_inputs
from tests.stack.parts.cluster import REDACTION_KEY, Cluster
from tests.stack.parts.collector import Collector
from tests.stack.parts.server import wait_until
from tests.support.captures import SUPPORT_POLICY, requests_in
from tests.support.pipeline import DATA
from tests.support.server import PROGRAM, fetch

# A protobuf capture repeats the JSON one beside it, so it is sent too, as a duplicate.
FILES = sorted(path for folder in DATA.glob("traces*") for path in folder.glob("*/*.gz"))


def comparable(receipt):
    # Only a ledger compares system prompts, and so tells apart the releases that differ in nothing else.
    receipt = receipt | {"release": receipt["release"].partition(" instructions=")[0]}
    return {key: value for key, value in receipt.items() if key not in ("revision", "withdrawn")}


@pytest.fixture(scope="module")
def checked():
    options = ["--policy", SUPPORT_POLICY, "--format", "json", "--redaction-key", REDACTION_KEY]
    output = subprocess.run([*PROGRAM, "check", *FILES, *options], capture_output=True).stdout
    receipts = {receipt["run_id"]: comparable(receipt) for receipt in map(json.loads, output.splitlines())}
    assert len(receipts) > 150
    assert {receipt["path"] for receipt in receipts.values()} == {"pass", "fail", "unknown"}
    return receipts


@pytest.fixture(params=["gateway", "collector"])
def entrance(request, tmp_path, broker, redis):
    """Where to send OTLP/HTTP, and the web role behind it."""
    if request.param == "gateway":
        cluster = request.getfixturevalue("cluster")
        gateway, web, *_ = cluster.start("gateway", "web", "worker", "worker", idle_timeout=4)
        yield gateway.otlp_http, web
        return
    with Cluster(tmp_path, broker, redis, policy=SUPPORT_POLICY, idle_timeout=4) as cluster:
        web, *_ = cluster.start("web", "worker", "worker")  # They create the topics.
        yield cluster.enter_context(Collector.to_kafka(tmp_path / "collector", broker)).http_url, web


def test_receipts_equal_those_of_check(entrance, checked):
    url, web = entrance
    for file in FILES:
        path = "/v1/logs" if ".logs." in file.name else "/v1/traces"
        for body, content_type in requests_in(file):
            assert fetch(url + path, body, {"Content-Type": content_type})[0] == 200
    spans = sum(len(batch.spans) for batch in read_inputs(FILES))

    def receipts():
        return {run_id: comparable(web.get(f"/api/runs/{run_id}")) for run_id, _ in web.run_ids()}

    wait_until(lambda: web.metric("cleanstretch_spans_total") == spans, "the spans to be journalled", 120)
    wait_until(lambda: not web.metric("cleanstretch_open_traces"), "the runs to close", 120)
    try:
        wait_until(lambda: receipts() == checked, "log records and earlier turns to be applied", 30)
    finally:
        assert receipts() == checked
    assert web.metric("cleanstretch_poison_messages_total") == 0
