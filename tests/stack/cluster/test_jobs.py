"""Probes, the webhook and the regrade after a policy edit in the cluster, with two web replicas that share the work."""

import json
import signal

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from tests.stack.parts.server import wait_until
from tests.support.sdk_runs import PROTOBUF, make_runs
from tests.support.tickets import TicketService

POLICY = """
version: 1
webhook: {url: "%s", absence_wait: 1s}
agents:
  support-agent:
    tools:
      get_order: {effect: read}
      refund_order: {effect: irreversible, verify: {by: [get_order], match: [order_id]}}
    outcomes:
      targets: {tracker: {url: "sqlite:///%s"}}
      probes:
        logged:
          after: refund_order
          target: tracker
          sql: SELECT id FROM tickets WHERE request = :order
          values: {order: arguments.order_id}
"""


def test_each_run_is_probed_and_each_finding_is_posted_once_also_after_a_policy_edit(
    cluster, receiver, tmp_path
):
    with TicketService(tmp_path) as tickets:
        tickets.add("A100")
    (tmp_path / "policy.yaml").write_text(POLICY % (receiver.url, tickets.database))
    gateway, web, _, worker = cluster.start(
        "gateway", "web", "web", "worker", policy=tmp_path / "policy.yaml"
    )
    runs = make_runs(40, kinds=("clean", "write_before_verify"))
    spans = [span for run in runs for span in run.spans]
    assert gateway.export(encode_spans(spans).SerializeToString(), PROTOBUF) == 200

    def finished():
        delivered = web.metric("cleanstretch_webhook_messages_total", result="delivered")
        return (web.metric("cleanstretch_outcomes_total"), delivered) == (40, 20)

    wait_until(finished, "every outcome and message", 60)
    assert {run["run_id"]: run["combination"] for run in web.get("/api/runs")["runs"]} == {
        run.run_id: "earned_pass" if run.kind == "clean" else "lucky_pass" for run in runs
    }
    posted = sorted(json.loads(post.body)["finding"]["trace_id"] for post in receiver.posts)
    assert posted == sorted(run.run_id[:32] for run in runs if run.kind != "clean")
    assert web.metric("cleanstretch_waiting_probes") == web.metric("cleanstretch_waiting_webhooks") == 0

    def rubrics():
        return {run["rubric_hash"] for run in web.get("/api/runs")["runs"]}

    before, edited = rubrics(), tmp_path / "policy.yaml"
    edited.write_text(
        edited.read_text().replace("    tools:\n", "    tools:\n      list_orders: {effect: read}\n")
    )
    worker.process.send_signal(signal.SIGHUP)
    wait_until(lambda: rubrics().isdisjoint(before), "every run to be regraded", 60)
    assert {run["combination"] for run in web.get("/api/runs")["runs"]} == {"earned_pass", "lucky_pass"}
    assert (web.metric("cleanstretch_waiting_webhooks"), len(receiver.posts)) == (0, 20)
