"""An action's past, day by day."""

from collections.abc import Collection
from datetime import date, timedelta

from msgspec import Struct
from msgspec.structs import asdict

from cleanstretch.ledger.evidence.actions import Action
from cleanstretch.ledger.evidence.marks import FAILURES, Mark, breaking
from cleanstretch.ledger.ladder.causes import detectors_of
from cleanstretch.ledger.ladder.standings import AgentLadder, covers
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.tables import history
from cleanstretch.ledger.tables.evidence.projection import DAY, Failure
from cleanstretch.ledger.tables.evidence.reading import latest_failures, marks_by_day
from cleanstretch.ledger.tables.evidence.releases import running
from cleanstretch.ledger.tables.evidence.rollouts import Rollout, rollouts
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.model import limits

_OTHER_FAILURES = 20


class Day(Struct):
    day: date
    """In UTC. A day with no run of the action is left out."""
    marks: dict[Mark, int]
    stretch_runs: int
    rung: str
    release: str
    """The release at the end of the day. `stretch_runs` and `rung` are also as of then."""
    new_release: bool


class Failed(Failure):
    detectors: list[str] = []
    """The detectors behind a `line` or a `fault`."""


class Chart(Struct):
    """An action's history. Each list is oldest first."""

    days: list[Day]
    breaks: list[Failed]
    decisions: list[Decision]
    """Decisions on the action's rung, and the agent's carry-overs."""
    releases: list[Rollout] = []
    other_failures: list[Failed] = []
    """The latest failures that count in the failure rate, but break no stretch."""
    holds: list[Decision] = []
    """Holds that were placed or lifted on the action, its tool or its agent."""


def chart(ledger: Ledger, ladder: AgentLadder, action: Action, environment: str, days: int) -> Chart:
    """The chart of the action's last `days` days that had a run."""
    store, who, bar = ladder.store, (ladder.agent, environment), action.bar
    by_day = marks_by_day(store, *who, action.name)
    shown = sorted(by_day)[-days:]
    charted: list[Day] = []
    for day in shown:
        last = running(store, *who, (day + 1) * DAY)
        release = last.release if last else ""
        evidence = ladder.evidence(environment, release)
        rung = evidence.last_rung(action.name, day + 1)
        runs = evidence.stretch(action.name, rung, bar, day + 1).runs
        new_release = bool(charted) and charted[-1].release != release
        charted.append(Day(date(1970, 1, 1) + timedelta(day), by_day[day], runs, rung, release, new_release))

    decisions = [
        decision
        for subject in (action.name, "")
        for decision in history.newest(store, ladder.agent, subject, limit=limits.CHART_MARKERS)
    ]
    for decision in decisions:
        if decision.kind == "promoted":
            decision.approvals_saved = ladder.saved_by(decision)
    holds = history.newest_holds(store, ladder.agent, limit=limits.CHART_MARKERS)
    since = shown[0] * DAY if shown else 0

    def failures(marks: Collection[Mark], limit: int) -> list[Failed]:
        found = latest_failures(store, *who, action.name, marks, limit)
        return [
            Failed(**asdict(one), detectors=detectors_of(ledger, one.run_id, one.mark))
            for one in sorted(found, key=lambda one: one.start_ns)
            if one.start_ns >= since and one.mark in marks
        ]

    return Chart(
        charted,
        failures(breaking(bar), limits.CHART_MARKERS),
        sorted(decisions, key=lambda decision: decision.number),
        [one for one in rollouts(store, *who) if one.at_ns >= since][-limits.CHART_MARKERS :],
        failures({*FAILURES} - {*breaking(bar)}, _OTHER_FAILURES),
        [one for one in reversed(holds) if covers(one.action, action.name)],
    )
