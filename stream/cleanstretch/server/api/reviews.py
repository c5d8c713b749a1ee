"""What people do with runs: review crossings, read a weekly sample, and label what they read."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from cleanstretch.ledger.evidence.actions import PRODUCTION
from cleanstretch.ledger.evidence.marks import CHECKED_CLEAN, WHOLE_AGENT
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions import draws, reviews
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.revisions.reviews import CrossingFilter, ReviewState
from cleanstretch.ledger.tables import counters, findings, labels
from cleanstretch.ledger.tables.evidence.sample import labelled_in_week, weekly_sample
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.labels import RunLabel, StepLabel
from cleanstretch.ledger.tables.records import RaisedFinding
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, NotFoundError, RefusedError, StorageError
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.ladder import action_named, agent_named
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch.server.api.owners import Owner, Prose, owner_of, prose, reason_of
from cleanstretch_detectors.finding import Review, Verdict

_CROSSINGS_READ_PER_PAGE = 20_000
_REVIEWS_PER_COMMIT = 200
_RUNS_READ_PER_DRAW = 10_000
_PageSize = Annotated[int, Meta(ge=1, le=1000)]


class CrossingQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    environment: str = ""
    detector: str = ""
    limit: _PageSize = 100
    cursor: str = ""


class Crossings(Struct):
    crossings: list[RaisedFinding]
    total: int
    next: str | None


class ReviewRequest(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Give one of `findings`, `run_id` and `all`."""

    decision: Literal["confirmed", "dismissed"]
    reason: Prose
    owner: Owner = ""
    findings: Annotated[list[str], Meta(max_length=limits.REVIEWED_FINDINGS)] = []
    run_id: str = ""
    """Its unreviewed lines and faults."""
    all: bool = False
    """Every unreviewed crossing that has the agent, environment and detector given here."""
    agent: str = ""
    environment: str = ""
    detector: str = ""
    expected: ReviewState | None = None
    """The state in which the reviewer saw the `findings`. If another review has changed it, the answer is 409."""


class Reviewed(Struct):
    decisions: list[Decision]


class SampleQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    week: date | None = None
    """Any day in it. By default this week."""
    agent: str = ""
    environment: str = PRODUCTION
    size: Annotated[int, Meta(ge=1, le=100)] = 20
    action: str = ""


class SampledRun(Struct):
    run_id: str
    agent: str
    start_ns: int
    path: Verdict
    outcome: Verdict
    calls: int
    labels: list[RunLabel]
    displaced: bool = False
    """Later runs took its place, and it is listed for its label. Without these, the sample is even over the week."""


class Sample(Struct):
    week: date
    """Its Monday, in UTC."""
    runs: list[SampledRun]


class LabelRequest(Struct, forbid_unknown_fields=True, omit_defaults=True):
    run_id: str
    label: Literal["good", "bad"] | None = None
    note: Prose = ""
    steps: list[StepLabel] = []
    owner: Owner = ""


class LabelQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    run_id: str = ""
    limit: _PageSize = 100
    cursor: str = ""


class Labels(Struct):
    labels: list[RunLabel]
    next: str | None


@operation("GET", "/api/crossings", "read")
def list_crossings(caller: Caller, query: CrossingQuery) -> Crossings:
    """Unreviewed crossings, newest first, in open runs too. Pass `next` as `cursor` to go on."""
    store, wanted = caller.context.store, CrossingFilter(query.agent, query.environment, query.detector)
    counts = counters.series(store, catalog.UNREVIEWED_CROSSINGS)
    total = int(sum(count for who, count in counts.items() if wanted.allows(*who[:3])))
    page, last = Crossings([], total, None), None
    for read, (cursor, raised) in enumerate(findings.unreviewed(store, query.cursor) if total else ()):
        matches = wanted.matches(raised)
        if read == _CROSSINGS_READ_PER_PAGE or (matches and len(page.crossings) == query.limit):
            page.next = last
            break
        if matches:
            page.crossings.append(raised)
        last = cursor
    return page


@operation("POST", "/api/reviews", "review")
def review_findings(caller: Caller, request: ReviewRequest) -> Reviewed:
    """Confirms or dismisses findings. A dismissal restores the stretch, and a later review replaces it."""
    verdict = Review(request.decision, owner_of(caller, request.owner), reason_of(caller, request.reason), 0)
    wanted = CrossingFilter(request.agent, request.environment, request.detector)
    if [bool(request.findings), bool(request.run_id), request.all].count(True) != 1:
        raise InputError("Say what to review: findings by their ids, one run, or all unreviewed crossings.")
    if any(wanted) and not request.all:
        raise InputError("An agent, environment or detector narrows `all`, and nothing else.")
    ledger = caller.context.ledger
    if request.findings:
        ids = [one.strip().lower() for one in request.findings]
        work = partial(
            reviews.review, finding_ids=ids, verdict=verdict, named=True, expected=request.expected
        )
        return Reviewed(ledger.transact(work))
    if request.run_id:
        chosen = iter(
            ledger.transact(lambda transaction: reviews.unreviewed_in_run(transaction, request.run_id))
        )
    else:
        chosen = (
            raised.finding.id for _, raised in findings.unreviewed(ledger.store) if wanted.matches(raised)
        )
    decisions = []
    while some := list(islice(chosen, _REVIEWS_PER_COMMIT)):
        decisions += ledger.transact(partial(reviews.review, finding_ids=some, verdict=verdict, named=False))
    return Reviewed(decisions)


