"""The ladder's metrics."""

from collections.abc import Iterator
from itertools import product
from typing import get_args

from cleanstretch.ledger.evidence.actions import PRODUCTION, RUNGS, listed_actions, listed_tools
from cleanstretch.ledger.evidence.marks import breaking
from cleanstretch.ledger.evidence.standing import Standing, Stretch
from cleanstretch.ledger.ladder.standings import AgentLadder, agent_ladders
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.tables.evidence.reading import latest_failures
from cleanstretch.model.policy.policy import Policy
from cleanstretch_detectors.finding import Verdict
from cleanstretch_detectors.run import Status

_Samples = Iterator[tuple[Metric, tuple[str, ...], float]]


def samples(ledger: Ledger) -> _Samples:
    policy = ledger.policy
    for ladder in agent_ladders(ledger.store, policy).values():
        standings = {name: ladder.standing(action) for name, action in ladder.actions.items()}
        for standing in standings.values():
            yield from _of_standing(standing)
        for environment in dict.fromkeys((*policy.environment_names, *ladder.known)):
            yield from _of_environment(ladder, environment, standings)


def _of_standing(standing: Standing) -> _Samples:
    labels = (standing.agent, standing.action)
    yield catalog.PROMOTION_READY, labels, int(standing.ready)
    yield catalog.DEMOTION_RECOMMENDED, labels, int(standing.demotion_recommended)
    yield catalog.HELD, labels, int(standing.hold is not None)
    yield catalog.FAILURE_BOUND, labels, standing.failure_rate.bound
    yield catalog.EVAL_TRIALS, labels, standing.eval.trials
    yield catalog.EVAL_PASSES, labels, standing.eval.passes
    for requirement in standing.requirements:
        yield catalog.PROMOTION_PROGRESS, (*labels, requirement.name), requirement.progress


def _of_environment(ladder: AgentLadder, environment: str, standings: dict[str, Standing]) -> _Samples:
    latest = ladder.latest(environment)
    yield catalog.LAST_RUN, (ladder.agent, environment), latest.last_closed_ns / 1e9 if latest else 0
    for name, action in ladder.actions.items():
        labels, rung = (ladder.agent, environment, name), action.rung(environment)
        stretch, breaks = Stretch(), []
        if latest:
            bar = action.bar
            breaks = latest_failures(ladder.store, *labels, breaking(bar))
            if environment == PRODUCTION:
                stretch = standings[name].stretch
            else:
                stretch = ladder.evidence(environment, latest.release).stretch(name, rung or "", bar)
        yield catalog.STRETCH_RUNS, labels, stretch.runs
        yield catalog.STRETCH_SECONDS, labels, stretch.seconds
        yield catalog.LAST_BREAK, labels, breaks[0].learned_ns / 1e9 if breaks else 0
        yield catalog.RUNG, labels, RUNGS.index(rung) + 1 if rung else 0


def counted_series(policy: Policy) -> Iterator[tuple[Metric, tuple[str, ...]]]:
    """What runs will add to. A histogram has many series, so a tool's exists beforehand only in production."""
    for agent, environment in product(sorted(policy.agents.keys() - {"*"}), policy.environment_names):
        who = (agent, environment)
        for verdicts in product(get_args(Verdict), repeat=2):
            yield catalog.RUN_VERDICTS, (*who, *verdicts)
        for direction in ("input", "output"):
            yield catalog.TOKENS, (*who, direction)
        for histogram in (catalog.RUN_CALLS, catalog.RUN_SECONDS, catalog.RUN_TOKENS):
            yield histogram, (*who, "sum")
        for action in listed_actions(policy.agents[agent]):
            yield from (
                (metric, (*who, action)) for metric in (catalog.APPROVALS_ASKED, catalog.APPROVALS_SAVED)
            )
        for tool in listed_tools(policy.agents[agent]):
            yield from ((catalog.TOOL_CALLS, (*who, tool, status)) for status in get_args(Status))
            yield catalog.TOOL_REJECTIONS, (*who, tool)
            yield catalog.TOOL_REPEATS, (*who, tool)
            if environment == PRODUCTION:
                yield catalog.TOOL_SECONDS, (*who, tool, "sum")
