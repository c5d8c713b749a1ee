"""The overview: the report, with its plots."""

from bisect import bisect_left
from datetime import date

from cleanstretch.evals.report import wording
from cleanstretch.evals.report.figures import Report
from cleanstretch.evals.report.scope import ReportQuery
from cleanstretch.ledger.tables.run_index import indexed_values
from cleanstretch.server.api.report import get_report
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch.server.web.wording import link

_CHOICES = 100
_PERIODS = {"": "7 days", "14d": "14 days", "30d": "30 days", "90d": "90 days"}


@page("/overview")
def overview_page(visit: Visit, query: ReportQuery) -> View:
    store, report = visit.caller.context.store, get_report.handle(visit.caller, query)
    choices = {name: indexed_values(store, name, _CHOICES) for name in ("agent", "environment", "release")}

    def runs_link(*, baseline: bool = False, **filters: str) -> str:
        side = report.baseline if baseline else report.current
        since = side.first_day if side.first_day > date(1970, 1, 1) else None
        who = {"agent": query.agent, "environment": query.environment, "release": side.release}
        return link("/runs", **who, since=since, until=side.last_day, **filters)

    return View(
        "overview.html",
        {
            "report": report,
            "query": query,
            "words": wording,
            "amounts": wording.Amounts(report),
            "choices": choices,
            "releases": list(dict.fromkeys(report.releases + ([] if query.agent else choices["release"]))),
            "periods": _PERIODS | ({"": "All days", "7d": "7 days"} if query.against else {}),
            "first_current": _first_current(report),
            "runs_link": runs_link,
        },
    )


def _first_current(report: Report) -> int:
    """The point at which the current side begins, or 0 where the two sides' days overlap."""
    if report.baseline.last_day >= report.current.first_day:
        return 0
    return bisect_left([point.day for point in report.points], report.current.first_day)
