"""How to wire an agent, and what `doctor` finds in the runs that have come."""

from cleanstretch.api.runs import RunQuery, matching_runs
from cleanstretch.metrics import catalog
from cleanstretch.onboarding.doctor import diagnose
from cleanstretch.storage.store import Tally, key_of, under
from cleanstretch.web.page import NoFields, View, Visit, page

_RUNS_READ = 200


@page("/setup")
def setup_page(visit: Visit, fields: NoFields) -> View:
    station = visit.caller.station
    runs = matching_runs(station, RunQuery(limit=_RUNS_READ)).runs
    spans = station.store.totals(Tally.COUNTERS, key_of(catalog.SPANS.name), under(catalog.SPANS.name)[1])
    return View(
        "setup.html",
        {
            "otlp_url": visit.otlp_url,
            "spans": sum(spans.values()),
            "open_runs": station.ledger.open_runs(_RUNS_READ),
            "closed": len(runs),
            "diagnoses": diagnose(runs, station.ledger.policy),
        },
    )
