import re
from pathlib import Path

import pytest

from cleanstretch.ledger.evidence.marks import ActionFact, Fact
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables.facts import replace_fact
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from cleanstretch.server.api.tools import ToolQuery, list_tools
from cleanstretch.server.metrics.exposition import LedgerCollector
from tests.support.ladder import FIRST_START, SECOND, Agent
from tests.support.spans import RunBuilder

WHO = {"agent": "support-agent", "environment": "production"}
REFUND = {"agent": "support-agent", "action": "refund_order"}


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def scrape(agent):
    families = LedgerCollector(agent.pipeline.ledger).collect()
    return {
        (one.name, frozenset(one.labels.items())): one.value for family in families for one in family.samples
    }


def value(agent, name, /, **labels):
    return scrape(agent)[f"cleanstretch_{name}", frozenset(labels.items())]


def test_the_gauges_follow_the_ladder(agent):
    agent.does("clean", "blind", "clean", "clean")
    agent.does("clean", environment="staging")
    series = WHO | REFUND
    assert value(agent, "clean_stretch_runs", **series) == 2
    assert value(agent, "clean_stretch_runs", **series | {"environment": "staging"}) == 1
    assert value(agent, "clean_stretch_seconds", **series) == 60
    assert value(agent, "rung", **series) == 2
    assert value(agent, "failure_rate_bound", **REFUND) == agent.standing().failure_rate.bound
    assert value(agent, "last_stretch_break_timestamp_seconds", **series) > 0
    assert value(agent, "promotion_ready", **REFUND) == 0
    agent.review("dismissed")
    assert value(agent, "last_stretch_break_timestamp_seconds", **series) == 0
    assert value(agent, "promotion_ready", **REFUND) == 1
    assert value(agent, "run_verdicts", **WHO, path="pass", outcome="unknown") == 4


def test_a_late_outcome_is_a_break_when_it_arrives(agent):
    (run,) = agent.does("clean")
    closed = value(agent, "last_run_timestamp_seconds", **WHO)
    agent.pipeline.wait(7200)
    agent.outcome(False, run)
    assert value(agent, "last_stretch_break_timestamp_seconds", **WHO | REFUND) > closed + 7200
    assert value(agent, "last_run_timestamp_seconds", **WHO) == closed


def test_series_exist_before_the_first_run_and_releases_add_none(agent):
    before = scrape(agent).keys()
    for release in ("v1", "v2", "v3"):
        agent.does("clean", "repeat", "error", release=release)
    assert {name for name, _ in scrape(agent).keys() - before} <= {
        catalog.STORED_BYTES.name,
        catalog.UNKNOWN_RUNS.name,
    }
    rules = (Path(__file__).parents[3] / "deploy/prometheus/alerts.yml").read_text().split("-pipeline")[0]
    alerted = set(re.findall(r"(?<![:.])\bcleanstretch_[a-z_]+", rules)) - {catalog.PROBE_ERRORS.name}
    assert alerted <= {name for name, _ in before}


def test_tools_are_totalled_once(agent):
    (repeated,) = agent.does("repeat")
    run = RunBuilder(start=FIRST_START)
    run.call("add_note", {}, None, failed=True, error="ValidationError: 1 validation error: text is required")
    run.call("add_note", {"text": "a"}, None, failed=True, error="403 Forbidden")
    agent.pipeline.send(run.end())
    agent.pipeline.settle()
    agent.outcome(True, repeated)
    tools = {one.tool: one for one in list_tools.handle(agent.caller, ToolQuery()).tools}
    note, read = tools["add_note"], tools["get_order"]
    assert (note.calls, note.errors, note.denied, note.rejected_arguments) == (2, 1, 1, 1)
    assert (read.calls, read.repeats, read.timed_calls, read.seconds) == (2, 1, 2, pytest.approx(0.018))
    assert list_tools.handle(agent.caller, ToolQuery(environment="staging")).tools == []
    assert value(agent, "run_calls_bucket", **WHO, le="2.0") == 1
    assert value(agent, "tokens_total", **WHO, direction="input") == 700


def test_ten_times_the_runs_read_no_more_rows(tmp_path):
    def rows_read(runs):
        agent = Agent(tmp_path / str(runs))
        rubric = agent.standing().rubric_hash

        def fill(transaction):
            for number in range(runs):
                start = FIRST_START + number * (200 * SECOND // runs)
                refund = ActionFact("refund_order", "approve", done=True, overruled=number == runs // 10)
                fact = Fact(str(number), *WHO.values(), "v1", rubric, start, start, "unknown", [refund])
                replace_fact(transaction, f"{start:016x}", None, fact)

        def counting(method):
            def call(*arguments, **options):
                read.append(len(rows := method(*arguments, **options)))
                return rows

            return call

        agent.pipeline.ledger.transact(fill)
        read = []
        agent.store.scan, agent.store.totals = counting(agent.store.scan), counting(agent.store.totals)
        assert get_ladder.handle(agent.caller, LadderQuery()).actions[0].stretch.runs == runs * 9 // 10 - 1
        scrape(agent)
        return sum(read)

    assert rows_read(5000) < 1.2 * rows_read(500)
