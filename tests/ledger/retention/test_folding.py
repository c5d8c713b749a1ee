"""Expired runs are folded into counts, and the ladder cannot tell."""

import json
import random

import msgspec
import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.retention import folding, sweep
from cleanstretch.ledger.storage.store import Table, Tally
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.evidence import folding as planning
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from tests.ledger.evidence.test_recount import OTHER_KINDS, assert_projection_is_that_of_the_facts
from tests.ledger.revisions.test_tasks import counts, send, task
from tests.support import pauses, refunds
from tests.support.ladder import DAY, FIRST_START, SECOND, Agent, build, policy
from tests.support.pipeline import Pipeline
from tests.support.stored_sample import ask

BRIEF = "retention: {receipts: 1m, flagged: 1m}"


def rows_in(store, table):
    return sum(1 for _ in scan_all(store, table))


def figures(agent):
    """The ladder and the chart under every kind of bar, and for each release."""
    seen, text = [], agent.pipeline.context.policy_text
    for rung in ("approve", "notify"):
        for bar in ({}, {"require_outcomes": True}, {"faults_break": True}):
            agent.pipeline.context.use_policy(policy(rung, json.dumps(bar)), "policy")
            for release in ("", "v1", "v2"):
                query = LadderQuery(release=release, recent=3)
                seen.append(msgspec.to_builtins(get_ladder.handle(agent.caller, query)))
            for action in ("*", "refund_order"):
                seen.append(
                    ask(agent.pipeline, "GET", "/api/ladder/chart", agent="support-agent", action=action)
                )
    agent.pipeline.context.use_policy(text, "policy")
    return seen


@pytest.mark.parametrize("seed", range(2))
def test_no_figure_changes_also_after_later_reviews_and_a_carry_over(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(planning, "_LATEST_KEPT", 3)
    monkeypatch.setattr(sweep, "fold_expired", lambda ledger: [])
    chance, start = random.Random(seed), FIRST_START
    folded, whole = agents = Agent(tmp_path / "folded"), Agent(tmp_path / "whole")
    for rung, release in [("approve", "v1"), ("notify", "v1"), ("notify", "v2"), ("approve", "v2")]:
        runs = []
        for _ in range(40):
            start += chance.choice([0, 1, SECOND // 5, 7 * SECOND, 400 * SECOND] * 4 + [DAY // 2])
            kind = chance.choice(["clean", "clean", "read"] * 30 + OTHER_KINDS + ["incomplete"])
            runs.append(
                build(kind, start=start, release="v2" if seed % 2 and chance.random() < 0.2 else release)
            )
        passed = [run.trace_id for run in runs if chance.random() < 0.3]
        for agent in agents:
            agent.reload(policy(rung) + BRIEF)
            agent.pipeline.send([msgspec.structs.replace(event) for run in runs for event in run.events])
            agent.pipeline.settle()
            agent.outcome(True, *passed)
        found = [
            finding.id for run in whole.pipeline.receipts() for finding in run.findings if finding.fails_path
        ]
        for agent in agents:
            refunds.live_through(agent.pipeline, 2)
        list(folding.fold_expired(folded.pipeline.ledger))
        assert figures(folded) == figures(whole)
        for agent in agents:
            if found:
                agent.review("dismissed", findings=found[-2:])
    carry = {"agent": "support-agent", "from_release": "v1", "to_release": "v2", "reason": "The same prompt."}
    for agent in agents:
        ask(agent.pipeline, "POST", "/api/ladder/carry-overs", **carry)
    assert figures(folded) == figures(whole)
    assert rows_in(folded.store, Table.FACTS) < 0.95 * rows_in(whole.store, Table.FACTS)
    assert_projection_is_that_of_the_facts(folded.store)


def test_more_clean_runs_leave_no_more_evidence_and_none_counts_twice(tmp_path):
    agent, sizes = Agent(tmp_path, policy() + BRIEF), []
    for wave in (1, 2, 3):
        agent.does(*["clean"] * 100, every=SECOND)
        refunds.live_through(agent.pipeline, 2)
        rows = [rows_in(agent.store, table) for table in (Table.FACTS, Table.EVIDENCE)]
        sizes.append((*rows, agent.pipeline.counts(catalog.STORED_BYTES)["evidence",]))
        assert (agent.stretch(), len(agent.standing().recent)) == (100 * wave, 30)
    assert sizes[0][:2] == sizes[2][:2]
    assert sizes[2][2] - sizes[1][2] < 100 * 100
    assert len(agent.store.totals(Tally.EVIDENCE)) < 150

    again = build(start=agent.start, trace_id=next(scan_all(agent.store, Table.TRACES))[0])
    agent.pipeline.send(again.events)
    agent.pipeline.settle()
    assert (agent.stretch(), agent.pipeline.receipts()) == (300, [])


def test_a_task_that_paused_is_folded_as_one(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "_LATEST_KEPT", 1)
    agent = Agent(tmp_path, pauses.POLICY + BRIEF)
    for minute, decision in enumerate(["approved", "rejected", *["approved"] * 6]):
        send(agent, *task(decision, minute, f"chat-{minute}"))
    refunds.live_through(agent.pipeline, 2)
    assert (counts(agent), agent.stretch(), agent.standing().checked.runs) == ((1, 8), 6, 8)
    assert rows_in(agent.store, Table.FACTS) == 2 * 4


def test_a_failure_that_arrives_late_among_folded_runs_never_lengthens_the_stretch(tmp_path):
    agent = Agent(tmp_path, policy() + BRIEF)
    agent.does(*["clean"] * 100, every=SECOND)
    refunds.live_through(agent.pipeline, 2)
    agent.does("blind", start=FIRST_START + 20 * SECOND + 1)
    assert 60 <= agent.stretch() <= 80


@pytest.mark.parametrize(("size", "kept"), [("1GB", 2), ("1MB", 1)])
def test_an_old_id_is_forgotten_only_when_evidence_crowds_the_ledger(tmp_path, monkeypatch, size, kept):
    monkeypatch.setattr(folding, "_IDS_KEPT_SECONDS", 300)
    monkeypatch.setattr(folding, "_LARGEST_SHARE", 0.001)
    pipeline = Pipeline.in_folder(tmp_path, refunds.POLICY + f"retention: {{receipts: 1m, size: {size}}}")
    for minutes in (6, 2):
        refunds.send(pipeline, refunds.refund())
        refunds.live_through(pipeline, minutes)
    assert rows_in(pipeline.context.store, Table.TRACES) == kept
    assert sum(pipeline.counts(catalog.RUNS).values()) == 2
