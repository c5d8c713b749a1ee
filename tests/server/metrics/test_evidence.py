import re
from pathlib import Path

import pytest

from cleanstretch.ledger.evidence.marks import ActionFact, Fact
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables.facts import replace_fact
from cleanstretch.server.api.ladder import LadderQuery, get_ladder
from cleanstretch.server.api.tools import ToolQuery, list_tools
from tests.support.ladder import FIRST_START, SECOND, Agent
from tests.support.metrics import scraped
from tests.support.spans import RunBuilder

WHO = {"agent": "support-agent", "environment": "production"}
REFUND = {"agent": "support-agent", "action": "refund_order"}


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def scrape(agent):
    families = scraped(agent.pipeline.ledger)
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


def test_counters_that_alerts_watch_exist_before_the_first_run(agent):
    deploy = Path(__file__).parents[3] / "deploy/prometheus"
    rules = (deploy / "alerts.yml").read_text().split("-pipeline")[0] + (deploy / "recording.yml").read_text()
    rising = set(re.findall(r"(?:increase|rate)\((cleanstretch_\w+)", rules)) - {catalog.PROBE_ERRORS.name}
    assert catalog.CRASHED_RUNS.name in rising
    assert rising <= {name for name, _ in scrape(agent)}
    assert value(agent, "rung", **WHO | REFUND) == 2


def test_a_first_crossing_shows_at_once_in_any_environment(agent):
    line = WHO | {"environment": "staging", "detector": "write_before_verify"}
    assert value(agent, "findings_total", **line, severity="line") == 0
    agent.does("blind", environment="staging")
    assert value(agent, "findings_total", **line, severity="line") == 1
    assert value(agent, "last_line_crossing_timestamp_seconds", **line, basis="absence") > 0


def test_releases_add_no_series(agent):
    agent.does("clean", "repeat", "error", release="v1")
    before = scrape(agent).keys()
    agent.does("clean", "repeat", "error", release="v2")
    assert scrape(agent).keys() == before


def test_a_label_keeps_its_quotes_and_backslashes(agent):
    run = RunBuilder(start=FIRST_START)
    run.call(tool := 'a",le="" \\n', {}, "ok")
    agent.pipeline.send(run.end())
    agent.pipeline.settle()
    assert value(agent, "tool_duration_seconds_bucket", **WHO, tool=tool, le="+Inf") == 1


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
