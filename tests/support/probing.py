"""Runs the probe job on a `Pipeline`, whose clock stands still unless it is moved."""

import asyncio
import json

from cleanstretch.server.probes.probing import run_probes
from tests.support.pipeline import Pipeline
from tests.support.spans import RunBuilder

TOOLS = {"get_ticket": {"effect": "read"}, "create_ticket": {"effect": "write"}}


def policy_with(target, probe, *, redact=None, **outcomes):
    probes = {"created": {"target": "tracker", "after": "create_ticket"} | probe}
    agent = {"tools": TOOLS, "outcomes": {"targets": {"tracker": target}, "probes": probes} | outcomes}
    return json.dumps({"version": 1, "agents": {"support-agent": agent}, "redact": redact or {}})


def creating(request="r1", answer="That is all.", environment="production", arguments=None, **fields):
    run = RunBuilder(environment=environment)
    run.call("create_ticket", {"request": request} | (arguments or {}), {"status": "ok"}, **fields)
    run.end(answer)
    return run


def probe_round(pipeline, after=0):
    pipeline.wait(after)
    asyncio.run(run_probes(pipeline.context))


def probed(pipeline: Pipeline, run):
    """The receipt once the run has closed, and its probes have used up their retries."""
    pipeline.send(run.events)
    probe_round(pipeline, 3)
    probe_round(pipeline, 30)
    return pipeline.ledger.run(run.run_id)
