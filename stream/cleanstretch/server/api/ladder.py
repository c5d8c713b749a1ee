"""The ladder: where each action stands, how it got there, and the decisions that move it."""

from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ledger.evidence.actions import PRODUCTION, Action
from cleanstretch.ledger.evidence.standing import Standing
from cleanstretch.ledger.ladder.chart import Chart, chart
from cleanstretch.ledger.ladder.decisions import Signature, carry_over, decide_rung
from cleanstretch.ledger.ladder.standings import AgentLadder, agent_ladders
from cleanstretch.ledger.tables import history
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.model.errors import NotFoundError
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch.server.api.owners import Owner, Prose, owner_of, prose, reason_of
from cleanstretch_detectors.rubric.rungs import Rung

_NAMES_SHOWN = 20


class LadderQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    action: str = ""
    release: str = ""
    """By default, the one that each agent runs in production."""
    recent: Annotated[int, Meta(ge=0, le=200)] = 30
    """How many of each action's latest runs to list."""


class Ladder(Struct):
    actions: list[Standing]


class ChartQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str
    action: str
    environment: str = PRODUCTION
    days: Annotated[int, Meta(ge=1, le=366)] = 60


class HistoryQuery(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Annotated[int, Meta(ge=0)] = 0


class History(Struct):
    decisions: list[Decision]
    next: int | None


class Promotion(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str
    action: str
    reason: Prose
    rollback: Prose = ""
    owner: Owner = ""
    to: Rung | None = None
    """By default the next rung. A lower one records a demotion, and the present one a decision to keep it."""
    release: str = ""
    override: bool = False


class Promoted(Struct):
    decision: Decision
    policy_edit: str
    """YAML. The rung changes only when the policy does."""


class CarryOver(Struct, forbid_unknown_fields=True, omit_defaults=True):
    agent: str
    from_release: str
    to_release: Annotated[str, Meta(min_length=1, max_length=1024)]
    reason: Prose
    owner: Owner = ""
    override: bool = False


def _ladders(caller: Caller, release: str = "") -> dict[str, AgentLadder]:
    return agent_ladders(caller.context.store, caller.context.ledger.policy, release)


def _choices(names: list[str]) -> str:
    more = ", ..." * (len(names) > _NAMES_SHOWN)
    return f" There are: {', '.join(names[:_NAMES_SHOWN])}{more}." if names else ""


def agent_named(caller: Caller, name: str, release: str = "") -> AgentLadder:
    ladders = _ladders(caller, release)
    if name not in ladders:
        raise NotFoundError(f"There is no agent {name!r}.{_choices(list(ladders))}")
    return ladders[name]


def action_named(ladder: AgentLadder, name: str) -> Action:
    if name not in ladder.actions:
        raise NotFoundError(f"{ladder.agent} has no action {name!r}.{_choices(list(ladder.actions))}")
    return ladder.actions[name]


@operation("GET", "/api/ladder", "read")
def get_ladder(caller: Caller, query: LadderQuery) -> Ladder:
    """Each action's rung and production evidence, whether it is ready for the next rung, and what is missing."""
    if query.agent:
        ladder = agent_named(caller, query.agent, query.release)
        actions = [action_named(ladder, query.action)] if query.action else ladder.actions.values()
        return Ladder([ladder.standing(action, query.recent) for action in actions])
    return Ladder(
        [
            ladder.standing(action, query.recent)
            for ladder in _ladders(caller, query.release).values()
            for action in ladder.actions.values()
            if query.action in ("", action.name)
        ]
    )


@operation("GET", "/api/ladder/chart", "read")
def get_chart(caller: Caller, query: ChartQuery) -> Chart:
    """An action's runs and stretch day by day, with its breaks, releases and decisions."""
    ladder = agent_named(caller, query.agent)
    return chart(
        caller.context.ledger, ladder, action_named(ladder, query.action), query.environment, query.days
    )


@operation("GET", "/api/history", "read")
def get_history(caller: Caller, query: HistoryQuery) -> History:
    """Promotions, carry-overs, holds and reviews, newest first. Pass `next` as `cursor` to go on."""
    found = history.newest(caller.context.store, query.agent, limit=query.limit + 1, before=query.cursor)
    page = found[: query.limit]
    promotions = [one for one in page if one.kind == "promoted"]
    ladders = _ladders(caller) if promotions else {}
    for promotion in promotions:
        if ladder := ladders.get(promotion.agent):
            promotion.approvals_saved = ladder.saved_by(promotion)
    return History(page, page[-1].number if len(found) > query.limit else None)


@operation("POST", "/api/ladder/promotions", "review")
def promote_action(caller: Caller, request: Promotion) -> Promoted:
    """Records a change of rung with its evidence, and gives the policy edit. Refuses an unmet bar, or a repeat."""
    signed = Signature(owner_of(caller, request.owner), reason_of(caller, request.reason), request.override)
    ladder = agent_named(caller, request.agent, request.release)
    action, rollback = action_named(ladder, request.action), prose(caller, request.rollback)
    decision = caller.context.ledger.transact(
        lambda transaction: decide_rung(transaction, ladder, action, request.to, rollback, signed)
    )
    return Promoted(decision, ladder.edit_for(action, decision.to_rung) if decision.to_rung else "")


@operation("POST", "/api/ladder/carry-overs", "review")
def carry_evidence(caller: Caller, request: CarryOver) -> Decision:
    """Lets one release's production runs count for another, which must have passed its evals."""
    signed = Signature(owner_of(caller, request.owner), reason_of(caller, request.reason), request.override)
    ladder = agent_named(caller, request.agent)
    return caller.context.ledger.transact(
        lambda transaction: carry_over(transaction, ladder, request.from_release, request.to_release, signed)
    )
