"""Puts a report together. Its cost follows the days and the causes, and not the runs."""

from collections import defaultdict
from typing import Any

from cleanstretch.evals.report.estimates import change, direction, share
from cleanstretch.evals.report.figures import Example, Figure, Point, RankedCause, Report, Side
from cleanstretch.evals.report.scope import ReportQuery, Scope, choose, date_of, releases_in
from cleanstretch.evals.report.sums import Sums
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.causes import CRASH, UNKNOWN, UNNAMED, Cause, cause_of, kind_of_message
from cleanstretch.ledger.tables.daily import DailyTotal, Measure
from cleanstretch.ledger.tables.run_index import find_runs
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.rules import built_in
from cleanstretch_detectors.runtime.explanations import summary
from cleanstretch_detectors.values import clip

_POINTS = 62
_CAUSES_PER_LIST = 20
_EXAMPLES = 3
_RELEASES = 50
_MESSAGE_CHARACTERS = 300
_SEVERITIES = ("line", "fault", "note", "")


def build_report(context: LedgerContext, query: ReportQuery) -> Report:
    return _Builder(context, query).report()


class _Builder:
    def __init__(self, context: LedgerContext, query: ReportQuery) -> None:
        self._context, self._query = context, query
        self._current, self._baseline, self._totals = choose(context, query)
        self._now, self._before = Sums(context.ledger.policy), Sums(context.ledger.policy)
        self._agents: defaultdict[Cause, set[str]] = defaultdict(set)
        self._last_days: dict[tuple[Scope, Cause], int] = {}
        self._severities: defaultdict[Cause, set[str]] = defaultdict(set)

        first, last = (
            min(self._current.first, self._baseline.first),
            max(self._current.last, self._baseline.last),
        )
        if last - first >= _POINTS and self._totals:
            first = max(first, min(self._totals[0].day, last - 1))
        self._step = (last - first) // _POINTS + 1
        self._points = {day: Sums(context.ledger.policy) for day in range(first, last + 1, self._step)}
        for total in self._totals:
            for scope, sums in ((self._current, self._now), (self._baseline, self._before)):
                if scope.holds(total):
                    sums.add(total)
                    self._points[total.day - (total.day - first) % self._step].add(total)
                    self._note_cause(scope, total)

    def report(self) -> Report:
        lists: dict[str, list[Cause]] = {"": [], CRASH: [], UNKNOWN: []}
        for cause in sorted(self._agents, key=self._rank):
            lists.get(cause.kind, lists[""]).append(cause)
        findings, crashes, unknown = (
            list(map(self._ranked, one[:_CAUSES_PER_LIST])) for one in lists.values()
        )
        return Report(
            self._query.agent,
            self._query.environment,
            _side(self._current, self._now),
            _side(self._baseline, self._before),
            self._figures(),
            findings,
            crashes,
            unknown,
            len(self._agents) - len(findings) - len(crashes) - len(unknown),
            [_point(day, sums) for day, sums in self._points.items()],
            self._step,
            releases_in(self._totals)[:_RELEASES],
        )

    def _note_cause(self, scope: Scope, total: DailyTotal) -> None:
        if total.measure == Measure.CAUSE:
            cause = Cause(*total.parts[:3])
            self._last_days[scope, cause] = max(total.day, self._last_days.get((scope, cause), total.day))
            self._agents[cause].add(total.agent)
            self._severities[cause].add(total.parts[3])

    def _severity(self, cause: Cause) -> str:
        return min(self._severities[cause], key=_SEVERITIES.index)

    def _rank(self, cause: Cause) -> tuple[Any, ...]:
        """What fails a path comes before notes, and what has stopped comes last."""
        runs, severity = self._now.causes[cause], self._severity(cause)
        return (
            not runs,
            severity == "note",
            -runs,
            _SEVERITIES.index(severity),
            -self._before.causes[cause],
            cause,
        )

    def _figures(self) -> list[Figure]:
        new: dict[Any, Any] = self._now.shares() | self._now.means()
        old = self._before.shares() | self._before.means()
        changes = {name: change(new[name], old[name]) for name in new}
        return [Figure(name, new[name], old[name], changes[name], direction(changes[name])) for name in new]

    def _ranked(self, cause: Cause) -> RankedCause:
        runs, before = self._now.causes[cause], self._before.causes[cause]
        scope = self._current if runs else self._baseline
        # The search for examples starts at the last day that has one.
        scope = scope._replace(last=self._last_days.get((scope, cause), scope.last))
        wanted = scope.runs_with(cause.name, self._query)
        examples = [
            _example(cause, run) for run in find_runs(self._context.store, wanted, limit=_EXAMPLES).runs
        ]
        return RankedCause(
            cause.name,
            cause.kind,
            cause.tool,
            self._severity(cause),
            clip(_summary(cause, examples), _MESSAGE_CHARACTERS),
            sorted(self._agents[cause]),
            runs,
            before,
            direction(change(share(runs, self._now.runs), share(before, self._before.runs))),
            [sums.causes[cause] for sums in self._points.values()],
            examples,
        )


def _side(scope: Scope, sums: Sums) -> Side:
    return Side(date_of(scope.first), date_of(scope.last), scope.release, sums.runs, sums.models())


def _point(day: int, sums: Sums) -> Point:
    means = (mean.value if mean else None for mean in sums.means().values())
    return Point(date_of(day), sums.paths["pass"], sums.paths["fail"], sums.paths["unknown"], *means)


def _example(cause: Cause, run: Receipt) -> Example:
    for finding in run.findings:
        if cause in (own := cause_of(finding), own._replace(detail="")):
            return Example(run.run_id, finding.id, finding.message)
    gaps = (f"{gap.reason} {gap.remedy}" for gap in run.unchecked if gap.cause == cause.detail)
    return Example(run.run_id, "", next(gaps, ""))


def _summary(cause: Cause, examples: list[Example]) -> str:
    """The totals hold no message, so the wording is an example's, for as long as one is kept."""
    if cause.kind == CRASH:
        named = "" if cause.detail in ("", UNNAMED) else f" with {cause.detail}"
        return f"The run crashed{named}{cause.tool and f', after {cause.tool} did not succeed'}."
    if examples and cause.detail:
        return examples[0].message if cause.kind == UNKNOWN else kind_of_message(examples[0].message)
    if cause.kind == UNKNOWN:
        return "These runs lacked data that could change their verdict."
    detector = built_in().get(cause.kind)
    return summary(detector).replace("`", "") if detector else "A rule of your own."
