"""The ladder, which is the home page, and one action's page."""

from msgspec import Struct

from cleanstretch.ledger.evidence.standing import Requirement, Standing
from cleanstretch.ledger.ladder.notes import shared_notes
from cleanstretch.ledger.tables.evidence.reading import known_actions
from cleanstretch.server.api.ladder import ChartQuery, LadderQuery, get_chart, get_ladder
from cleanstretch.server.web import chart
from cleanstretch.server.web.page import NoFields, View, Visit, page
from cleanstretch.server.web.setup import setup_page

_RECENT_ON_THE_LADDER = 30
_RECENT_OF_AN_ACTION = 60


class ActionFields(Struct):
    agent: str
    action: str
    release: str = ""


def _requirements(standing: Standing) -> dict[str, Requirement]:
    return {requirement.name: requirement for requirement in standing.requirements}


@page("/")
def ladder_page(visit: Visit, fields: NoFields) -> View:
    if not known_actions(visit.caller.context.store):
        return setup_page.view(visit, fields)
    standings = get_ladder.handle(visit.caller, LadderQuery(recent=_RECENT_ON_THE_LADDER)).actions
    agents: dict[str, list[Standing]] = {}
    for standing in sorted(standings, key=lambda one: one.action == "*"):
        agents.setdefault(standing.agent, []).append(standing)
    return View(
        "ladder.html",
        {
            "agents": agents,
            "notes": {agent: shared_notes(actions) for agent, actions in agents.items()},
            "ready": sum(one.ready and one.action != "*" for one in standings),
            "recent": _RECENT_ON_THE_LADDER,
            "requirements_of": _requirements,
        },
    )


@page("/action")
def action_page(visit: Visit, fields: ActionFields) -> View:
    query = LadderQuery(fields.agent, fields.action, fields.release, _RECENT_OF_AN_ACTION)
    (standing,) = get_ladder.handle(visit.caller, query).actions
    history = get_chart.handle(visit.caller, ChartQuery(fields.agent, fields.action, days=chart.DAYS))
    goal = int(_requirements(standing)["runs"].need) if standing.next_rung else 0
    return View(
        "action.html",
        {
            "one": standing,
            "history": history,
            "events": chart.events(history),
            "goal": goal,
            "drawing": chart.draw(history, goal),
            "recent": _RECENT_OF_AN_ACTION,
        },
    )
