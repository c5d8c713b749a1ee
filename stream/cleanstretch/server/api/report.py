"""The report."""

from cleanstretch.evals.report.building import build_report
from cleanstretch.evals.report.figures import Report
from cleanstretch.evals.report.scope import ReportQuery
from cleanstretch.server.api.operation import Caller, operation


@operation("GET", "/api/report", "read")
def get_report(caller: Caller, query: ReportQuery) -> Report:
    """What went wrong most and what changed: the last 7 days against the 7 before, or a release against another."""
    return build_report(caller.context, query)
