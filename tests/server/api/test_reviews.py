from collections import Counter
from datetime import UTC, datetime

import pytest

from cleanstretch.ledger.evidence.marks import Fact
from cleanstretch.ledger.tables.evidence.sample import weekly_sample
from cleanstretch.ledger.tables.facts import replace_fact
from cleanstretch.ledger.tables.labels import StepLabel
from cleanstretch.model.errors import InputError, NotFoundError, RefusedError
from cleanstretch.server.api.ladder import HistoryQuery, get_history
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from cleanstretch.server.api.reviews import (
    CrossingQuery,
    LabelQuery,
    LabelRequest,
    SampleQuery,
    get_sample,
    label_run,
    list_crossings,
    list_labels,
)
from tests.support.ladder import DAY, FIRST_START, SECOND, Agent, build

FIRST_DAY = datetime.fromtimestamp(FIRST_START / 1e9, UTC).date()


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def crossings(agent, **query):
    return list_crossings.handle(agent.caller, CrossingQuery(**query))


def test_a_dismissal_restores_the_stretch_and_can_be_taken_back(agent):
    _, crossed, _ = agent.does("clean", "blind", "clean")
    (decision,) = agent.review("dismissed", run_id=crossed)
    receipt = agent.pipeline.ledger.run(crossed)
    assert (agent.stretch(), receipt.path, receipt.findings[0].review.by) == (3, "pass", "support-lead")
    assert agent.review("dismissed", findings=[decision.finding.upper()]) == []
    agent.outcome(True, crossed)
    assert agent.stretch() == 3
    agent.review("confirmed", findings=[decision.finding])
    assert (agent.stretch(), crossings(agent).total) == (1, 0)
    kinds = [one.kind for one in get_history.handle(agent.caller, HistoryQuery()).decisions]
    assert kinds == ["confirmed", "held", "dismissed", "lifted", "held"]


def test_a_review_of_what_someone_else_has_reviewed_since_is_a_conflict(agent):
    agent.does("blind", "blind")
    ids = [one.finding.id for one in crossings(agent).crossings]
    for recorded in (1, 0):  # The same request again is no conflict.
        assert len(agent.review("confirmed", findings=ids[1:], expected="unreviewed")) == recorded
    for some, what in ((ids[1:], "this"), (ids, "one of these")):
        with pytest.raises(RefusedError, match=f"support-lead has already confirmed {what} "):
            agent.review("dismissed", findings=some, expected="unreviewed")
    assert crossings(agent).total == 1
    (decision,) = agent.review("dismissed", findings=ids[1:], expected="confirmed")
    assert decision.overruled == "support-lead"


def test_a_crossing_blocks_and_can_be_dismissed_while_its_run_is_open(agent):
    agent.does("clean", "clean", "clean")
    run = build("blind", start=agent.start + SECOND)
    agent.pipeline.send(run.events[:-1])
    agent.pipeline.wait(5)
    assert agent.pipeline.ledger.run(run.trace_id).open
    assert agent.standing().reasons == ["a review of 1 unreviewed crossing in production"]
    assert len(agent.review("dismissed", run_id=run.trace_id)) == 1
    agent.pipeline.send(run.events[-1:])
    agent.pipeline.settle()
    assert (agent.stretch(), agent.standing().ready) == (4, True)


def test_evidence_and_reviews_outlive_the_receipts(agent):
    first, *_ = agent.does("clean", "blind", "leak", "clean")
    label_run.handle(
        agent.caller, LabelRequest(first, "good", "It quotes the customer.", owner="support-lead")
    )
    before = agent.standing()
    agent.expire_receipts()
    assert agent.standing() == before
    assert len(agent.review("dismissed")) == 2
    assert (agent.stretch(), agent.stretch("*"), agent.standing().ready) == (3, 4, True)
    assert get_sample.handle(agent.caller, SampleQuery(FIRST_DAY)).runs == []
    assert [(one.label, one.note) for one in list_labels.handle(agent.caller, LabelQuery()).labels] == [
        ("good", "")
    ]


