"""Lays out an action's history. Across, everything is in percent, so that the chart fits any width."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from math import ceil, floor, log10

from msgspec import Struct

from cleanstretch.ledger.evidence.marks import CLEAN, FAILURES
from cleanstretch.ledger.evidence.standing import Standing
from cleanstretch.ledger.ladder.chart import Chart, Day, Failed
from cleanstretch.ledger.tables.evidence.rollouts import Rollout
from cleanstretch.ledger.tables.history import Decision

DAYS = 90
_FEWEST_DAYS = 14
_DATE_LABELS = 4


class Column(Struct):
    day: date
    x: float
    stretch: int
    """At the day's end."""
    clean: int
    failed: int
    other: int
    breaks: int
    decision: str
    """The kind of the day's last decision."""
    new_release: str
    labelled: bool


class Drawing(Struct):
    columns: list[Column]
    width: float
    """Of one day."""
    top: int
    """The stretch at the top of the axis."""
    busiest: int


def _day_of(nanoseconds: int) -> date:
    return datetime.fromtimestamp(nanoseconds // 10**9, UTC).date()


def draw(chart: Chart, bar: int) -> Drawing | None:
    """The calendar days up to the last run or decision. A day with no run keeps the stretch as it was."""
    if not chart.days:
        return None
    decisions = {_day_of(decision.at_ns): decision.kind for decision in chart.decisions}
    last = max(chart.days[-1].day, *decisions, date.min)
    count = min(max((last - chart.days[0].day).days + 1, _FEWEST_DAYS), DAYS)
    first = last - timedelta(count - 1)
    breaks: defaultdict[date, int] = defaultdict(int)
    for failure in chart.breaks:
        breaks[_day_of(failure.start_ns)] += 1
    releases: defaultdict[date, list[str]] = defaultdict(list)
    for rollout in chart.releases[1:]:
        releases[_day_of(rollout.at_ns)].append(rollout.release)
    by_date: dict[date, Day] = {day.day: day for day in chart.days}
    stretch = next((day.stretch_runs for day in reversed(chart.days) if day.day < first), 0)
    every = ceil(count / _DATE_LABELS)
    columns = []
    for place in range(count):
        today = first + timedelta(place)
        day = by_date.get(today)
        marks, stretch = (day.marks, day.stretch_runs) if day else ({}, stretch)
        clean, failed = (sum(marks.get(mark, 0) for mark in kind) for kind in (CLEAN, FAILURES))
        columns.append(
            Column(
                today,
                100 * place / count,
                stretch,
                clean,
                failed,
                sum(marks.values()) - clean - failed,
                breaks[today],
                decisions.get(today, ""),
                ", ".join(releases[today]) or (day.release if day and day.new_release else ""),
                place % every == every // 2,
            )
        )
    return Drawing(
        columns,
        100 / count,
        _round_up(max(bar, *(column.stretch for column in columns))),
        max(1, *(column.clean + column.failed + column.other for column in columns)),
    )


def _round_up(value: int) -> int:
    """Rounds up to an even number with few digits, so that its half makes a good axis label too."""
    value = max(value, 9)
    unit = max(10 ** floor(log10(value)) // 5, 2)
    return int((value * 1.05) // unit + 1) * int(unit)


class Event(Struct):
    """Something that the chart marks. Only one of its optional fields is set."""

    at_ns: int
    failure: Failed | None = None
    decision: Decision | None = None
    rollout: Rollout | None = None
    rung: str = ""


def events(chart: Chart, standing: Standing, now: int) -> list[Event]:
    """What the chart marks, newest first."""
    found = [Event(failure.start_ns, failure=failure) for failure in chart.breaks]
    found += [
        Event(decision.at_ns, decision=decision) for decision in reversed(chart.holds + chart.decisions)
    ]
    if standing.stretch.after == "rung_change":
        # The ledger knows of the change by the first run at the new rung, and before there is one, as of now.
        found.append(Event(standing.stretch.since_ns or now, rung=standing.rung or "none"))
    # Last, so that a release whose first run broke the stretch comes before that break.
    found += [Event(rollout.at_ns, rollout=rollout) for rollout in reversed(chart.releases)]
    return sorted(found, key=lambda event: -event.at_ns)
