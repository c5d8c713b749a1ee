"""Open runs and new crossings."""

from msgspec import Struct

from cleanstretch.server.api.live import LiveQuery, get_live
from cleanstretch.server.api.runs import RunQuery, matching_runs
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch.server.web.runs import environments, row_of

_ROWS = 25
_CLOSED_RUNS = 8


class LiveFields(Struct):
    environment: str = ""


@page("/live")
def live_page(visit: Visit, fields: LiveFields) -> View:
    context = visit.caller.context
    live = get_live.handle(visit.caller, LiveQuery(fields.environment, _ROWS))
    closed = matching_runs(context, RunQuery(environment=fields.environment, limit=_CLOSED_RUNS))
    active = (run.environment for run in live.open_runs)
    return View(
        "live.html",
        {
            "live": live,
            "most": _ROWS,
            "closed": [row_of(run) for run in closed.runs],
            "environment": fields.environment,
            "environments": environments(context, fields.environment, *active),
        },
    )
