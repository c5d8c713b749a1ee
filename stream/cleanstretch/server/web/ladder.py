"""The ladder, which is the home page, and one action's page."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from cleanstretch.ledger.evidence.actions import PRODUCTION, RUNGS, find_action
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.ledger.evidence.standing import EvalEvidence, Requirement, Standing
from cleanstretch.ledger.ladder.causes import detectors_of
from cleanstretch.ledger.ladder.decisions import missing_to_carry
from cleanstretch.ledger.ladder.notes import WAYS_TO_CHECK, shared_notes
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import counters
from cleanstretch.ledger.tables.evidence.reading import known_actions
from cleanstretch.server.api.ladder import ChartQuery, LadderQuery, agent_named, get_chart, get_ladder
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.web import chart
from cleanstretch.server.web.page import NoFields, View, Visit, page
from cleanstretch.server.web.setup import setup_page

_RECENT_ON_THE_LADDER = 30
_RECENT_OF_AN_ACTION = 60


class ActionFields(Struct):
    agent: str
    action: str
    release: str = ""


class Carry(Struct):
    """A carry-over that an owner could decide on."""

    source: Standing
    """The standing of the agent as a whole, in the release that has the evidence."""
    target: EvalEvidence
    missing: list[str]


def _carries(caller: Caller, standing: Standing) -> Iterator[Carry]:
    """From the release before to this one, and from this one to the release that is being evaluated."""
    ladder = agent_named(caller, standing.agent, standing.release)
    candidate = standing.candidate.release if standing.candidate else ""
    if candidate and ladder.evidence(PRODUCTION, candidate).since_ns:
        candidate = ""  # It is an older one.
    for source, target in ((ladder.earlier_release, standing.release), (standing.release, candidate)):
        if source and target and source not in ladder.carried_to(target):
            earlier = agent_named(caller, standing.agent, source)
            whole = earlier.standing(earlier.actions[WHOLE_AGENT])
            if any(whole.marks.values()):
                yield Carry(whole, ladder.evals(WHOLE_AGENT, target), missing_to_carry(ladder, target))


def _prevented(caller: Caller) -> Counter[str]:
    """By agent, the lines that the guard kept it from crossing in production."""
    counts: Counter[str] = Counter()
    for (agent, environment, _, kind), count in counters.series(
        caller.context.store, catalog.FINDINGS
    ).items():
        counts[agent] += int(count) * (environment == PRODUCTION and kind == "prevented")
    return counts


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
    notes = {agent: shared_notes(actions) for agent, actions in agents.items()}
    for advised in [some for some in notes.values() if WAYS_TO_CHECK in some][1:]:
        advised.remove(WAYS_TO_CHECK)  # Once is enough.
    return View(
        "ladder.html",
        {
            "agents": agents,
            "notes": notes,
            "ready": sum(one.ready and one.action != "*" and not one.pending for one in standings),
            "waiting": sum(one.pending is not None for one in standings),
            "is_regrading": any(one.regrading for one in standings),
            "held": len({(one.agent, one.hold.action) for one in standings if one.hold}),
            "prevented": _prevented(visit.caller),
            "detectors_of": partial(detectors_of, visit.caller.context.ledger),
            "recent": _RECENT_ON_THE_LADDER,
            "requirements_of": _requirements,
        },
    )


@page("/action")
def action_page(visit: Visit, fields: ActionFields) -> View:
    query = LadderQuery(fields.agent, fields.action, fields.release, _RECENT_OF_AN_ACTION)
    (standing,) = get_ladder.handle(visit.caller, query).actions
    history = get_chart.handle(visit.caller, ChartQuery(fields.agent, fields.action, days=chart.DAYS))
    _, rules = visit.caller.context.ledger.policy.for_agent(standing.agent)
    goal = int(_requirements(standing)["runs"].need) if standing.next_rung else 0
    return View(
        "action.html",
        {
            "one": standing,
            "has_rung": find_action(rules, standing.action).tool is not None,
            "asked_release": fields.release,
            "lower_rungs": RUNGS[: RUNGS.index(standing.rung)] if standing.rung else RUNGS[:-1],
            "carries": list(_carries(visit.caller, standing)) if visit.may_review else [],
            "policy_file": visit.caller.context.policy_file,
            "history": history,
            "events": chart.events(history, standing, visit.caller.context.ledger.clock()),
            "goal": goal,
            "drawing": chart.draw(history, goal),
            "recent": _RECENT_OF_AN_ACTION,
        },
    )
