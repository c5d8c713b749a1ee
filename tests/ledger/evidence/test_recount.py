"""Whatever happened on the way, the evidence equals a recount from the receipts."""

import gzip
import json
import random
import re
import time
from pathlib import Path

import msgspec
import pytest

from cleanstretch.ledger.context import open_folder
from cleanstretch.ledger.storage.store import Table, Tally
from cleanstretch.ledger.storage.transaction import Transaction, scan_all
from cleanstretch.ledger.tables.evidence.projection import project
from cleanstretch.ledger.tables.facts import FACT
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.ladder import Ladder, LadderQuery, get_ladder
from tests.support.ladder import DAY, FIRST_START, SECOND, Agent, build, policy
from tests.support.server import Served, eventually, fetch

DATA = Path(__file__).parents[2] / "data"
OTHER_KINDS = ["blind", "leak", "claim", "repeat", "edited", "rejected", "error", "crash", "read", "note"]


def recount(receipts, action, *, outcomes=False, faults_break=False):
    """The definition, run by run, with none of the ledger's code."""
    stretch, failures, clean, own = [], 0, 0, 0
    early_crashes = sum(
        run.crashed and not any(step.action for step in run.steps + run.proposals) for run in receipts
    )
    for run in sorted(receipts, key=lambda run: (run.start_ns, run.run_id)):
        calls = [step for step in run.steps + run.proposals if step.action and action in ("*", step.action)]
        standing = [finding for finding in run.findings if finding.fails_path]
        lines = [finding for finding in standing if finding.severity == "line"]
        if any(line.tool not in ("refund_order", "add_note") for line in lines):
            stretch = []
        if action != "*" and not calls and action not in [one.tool for one in run.findings + run.checks]:
            continue
        own += 1
        overruled = any(step.approval and step.approval.decision != "approved" for step in calls)
        broken = lines or overruled or run.outcome == "fail"
        done = action == "*" or any(step.status == "ok" for step in calls)
        if broken or standing or run.crashed:
            failures += 1
            stretch = [] if broken or faults_break else stretch
        elif run.path == "pass" and done and (run.outcome == "pass" or not outcomes):
            clean += 1
            stretch.append(run.start_ns)
    if action != "*" and own:
        failures += round(early_crashes * own / (len(receipts) - early_crashes))
    return len(stretch), (stretch[-1] - stretch[0]) / SECOND if stretch else 0, failures, failures + clean


def runs_of(release, receipts):
    """With those since its first that lost their release's name with their spans. None of these is clean."""
    own = [run for run in receipts if run.release == release]
    first = min((run.start_ns, run.run_id) for run in own)
    strays = [run for run in receipts if run.release != release and not run.complete]
    return own + [run for run in strays if (run.start_ns, run.run_id) > first]


def figures(standing):
    stretch, rate = standing.stretch, standing.failure_rate
    return stretch.runs, stretch.seconds, rate.failures, rate.runs


def assert_projection_is_that_of_the_facts(store):
    fresh = Transaction(store)
    for key, row in scan_all(store, Table.FACTS):
        project(fresh, key, FACT.decode(row), present=True)
    assert dict(scan_all(store, Table.EVIDENCE)) == fresh.changes.writes[Table.EVIDENCE]
    assert store.totals(Tally.EVIDENCE) == fresh.changes.additions[Tally.EVIDENCE]


