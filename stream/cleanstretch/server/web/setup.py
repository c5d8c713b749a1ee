"""How to wire an agent, what has come from it, and the policy that its runs suggest."""

import shlex

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import counters
from cleanstretch.server.api.setup import AgentQuery, get_checkup, get_policy_draft
from cleanstretch.server.web.page import NoFields, View, Visit, page

_OPEN_RUNS_COUNTED = 200


@page("/setup")
def setup_page(visit: Visit, fields: NoFields) -> View:
    context = visit.caller.context
    checkup = get_checkup.handle(visit.caller, AgentQuery())
    return View(
        "setup.html",
        {
            "otlp_url": shlex.quote(visit.otlp_url),
            "connection": _connection(visit),
            "spans": counters.total(context.store, catalog.SPANS),
            "open_runs": context.ledger.open_runs(_OPEN_RUNS_COUNTED),
            "closed": sum(diagnosis.runs for diagnosis in checkup.agents),
            "diagnoses": checkup.agents,
            "unused": checkup.unused,
        },
    )


@page("/setup/draft")
def draft_page(visit: Visit, fields: NoFields) -> View:
    draft = get_policy_draft.handle(visit.caller, AgentQuery())
    return View("draft.html", {"draft": draft, "connection": _connection(visit)})


def _connection(visit: Visit) -> str:
    """The options by which a command reaches this server."""
    return f"--url {shlex.quote(visit.web_url)}" + (' --token "$TOKEN"' if visit.caller.name else "")
