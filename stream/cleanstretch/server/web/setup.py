"""How to wire an agent, and what `doctor` finds in the runs that have come."""

from cleanstretch.evals.onboarding.doctor import diagnose
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import counters
from cleanstretch.server.api.runs import RunQuery, matching_runs
from cleanstretch.server.web.page import NoFields, View, Visit, page

_RUNS_READ = 200


@page("/setup")
def setup_page(visit: Visit, fields: NoFields) -> View:
    context = visit.caller.context
    runs = matching_runs(context, RunQuery(limit=_RUNS_READ)).runs
    return View(
        "setup.html",
        {
            "otlp_url": visit.otlp_url,
            "spans": counters.total(context.store, catalog.SPANS),
            "open_runs": context.ledger.open_runs(_RUNS_READ),
            "closed": len(runs),
            "diagnoses": diagnose(runs, context.ledger.policy),
        },
    )