@pytest.mark.parametrize("seed", range(8))
def test_after_late_spans_late_outcomes_reviews_and_restarts(tmp_path, seed):
    chance, agent = random.Random(seed), Agent(tmp_path)
    start, runs = FIRST_START, []
    for _ in range(40):
        # Gaps of every size, so that a break falls inside a second, five minutes and a day of clean runs.
        start += chance.choice([0, 1, SECOND // 5, 7 * SECOND, 400 * SECOND, DAY // 3])
        runs.append(build("clean" if chance.random() < 0.75 else chance.choice(OTHER_KINDS), start=start))
    batches = []
    for run in runs:
        events, cut = chance.sample(run.events, len(run.events)), chance.choice([0, 0, 1, 3])
        batches += [events[cut:], events[:cut], chance.choice([[], events])]
    chance.shuffle(batches)

    def compare():
        agent.pipeline.settle()
        receipts = runs_of("v1", agent.pipeline.receipts())
        for outcomes, faults_break in ((False, False), (True, False), (False, True)):
            keys = json.dumps({"require_outcomes": outcomes, "faults_break": faults_break})
            agent.reload(policy(bar=keys))
            for standing in get_ladder.handle(agent.caller, LadderQuery(release="v1")).actions:
                expected = recount(receipts, standing.action, outcomes=outcomes, faults_break=faults_break)
                assert figures(standing) == expected, standing.action
        assert_projection_is_that_of_the_facts(agent.store)

    for number, batch in enumerate(filter(None, batches), 1):
        agent.pipeline.journal(batch)
        luck = chance.random()
        if luck < 0.1:
            agent.pipeline.restart()
        elif luck < 0.4:
            agent.pipeline.settle()
        elif luck < 0.7:
            agent.outcome(chance.random() < 0.9, chance.choice(runs).trace_id)
        elif found := [one.id for run in agent.pipeline.receipts() for one in run.findings]:
            agent.review(chance.choice(["dismissed"] * 3 + ["confirmed"]), findings=[chance.choice(found)])
        if number % 25 == 0:
            compare()
    compare()
    assert agent.pipeline.ledger.run(runs[-1].run_id).complete
    assert sum(agent.standing("*").marks.values()) == len(runs)


def requests_of(name, number, start):
    """A capture as a trace and a conversation of its own that starts then, one span a request."""
    text = gzip.decompress((DATA / f"traces/pydantic-ai/{name}.otlp.jsonl.gz").read_bytes()).decode()
    lines = re.sub(r'conversation.id", ?"value": ?{"stringValue": ?"', rf"\g<0>{number}", text).splitlines()
    spans = [
        (resource, scope, span)
        for line in lines
        for resource in json.loads(line)["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]
    shift = start - min(int(span["startTimeUnixNano"]) for _, _, span in spans)
    for resource, scope, span in spans:
        times = {key: str(int(span[key]) + shift) for key in ("startTimeUnixNano", "endTimeUnixNano")}
        moved = scope | {"spans": [span | times | {"traceId": f"{number + 1:032x}"}]}
        yield json.dumps({"resourceSpans": [resource | {"scopeSpans": [moved]}]}).encode()


def test_after_a_real_server_is_killed(tmp_path):
    chance, first = random.Random(1), time.time_ns() - DAY
    names = ["clean"] * 3 + ["blind_write", "clean", "repeat", "false_claim"] + ["clean"] * 5
    bodies = [
        body for at, name in enumerate(names) for body in requests_of(name, at, first + at * 90 * SECOND)
    ]
    chance.shuffle(bodies)
    rules = tmp_path / "policy.yaml"
    rules.write_text((DATA / "policies/support.yaml").read_text() + "environments: {production: ['*']}\n")

    def all_closed():
        runs = server.runs()
        return len(runs) == len(names) and not server.metric("cleanstretch_open_traces") and runs

    with Served(tmp_path, "--policy", rules) as server:
        half = len(bodies) // 2
        assert {server.export(body) for body in bodies[:half]} == {200}
        server.kill()
        server.start()
        assert {server.export(body) for body in bodies[half - 5 :]} == {200}
        eventually(all_closed)
        review = {"decision": "dismissed", "owner": "support-lead", "reason": "The refund went through."}
        assert fetch(f"{server.web}/api/reviews", review | {"run_id": f"{7:032x}"})[0] == 200
        assert fetch(f"{server.web}/api/runs/{5:032x}/outcome", {"check": "paid", "passed": False})[0] == 200
        server.kill()
        server.start()
        receipts = msgspec.convert(eventually(all_closed), list[Receipt])
        standings = msgspec.convert(server.get("/api/ladder"), Ladder).actions
        assert [(one.action, one.stretch.runs) for one in standings] == [("*", 6), ("refund_order", 5)]
        for standing in standings:
            assert figures(standing) == recount(receipts, standing.action)
        labels = {"environment": "production", "action": "refund_order"}
        assert server.metric("cleanstretch_clean_stretch_runs", **labels) == 5
    assert_projection_is_that_of_the_facts(open_folder(server.data).store)
