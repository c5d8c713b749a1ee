"""The ladder's metrics."""

from collections.abc import Container, Iterator

from cleanstretch.ledger.evidence.actions import PRODUCTION, RUNGS
from cleanstretch.ledger.evidence.marks import breaking
from cleanstretch.ledger.evidence.standing import Standing, Stretch
from cleanstretch.ledger.ladder.standings import AgentLadder, agent_ladders
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.tables.evidence.reading import latest_failures
from cleanstretch_detectors.rubric.rungs import Rung

_Samples = Iterator[tuple[Metric, tuple[str, ...], float]]


def samples(ledger: Ledger, with_findings: Container[str]) -> _Samples:
    """`with_findings` are the agents that have findings.

    One can have a crossing before any of its runs has closed.
    """
    for ladder in agent_ladders(ledger.store, ledger.policy).values():
        if not (ladder.known or ladder.agent in with_findings):
            yield from _before_first_run(ladder)
            continue
        standings = {name: ladder.standing(action) for name, action in ladder.actions.items()}
        for standing in standings.values():
            yield from _of_standing(standing)
        for environment in dict.fromkeys((PRODUCTION, *ladder.known)):
            yield from _of_environment(ladder, environment, standings)


def _before_first_run(ladder: AgentLadder) -> _Samples:
    """There is no evidence to weigh, but the policy gives rungs, and an owner may hold an action."""
    for name, action in ladder.actions.items():
        yield catalog.HELD, (ladder.agent, name), int(ladder.hold_on(name) is not None)
        yield catalog.RUNG, (ladder.agent, PRODUCTION, name), _number_of(action.rung())


def _number_of(rung: Rung | None) -> int:
    return RUNGS.index(rung) + 1 if rung else 0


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
        yield catalog.RUNG, labels, _number_of(rung)
