"""Whole receipts, in bulk."""

from cleanstretch.ledger.tables.run_index import RunPage
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch.server.api.runs import RunQuery, matching_runs


@operation("GET", "/api/export", "read")
def export_runs(caller: Caller, query: RunQuery) -> RunPage:
    """As `/api/runs`, but with arguments, results and messages."""
    return matching_runs(caller.context, query)
