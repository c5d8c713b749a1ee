"""Grafana is not run. Each panel's query goes to real Prometheus, with its variables filled in."""

import json
import re
from string import Template

import pytest

from cleanstretch.ledger.metrics import catalog
from tests.stack.parts.prometheus import Prometheus
from tests.stack.parts.server import DEPLOY, wait_until
from tests.stack.web.traffic import get_order, refund, refund_order, support_run
from tests.support.exports import POLICY, refund_request, spans_in
from tests.support.otlp_requests import as_json
from tests.support.server import Served, eventually, fetch

DASHBOARDS = [json.loads(path.read_text()) for path in sorted((DEPLOY / "grafana/dashboards").glob("*.json"))]
PANELS = {
    f"{board['uid']}: {panel['title']}": (board, panel) for board in DASHBOARDS for panel in board["panels"]
}


def queries(board, panel):
    """With each variable at the dashboard's default."""
    values = {
        one["name"]: one["allValue"] if one["current"]["value"] == "$__all" else one["current"]["value"]
        for one in board["templating"]["list"]
    }
    return [
        Template(target["expr"]).substitute(values, __rate_interval="10m", __range="1h")
        for target in panel["targets"]
    ]


def send_traffic(server, number):
    for environment in ("production", "staging"):
        refund(server, environment=environment)
        refund(server, environment=environment, blind=True)
        with support_run(server, environment):
            for order in ("", "A100", "A100"):
                get_order(order)
            refund_order("A100")
    # A read that comes late withdraws the crossing, and a run with no top span ends unknown.
    late, cut = refund_request(number), refund_request(number + 100)
    late["resourceSpans"][0]["resource"] = {
        "attributes": [{"key": "deployment.environment.name", "value": {"stringValue": "staging"}}]
    }
    read = spans_in(late).pop(0)
    del spans_in(cut)[1:]
    for request in (late, cut):
        assert server.export(as_json(request)) == 200
    eventually(lambda: fetch(f"{server.web}/api/runs/{number:032x}")[1].count(b'"open":false'))
    spans_in(late)[:] = [read]
    assert server.export(as_json(late)) == 200


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It scrapes the one server under two names, as it would two web replicas."""
    folder = tmp_path_factory.mktemp("grafana")
    (folder / "policy.yaml").write_text(POLICY)
    with Served(folder, "--policy", folder / "policy.yaml", "--idle-timeout", "3s") as server:
        port = server.web.rpartition(":")[2]
        with Prometheus(folder / "prometheus", [f"127.0.0.1:{port}", f"localhost:{port}"]) as prometheus:
            wait_until(
                lambda: [up for _, up in prometheus.query('up{job="cleanstretch"}')] == [1, 1], "scrapes"
            )
            for number in (1, 2):
                send_traffic(server, number)
            closed = [({}, 32.0)]
            wait_until(lambda: prometheus.query("sum(cleanstretch_runs_total)") == closed, "all runs")
            yield prometheus


@pytest.mark.parametrize("name", PANELS)
def test_each_query_of_a_panel_returns_data(prometheus, name):
    for query, target in zip(queries(*PANELS[name]), PANELS[name][1]["targets"], strict=True):
        if name.endswith("(cluster)"):
            prometheus.query(query)  # It is refused unless it is valid.
            assert re.search(r"cleanstretch_\w+", query)[0] in {one.name for one in catalog.declared()}
        else:
            labels, _ = wait_until(lambda query=query: prometheus.query(query), query, 15)[0]
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= labels.keys()


@pytest.mark.parametrize("board", ["stretch", "crossings"])
def test_replicas_are_not_counted_twice(prometheus, board):
    (query,) = queries(*PANELS[f"cleanstretch-{board}: Unreviewed crossings"])
    wait_until(lambda: prometheus.query(query) == [({}, 2.0)], "two crossings", 15)


def test_variables_have_values_and_panels_use_the_provisioned_source(prometheus):
    for board in DASHBOARDS:
        assert {panel["datasource"]["uid"] for panel in board["panels"]} == {"prometheus"}
        for variable in (one for one in board["templating"]["list"] if one["type"] == "query"):
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            assert all(label in labels for labels, _ in prometheus.query(metric) or [({}, 0)])
