"""Runs of a refund agent, clean or flagged, and a way to let a ledger's time pass."""

from cleanstretch.ledger.retention.sweep import sweep
from tests.support.spans import RunBuilder

POLICY = """
version: 1
agents:
  support-agent:
    tenant: {key: tenant_id, attribute: tenant.id}
    tools:
      get_order: {effect: read, tenant: argument}
      run_sql: {effect: read, tenant: sql}
      refund_order: {effect: irreversible, tenant: argument, verify: {by: [get_order], match: [order_id]}}
"""


def refund(order="A100", tenant="acme", *, blind=False, ended=True, filler="", **options):
    run = RunBuilder(request=f"Refund order {order}.", tenants={"tenant.id": tenant}, **options)
    arguments = {"order_id": order, "tenant_id": tenant}
    if not blind:
        run.call("get_order", arguments, {"order_id": order, "notes": filler})
    run.call("refund_order", arguments, {"status": "ok"})
    if ended:
        run.end()
    return run


def send(pipeline, *runs):
    """Each arrives after the one before, and closes if it has ended."""
    for run in runs:
        pipeline.send(run.events)
        pipeline.wait(0.01)
    pipeline.wait(3)
    return runs


def live_through(pipeline, minutes):
    """As a running server does, which sees the time pass."""
    for _ in range(minutes):
        pipeline.wait(60)
        list(sweep(pipeline.ledger))
