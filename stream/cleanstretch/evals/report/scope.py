"""Which runs a report is about, and which it sets them against."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables import daily
from cleanstretch.ledger.tables.daily import DAY_NS, DailyTotal
from cleanstretch.ledger.tables.run_filter import RunFilter
from cleanstretch.ledger.tables.run_index import find_runs
from cleanstretch.model.errors import InputError, NotFoundError

_EPOCH = date(1970, 1, 1)
_LAST_DAY = 2**64 // DAY_NS
_WEEK = 7
_LENGTH = re.compile(r"([1-9][0-9]{0,3}) ?(h|hours?|d|days?|w|weeks?)", re.IGNORECASE)
_HOURS = {"h": 1, "d": 24, "w": 24 * _WEEK}
_RELEASES_NAMED = 8


class ReportQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    environment: str = ""
    since: Annotated[str, Meta(description="The first day in UTC, or a length such as `30d`.")] = ""
    until: Annotated[str, Meta(description="The last day in UTC.")] = ""
    release: str = ""
    against: Annotated[str, Meta(description="A release to compare with, in place of the days before.")] = ""


class Scope(NamedTuple):
    first: int
    last: int
    """Days since 1970, both included."""
    release: str

    def holds(self, total: DailyTotal) -> bool:
        return self.first <= total.day <= self.last and self.release in ("", total.release)

    def runs_with(self, cause: str, query: ReportQuery) -> RunFilter:
        since, until = (datetime.combine(date_of(day), time(), UTC) for day in (self.first, self.last + 1))
        return RunFilter(
            agent=query.agent,
            environment=query.environment,
            release=self.release,
            cause=cause,
            since=since if self.first > 0 else None,
            until=until,
        )


def date_of(day: int) -> date:
    return _EPOCH + timedelta(day)


def choose(context: LedgerContext, query: ReportQuery) -> tuple[Scope, Scope, list[DailyTotal]]:
    """The current side, the baseline, and the totals of every release on their days."""
    today = context.ledger.clock() // DAY_NS
    if query.against:
        last = _day("until", query.until) if query.until else _LAST_DAY
        totals = _totals(
            context, query, _first_day(query.since, min(last, today)) if query.since else 0, last
        )
        baseline = _days_of(query.against, totals)
        release = query.release or next((one for one in releases_in(totals) if one != query.against), "")
        if release in ("", query.against):
            raise InputError(f"It takes a second release to compare with {query.against!r}.")
        return _days_of(release, totals), baseline, totals
    last = _day("until", query.until) if query.until else today
    if not query.until and not query.since:
        last = _end_of_latest_week(context, query, today)
    first = _first_day(query.since, last) if query.since else last - _WEEK + 1
    baseline = Scope(2 * first - last - 1, first - 1, query.release)
    return Scope(first, last, query.release), baseline, _totals(context, query, baseline.first, last)


def _totals(context: LedgerContext, query: ReportQuery, first: int, last: int) -> list[DailyTotal]:
    return [
        total
        for total in daily.totals(context.store, first, last)
        if query.agent in ("", total.agent) and query.environment in ("", total.environment)
    ]


def releases_in(totals: list[DailyTotal]) -> list[str]:
    """By the last day on which each ran, and then by the first."""
    last = {total.release: total.day for total in totals}
    first = {total.release: total.day for total in reversed(totals)}
    return sorted(last, key=lambda release: (last[release], first[release], release), reverse=True)


def _days_of(release: str, totals: list[DailyTotal]) -> Scope:
    if days := [total.day for total in totals if total.release == release]:
        return Scope(days[0], days[-1], release)
    known = ", ".join(map(repr, releases_in(totals)[:_RELEASES_NAMED]))
    raise NotFoundError(f"No run has the release {release!r}.{known and f' The latest are: {known}.'}")


def _end_of_latest_week(context: LedgerContext, query: ReportQuery, today: int) -> int:
    """Today, unless the last run is more than a week old, as in a ledger of recorded traces."""
    wanted = RunFilter(agent=query.agent, environment=query.environment, release=query.release)
    days = [run.start_ns // DAY_NS for run in find_runs(context.store, wanted, limit=1).runs]
    return days[0] if days and days[0] <= today - _WEEK else today


def _first_day(since: str, last: int) -> int:
    if length := _LENGTH.fullmatch(since.strip()):
        return last + 1 + int(length[1]) * _HOURS[length[2][0].lower()] // -24
    if (first := _day("since", since)) > last:
        raise InputError(f"`since` must not be after the report's last day, {date_of(last)}.")
    return first


def _day(field: str, typed: str) -> int:
    try:
        moment = datetime.fromisoformat(typed.strip())
        day = (moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).date() - _EPOCH).days
    except (ValueError, OverflowError):
        length = ", or a length such as 30d" if field == "since" else ""
        raise InputError(f"`{field}` must be a date such as 2026-03-01{length}, not {typed!r}.") from None
    return min(max(day, 0), _LAST_DAY)
