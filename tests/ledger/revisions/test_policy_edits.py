"""A policy edit keeps the evidence."""

import signal
import time

import pytest

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions import regrading
from cleanstretch.ledger.revisions.policy_edits import SETTLING_SECONDS, regrade_next
from cleanstretch.ledger.tables import findings
from cleanstretch.server.api.ladder import CarryOver, carry_evidence
from tests.ledger.evidence.test_recount import DATA, requests_of
from tests.support.ladder import DAY, SECOND, Agent, policy
from tests.support.server import Served, eventually

ONE_MORE_TOOL = policy(refund="\n      list_orders: {effect: read}")


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def regrade(agent):
    agent.pipeline.wait(SETTLING_SECONDS)
    while regrade_next(agent.pipeline.ledger):
        pass


def test_the_stretch_comes_back_and_nothing_is_ready_until_every_run_has(agent):
    agent.does(*["clean"] * 25)
    agent.reload(ONE_MORE_TOOL)
    assert not regrade_next(agent.pipeline.ledger)  # Other processes may not have the policy yet.
    agent.pipeline.wait(SETTLING_SECONDS)
    regrade_next(agent.pipeline.ledger)
    assert agent.standing().reasons == [
        "the end of the regrade that the policy's edit started (20 of 25 runs so far)"
    ]
    regrade(agent)
    standing = agent.standing()
    assert (standing.stretch.runs, standing.ready, standing.regrading) == (25, True, None)


def test_an_edit_that_grades_the_same_starts_nothing(agent):
    agent.does("clean")
    agent.reload(policy("notify", bar="{runs: 9}") + "# A comment.\n")
    agent.pipeline.wait(SETTLING_SECONDS)
    assert not regrade_next(agent.pipeline.ledger)


def test_an_edit_that_is_undone_halfway_loses_nothing(agent):
    agent.does(*["clean"] * 25)
    agent.reload(ONE_MORE_TOOL)
    agent.pipeline.wait(SETTLING_SECONDS)
    regrade_next(agent.pipeline.ledger)
    agent.reload(policy())
    regrade(agent)
    assert agent.stretch() == 25


def test_what_it_finds_pages_nobody(agent):
    agent.start = agent.pipeline.ledger.clock()
    agent.does("clean")
    stricter = policy().replace("match: [order_id]", "match: [amount]")
    agent.reload(stricter + "webhook: {url: 'http://127.0.0.1:9/'}")
    regrade(agent)
    assert agent.standing().marks["line"] == 1
    assert not agent.pipeline.counts(catalog.WAITING_WEBHOOKS)
    raised = findings.last_crossing(
        agent.store, "support-agent", "production", "write_before_verify", "absence"
    )
    assert 0 < raised < agent.pipeline.ledger.clock() - 15 * 60 * SECOND


def test_a_carry_over_outlasts_it(agent):
    agent.does("clean", "clean")
    agent.does("clean", release="v2")
    carry_evidence.handle(agent.caller, CarryOver("support-agent", "v1", "v2", "A typo.", "support-lead"))
    agent.reload(ONE_MORE_TOOL)
    regrade(agent)
    assert agent.stretch() == 3


def test_it_says_for_good_what_could_not_be_brought_over(agent):
    agent.does("clean", "repeat")
    agent.expire_receipts()
    agent.does("clean")
    agent.reload(ONE_MORE_TOOL)
    regrade(agent)
    agent.does("clean")
    assert agent.stretch() == 2
    assert (
        agent.standing().notes[-1].startswith("2 runs of this release (1 failed) could not be brought over")
    )


def test_a_trace_that_cannot_be_graded_holds_back_no_other(agent, monkeypatch, caplog):
    broken = agent.does("clean", "clean", "clean")[1]
    real = regrading.regrade

    def failing(transaction, record, **options):
        if broken in record.runs:
            raise ZeroDivisionError
        real(transaction, record, **options)

    monkeypatch.setattr(regrading, "regrade", failing)
    agent.reload(ONE_MORE_TOOL)
    regrade(agent)
    assert (agent.stretch(), agent.standing().regrading) == (2, None)
    assert "could not be graded again" in caplog.text


def test_a_server_regrades_on_a_reload_and_on_a_start(tmp_path):
    rules = tmp_path / "policy.yaml"
    text = (DATA / "policies/support.yaml").read_text() + "environments: {production: ['*']}\n"
    rules.write_text(text)

    def edit(tool):
        rules.write_text(text.replace("    tools:\n", f"    tools:\n      {tool}: {{effect: read}}\n", 1))

    def rubric_with_the_stretch(but=None):
        row = server.get("/api/ladder?action=refund_order")["actions"][0]
        return row["stretch"]["runs"] == 1 and row["rubric_hash"] != but and row["rubric_hash"]

    with Served(tmp_path, "--policy", rules, "--close-grace", "0.1") as server:
        for body in requests_of("clean", 1, time.time_ns() - DAY):
            server.export(body)
        first = eventually(rubric_with_the_stretch)
        edit("list_invoices")
        server.process.send_signal(signal.SIGHUP)
        second = eventually(lambda: rubric_with_the_stretch(but=first))
        server.kill()
        edit("list_parcels")
        server.start()
        eventually(lambda: rubric_with_the_stretch(but=second))
