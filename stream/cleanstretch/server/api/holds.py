"""Holding an action at `approve`, whatever rung the policy gives it."""

from msgspec import Struct

from cleanstretch.ledger.evidence.actions import find_action
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.ledger.evidence.standing import Hold
from cleanstretch.ledger.ladder.standings import covers
from cleanstretch.ledger.tables import holds
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.model.errors import RefusedError
from cleanstretch.server.api.ladder import action_named, agent_named
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch.server.api.owners import Owner, Prose, owner_of, reason_of


class HoldsQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""


class HoldsInForce(Struct):
    holds: list[Hold]


class HoldRequest(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str
    reason: Prose
    action: Owner = ""
    """By default, all of the agent's. A hold on a tool covers its splits."""
    owner: Owner = ""
    lift: bool = False
    """End the hold, whether an owner or a crossing placed it."""


class HoldChanged(Struct):
    decision: Decision
    holds: list[Hold]
    """The agent's holds that are now in force."""


@operation("GET", "/api/holds", "read")
def get_holds(caller: Caller, query: HoldsQuery) -> HoldsInForce:
    """The actions that are held at `approve`, each with who or what holds it."""
    return HoldsInForce(holds.in_force(caller.context.store, query.agent))


@operation("POST", "/api/holds", "review")
def change_hold(caller: Caller, request: HoldRequest) -> HoldChanged:
    """Holds an action, or all of an agent's, at `approve`, or lifts that. Guards follow within seconds."""
    store, agent, action = caller.context.store, request.agent, request.action or WHOLE_AGENT
    decision = Decision(
        kind="lifted" if request.lift else "held",
        owner=owner_of(caller, request.owner),
        reason=reason_of(caller, request.reason),
        agent=agent,
        action=action,
    )
    # A hold can be lifted after its agent or its tool has left the policy.
    if not (request.lift and agent and action in (one.action for one in holds.in_force(store, agent))):
        ladder = agent_named(caller, agent)
        if not find_action(ladder.rules, action).tool:
            action_named(ladder, action)
    change = holds.lift if request.lift else holds.place
    recorded = caller.context.ledger.transact(lambda transaction: change(transaction, decision))
    standing = holds.in_force(store, agent)
    if recorded is None:
        raise RefusedError(_nothing_to_lift(agent, action, [one.action for one in standing]))
    return HoldChanged(recorded, standing)


def _nothing_to_lift(agent: str, action: str, held: list[str]) -> str:
    if wider := next((one for one in held if covers(one, action)), ""):
        whose = f"all of {agent}" if wider == WHOLE_AGENT else wider
        return f"{action} has no hold of its own: {whose} is on hold. Lift that."
    if action == WHOLE_AGENT and held:
        return f"{agent} is not on hold as a whole. Name the action to lift: {', '.join(held)}."
    return f"{agent if action == WHOLE_AGENT else action} is not on hold."