@operation("GET", "/api/sample", "read")
def get_sample(caller: Caller, query: SampleQuery) -> Sample:
    """A random sample of a week's runs, whatever their verdicts. It is the same for everyone who asks.

    With `agent` and `action`, it is of that action's clean production runs that nothing has checked, in the present
    release. Either way the draw is recorded, so that a label on one of these runs counts on the ladder.
    """
    ledger = caller.context.ledger
    day = query.week or datetime.fromtimestamp(ledger.clock() / 1e9, UTC).date()
    monday = day - timedelta(day.weekday())
    if query.action:
        return Sample(monday, [_sampled(ledger, run) for run in _draw_for_action(caller, query)])
    drawn = weekly_sample(ledger.store, monday, query.environment, query.agent, query.size)
    labelled = labelled_in_week(ledger.store, monday, query.environment, query.agent)
    runs = []
    for run_id in dict.fromkeys([*drawn, *labelled]):
        with suppress(NotFoundError):  # Its receipt has passed retention.
            runs.append(ledger.run(run_id))
    with suppress(StorageError):  # While the disk is full, people can still read the runs.
        ledger.transact(lambda transaction: draws.record_draw(transaction, runs, WHOLE_AGENT))
    return Sample(monday, [_sampled(ledger, run, displaced=run.run_id not in drawn) for run in runs])


def _draw_for_action(caller: Caller, query: SampleQuery) -> list[Receipt]:
    if not query.agent or query.week or query.environment != PRODUCTION:
        raise InputError(
            "A draw for an action takes its `agent`, and is from all of its weeks in production."
        )
    ladder = agent_named(caller, query.agent)
    action = action_named(ladder, query.action).name
    evidence = ladder.evidence(PRODUCTION, ladder.release)
    counts = evidence.counts(action)
    shuffled = (
        evidence.shuffled(action, _RUNS_READ_PER_DRAW) if counts["clean"] > counts[CHECKED_CLEAN] else []
    )
    return caller.context.ledger.transact(
        lambda transaction: draws.draw_unchecked(transaction, shuffled, action, query.size)
    )


def _sampled(ledger: Ledger, run: Receipt, *, displaced: bool = False) -> SampledRun:
    given = labels.of_run(ledger.store, run.trace_id, run.run_id)
    return SampledRun(
        run.run_id, run.agent, run.start_ns, run.path, run.outcome, len(run.steps), given, displaced
    )


@operation("POST", "/api/runs/{run_id}/labels", "review")
def label_run(caller: Caller, request: LabelRequest) -> RunLabel:
    """Records what a reviewer thinks of a run and its steps. What is left out stays as it was. No verdict changes."""
    ledger, owner = caller.context.ledger, owner_of(caller, request.owner)
    if request.label is None and not request.steps:
        raise InputError("Give `label` (good or bad), `steps`, or both.")
    run = ledger.run(request.run_id)
    if run.open:
        raise RefusedError("This run is still going. Label it when it has closed.")
    calls = {step.index: step.span_id or step.call_id for step in run.steps}
    unlabelled = set(calls)
    for one in request.steps:
        if one.step not in unlabelled:
            problem = (
                "is labelled twice" if one.step in calls else f"is not among the run's {len(calls)}, from 0"
            )
            raise InputError(f"Step {one.step} {problem}.")
        unlabelled.remove(one.step)
    label = RunLabel(
        run_id=run.run_id,
        trace_id=run.trace_id,
        agent=run.agent,
        revision=run.revision,
        owner=owner,
        at_ns=ledger.clock(),
        label=request.label,
        note=prose(caller, request.note),
        steps=[replace(one, call=calls[one.step]) for one in request.steps],
    )
    return ledger.transact(lambda transaction: draws.add_label(transaction, label, run))


@operation("GET", "/api/labels", "read")
def list_labels(caller: Caller, query: LabelQuery) -> Labels:
    """Reviewers' labels, of one run or of all. Pass `next` as `cursor` to go on."""
    store = caller.context.store
    if query.run_id:
        run = caller.context.ledger.run(query.run_id)
        return Labels(labels.of_run(store, run.trace_id, run.run_id), None)
    found = labels.page(store, limit=query.limit + 1, after=query.cursor)
    page = found[: query.limit]
    return Labels([label for _, label in page], page[-1][0] if len(found) > query.limit else None)
