"""Open runs and new crossings."""

from msgspec import Struct

from cleanstretch.api.live import LiveQuery, get_live
from cleanstretch.api.runs import RunQuery, matching_runs
from cleanstretch.ledger.run_index import indexed_values
from cleanstretch.web.page import View, Visit, page
from cleanstretch.web.runs import row_of

_ROWS = 25
_CLOSED_RUNS = 8
_ENVIRONMENTS = 12


class LiveFields(Struct):
    environment: str = ""


@page("/live")
def live_page(visit: Visit, fields: LiveFields) -> View:
    station = visit.caller.station
    live = get_live.handle(visit.caller, LiveQuery(fields.environment, _ROWS))
    closed = matching_runs(station, RunQuery(environment=fields.environment, limit=_CLOSED_RUNS))
    environments = {
        fields.environment,
        *indexed_values(station.store, "environment", _ENVIRONMENTS),
        *(run.environment for run in live.open_runs),
    }
    return View(
        "live.html",
        {
            "live": live,
            "most": _ROWS,
            "closed": [row_of(run) for run in closed.runs],
            "environment": fields.environment,
            "environments": sorted(environments - {""}, key=lambda name: (name != "production", name)),
        },
    )
