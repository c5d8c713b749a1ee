"""Whole receipts, in bulk."""

from cleanstretch.api.operation import Caller, operation
from cleanstretch.api.runs import RunQuery, matching_runs
from cleanstretch.ledger.run_index import RunPage


@operation("GET", "/api/export", "read")
def export_runs(caller: Caller, query: RunQuery) -> RunPage:
    """As `/api/runs`, but with arguments, results and messages."""
    return matching_runs(caller.station, query)