def test_crossings_are_paged_and_reviewed_in_bulk_by_the_same_filter(agent):
    agent.does("blind", "leak", "blind", "blind", "repeat")
    agent.does("blind", environment="staging")
    wanted = {"environment": "production", "detector": "write_before_verify"}
    first = crossings(agent, limit=2, **wanted)
    rest = crossings(agent, limit=2, cursor=first.next, **wanted)
    assert (first.total, len(rest.crossings), rest.next) == (3, 1, None)
    listed = {one.finding.id for one in first.crossings + rest.crossings}
    assert {one.finding for one in agent.review("confirmed", all=True, **wanted)} == listed
    assert crossings(agent).total == len(crossings(agent).crossings) == 2


def test_a_review_that_names_a_wrong_finding_records_nothing(agent):
    agent.does("blind")
    real = crossings(agent).crossings[0].finding.id
    with pytest.raises(NotFoundError, match="nope"):
        agent.review("dismissed", findings=[real, "nope"])
    for unclear in ({"agent": "support-agent"}, {"findings": [real], "all": True}):
        with pytest.raises(InputError, match="what to review"):
            agent.review("dismissed", **unclear)
    assert crossings(agent).total == 1


def test_the_sample_has_passing_runs_of_that_week_with_their_labels(agent):
    runs = agent.does("clean", "blind", "clean")
    agent.does("clean", every=7 * DAY)
    steps = [StepLabel(1, necessary=False)]
    for label in ("good", "bad"):
        label_run.handle(agent.caller, LabelRequest(runs[0], label, steps=steps, owner="support-lead"))
    sample = get_sample.handle(agent.caller, SampleQuery(FIRST_DAY))
    assert (sample.week.weekday(), {run.run_id for run in sample.runs}) == (0, set(runs))
    ((label,),) = [run.labels for run in sample.runs if run.labels]
    call = agent.pipeline.ledger.run(runs[0]).steps[1].span_id
    assert (label.label, label.steps) == ("bad", [StepLabel(1, necessary=False, call=call)])
    assert agent.stretch("*") == 2
    for wrong in ([StepLabel(2)], steps * 2, []):
        with pytest.raises(InputError):
            label_run.handle(agent.caller, LabelRequest(runs[0], steps=wrong, owner="support-lead"))


def test_the_sample_is_even_over_runs_and_shared_between_agents(agent):
    def fill(transaction):
        # Half of the runs come in one second, where a sample by time would miss them.
        for number in range(2010):
            start = FIRST_START + (number if number < 1000 else number * 10 * SECOND)
            name = "busy" if number < 2000 else "quiet"
            fact = Fact(str(number), name, "production", "v1", "", start, start, "unknown")
            replace_fact(transaction, f"{start:016x}{number}", None, fact)

    agent.pipeline.ledger.transact(fill)
    monday = get_sample.handle(agent.caller, SampleQuery(FIRST_DAY, size=1)).week
    drawn = Counter(int(one) // 1000 for one in weekly_sample(agent.store, monday, "production", "", 110))
    assert (drawn[2], drawn.total()) == (10, 110)
    assert 35 <= drawn[0] <= 65


def test_a_label_keeps_what_the_reviewer_said_before_and_leaves_out_now(agent):
    (run_id,) = agent.does("clean")

    def label(*given, **more):
        kept = label_run.handle(agent.caller, LabelRequest(run_id, *given, owner="support-lead", **more))
        return kept.label, kept.note, [(one.step, one.necessary, one.right_tool) for one in kept.steps]

    label(steps=[StepLabel(1, necessary=False)])
    assert label("bad", "Curt.") == ("bad", "Curt.", [(1, False, None)])
    report_outcome.handle(agent.caller, OutcomeReport(run_id, "refunded", True))
    steps = [StepLabel(1, right_tool=True), StepLabel(0, necessary=True)]
    assert label(steps=steps) == ("bad", "Curt.", [(0, True, None), (1, False, True)])
    assert label("good", steps=[StepLabel(1)]) == ("good", "Curt.", [(0, True, None)])
    assert label("good", "Brief.")[1] == "Brief."
