"""What is going on now."""

from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ledger.tables import findings
from cleanstretch.ledger.tables.records import OpenRunRow, RaisedFinding
from cleanstretch.model import limits
from cleanstretch.server.api.operation import Caller, operation


class LiveQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    environment: str = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    """For each of the two lists."""


class Live(Struct):
    open_runs: list[OpenRunRow]
    crossings: list[RaisedFinding]
    """The latest crossings, including those that were since withdrawn or reviewed."""


@operation("GET", "/api/live", "read")
def get_live(caller: Caller, query: LiveQuery) -> Live:
    """Runs that are still going, and the latest crossed lines, both newest first."""
    context = caller.context
    runs = context.ledger.open_runs(limits.LIVE_ROWS)
    # The feed has faults too, and a flood of those must not hide a crossing that nobody has seen.
    feed = {
        position: raised
        for listing in (findings.FEED, findings.UNREVIEWED)
        for position, raised in findings.newest(context.store, listing, limit=limits.LIVE_ROWS)
        if raised.finding.severity == "line"
    }
    lines = [feed[position] for position in sorted(feed, reverse=True)]
    return Live(
        [run for run in runs if query.environment in ("", run.environment)][: query.limit],
        [raised for raised in lines if query.environment in ("", raised.environment)][: query.limit],
    )
