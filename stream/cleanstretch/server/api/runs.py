"""Reading receipts."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ingest.inputs.sessions.turn import SCOPE
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables.run_filter import RunFilter
from cleanstretch.ledger.tables.run_index import RunPage, find_runs
from cleanstretch.model.receipt import Receipt
from cleanstretch.server.api.operation import Caller, operation


class RunQuery(RunFilter, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: str = ""


class RunId(Struct):
    run_id: str


class TurnMoment(Struct, forbid_unknown_fields=True):
    conversation: Annotated[str, Meta(min_length=1)]
    at_ns: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    """A time within the turn."""


class TurnFound(Struct):
    found: bool


def matching_runs(context: LedgerContext, query: RunQuery) -> RunPage:
    return find_runs(
        context.store, query, limit=query.limit, cursor=query.cursor, redactor=context.intake.redactor
    )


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


@operation("GET", "/api/otlp/turn", "ingest")
def has_turn(caller: Caller, moment: TurnMoment) -> TurnFound:
    """Whether a coding agent's own telemetry has made a run of a turn, so that its hooks need not."""
    until = datetime.fromtimestamp(moment.at_ns / 1e9, UTC)
    runs = matching_runs(
        caller.context, RunQuery(conversation=moment.conversation, until=until, limit=5)
    ).runs
    return TurnFound(any(run.end_ns >= moment.at_ns and SCOPE not in run.scopes for run in runs))


@operation("GET", "/api/runs/{run_id}", "read")
def get_run(caller: Caller, request: RunId) -> Receipt:
    """A run's receipt. A retired id leads to its successor, and an open run is graded as it stands."""
    return caller.context.ledger.run(request.run_id)
