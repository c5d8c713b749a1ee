"""Reading receipts."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.run_index import RunFilter, RunPage, find_runs
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.operation import Caller, operation


class RunQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    environment: str = ""
    release: str = ""
    path: Literal["", "pass", "fail", "unknown"] = ""
    outcome: Literal["", "pass", "fail", "unknown"] = ""
    detector: str = ""
    tool: str = ""
    since: datetime | None = None
    until: datetime | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: str = ""


class RunId(Struct):
    run_id: str


def _nanoseconds(moment: datetime | None) -> int:
    if moment is None:
        return 0
    return min(max(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000, 1), 2**63)


def run_filter(query: RunQuery) -> RunFilter:
    return RunFilter(
        agent=query.agent,
        environment=query.environment,
        release=query.release,
        path=query.path,
        outcome=query.outcome,
        detector=query.detector,
        tool=query.tool,
        since=_nanoseconds(query.since),
        until=_nanoseconds(query.until),
    )


def matching_runs(context: LedgerContext, query: RunQuery) -> RunPage:
    return find_runs(context.store, run_filter(query), limit=query.limit, cursor=query.cursor)


@operation("GET", "/api/runs", "read")
def list_runs(caller: Caller, query: RunQuery) -> RunPage:
    """Closed runs, newest first, without arguments, results and messages. Pass `next` as `cursor` to go on."""
    page = matching_runs(caller.context, query)
    for receipt in page.runs:
        receipt.messages = []
        for step in (*receipt.steps, *receipt.proposals):
            step.arguments = step.result = None
            step.queries = []
    return page


@operation("GET", "/api/runs/{run_id}", "read")
def get_run(caller: Caller, request: RunId) -> Receipt:
    """A run's receipt. A retired id leads to its successor, and an open run is graded as it stands."""
    return caller.context.ledger.run(request.run_id)
