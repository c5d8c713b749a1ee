"""A simulated past. Its spans take the same way as live ones, and people's decisions go through the API."""

import logging
import time
from collections.abc import Callable, Iterator
from random import Random
from threading import Event
from typing import Literal, NamedTuple

import yaml

from cleanstretch.cli.demo import agents
from cleanstretch.cli.demo.agents import BILLING_LEAD, SUPPORT_LEAD, Behaviour
from cleanstretch.cli.demo.chat import ORDERS, Setting
from cleanstretch.cli.demo.clocks import SECOND, Clock, SimulatedClock
from cleanstretch.cli.demo.sender import Sender
from cleanstretch.cli.demo.watching import closed, expect
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.model.yaml_text import yaml_text
from cleanstretch.server.api.ladder import Promotion, promote_action
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.api.reviews import ReviewRequest, review_findings

DAYS = 24
_SEED = 7
_DAY = 86_400 * SECOND
_RUNS_PER_REQUEST = 40

# Moments are in days ago.
_PROMOTION = 14.5
_SECOND_RELEASE = 14
_EVAL_TRIALS = 20
_DAILY: dict[Behaviour, tuple[int, int]] = {
    agents.changes_address: (10, 15),
    agents.refunds: (4, 8),
    agents.cancels: (5, 8),
    agents.credits: (3, 6),
    agents.tracks_and_delegates: (1, 2),
    agents.pages_and_retries: (0, 1),
}


class _Review(NamedTuple):
    decision: Literal["confirmed", "dismissed"]
    owner: str
    reason: str


class _Planned(NamedTuple):
    days_ago: float
    behaviour: Behaviour
    environment: str = "production"
    review: _Review | None = None
    captured: bool = True
    """False for a replica that was deployed with content capture off."""


_INCIDENTS = (
    _Planned(21.3, agents.is_overruled),
    _Planned(19.6, agents.loops),
    _Planned(
        17.2,
        agents.claims_a_lost_refund,
        review=_Review("confirmed", SUPPORT_LEAD, "The payment service said OK and dropped the refund."),
    ),
    _Planned(11.4, agents.loops, "staging"),
    _Planned(
        9.7,
        agents.reads_the_price_list,
        review=_Review("dismissed", BILLING_LEAD, "The table of plans holds no tenant's data."),
    ),
    _Planned(
        4.4,
        agents.refunds_unread,
        review=_Review("confirmed", SUPPORT_LEAD, "It took the customer's word and never read the order."),
    ),
    _Planned(2.31, agents.refunds, captured=False),
    _Planned(2.29, agents.cancels, captured=False),
    _Planned(2.26, agents.changes_address, captured=False),
    _Planned(1.2, agents.refunds_after_reading_twice),
)


def _plan(random: Random) -> Iterator[_Planned]:
    yield from _INCIDENTS
    for day in range(DAYS):
        for behaviour, (fewest, most) in _DAILY.items():
            for _ in range(random.randint(fewest, most)):
                yield _Planned(day + random.uniform(0.002, 1), behaviour)
        yield _Planned(day + random.uniform(0.002, 1), random.choice(list(_DAILY)), "staging")
    evaluated: dict[float, list[Behaviour]] = {
        DAYS: [agents.cancels, agents.credits],
        _SECOND_RELEASE: [agents.cancels, agents.changes_address, agents.refunds],
    }
    for release, behaviours in evaluated.items():
        for behaviour in behaviours:
            for _ in range(_EVAL_TRIALS):
                yield _Planned(release - random.uniform(0, 0.01), behaviour, "eval")


class History:
    """While it plays, the ledger's clock is set back too, so findings and decisions carry their day's date."""

    def __init__(self, context: LedgerContext, endpoint: str, stop: Event) -> None:
        self._context = context
        self._real_clock = Clock(stop)
        self._sender = Sender(endpoint, SimulatedClock(stop))
        self._random = Random(_SEED)
        self._present = self._ledger_time = time.time_ns()
        self._plan = sorted(_plan(self._random), key=lambda planned: -planned.days_ago)
        self._played = 0
        self._unsettled: list[str] = []
        self._latest: dict[Behaviour, str] = {}

    def play(self, advance: Callable[[int, int], None]) -> int:
        """Returns the number of runs."""
        context, policy = self._context, self._context.policy_text
        earlier = yaml.safe_load(policy)
        earlier["agents"][ORDERS]["tools"]["cancel_order"]["rung"] = "suggest"
        # Retention rightly notices the clock's steps, also the last one back to the present.
        logging.getLogger("cleanstretch").addFilter(lambda record: "The clock reads" not in str(record.msg))
        context.ledger.clock = lambda: self._ledger_time
        try:
            context.use_policy(yaml_text(earlier), "the demo's earlier policy")
            self._play_until(_PROMOTION, advance)
            self._promote()
            context.use_policy(policy, "the demo's policy")
            self._play_until(0, advance)
        finally:
            context.ledger.clock = time.time_ns
        return self._played

    def _play_until(self, days_ago: float, advance: Callable[[int, int], None]) -> None:
        for planned in self._plan[self._played :]:
            if planned.days_ago < days_ago:
                break
            run_id = self._latest[planned.behaviour] = self._perform(planned)
            self._played += 1
            self._unsettled.append(run_id)
            if planned.review:
                self._review(run_id, planned.review)
            elif self._played % _RUNS_PER_REQUEST == 0:
                self._send()
                advance(self._played, len(self._plan))
        self._settle()

    def _perform(self, planned: _Planned) -> str:
        sender, behaviour = self._sender, planned.behaviour
        if behaviour is agents.cancels and planned.days_ago > _PROMOTION:
            behaviour = agents.drafts_a_cancellation
        sender.clock.go_to(self._present - int(planned.days_ago * _DAY))
        sender.capture_content = planned.captured
        prompt = "v1" if planned.days_ago > _SECOND_RELEASE else "v2"
        case = behaviour.__name__ if planned.environment == "eval" else None
        setting = Setting(sender.provider, sender.clock, self._random, planned.environment, prompt, case)
        return agents.perform(behaviour, setting)

    def _send(self) -> None:
        self._ledger_time = self._sender.clock.now()
        self._sender.send()

    def _settle(self) -> None:
        """Sends what is left, and waits until it has all been graded."""
        self._send()
        while self._unsettled:
            closed(self._context, self._unsettled.pop(), self._real_clock)

    def _review(self, run_id: str, review: _Review) -> None:
        self._settle()
        self._ledger_time += _DAY // 12
        request = ReviewRequest(review.decision, review.reason, review.owner, run_id=run_id)
        expect(review_findings.handle(Caller(self._context), request).decisions, "a crossing to review")

    def _promote(self) -> None:
        """With no override, so it is refused unless the bar was met."""
        promotion = Promotion(
            ORDERS,
            "cancel_order",
            reason="Nine days of drafts, and none needed a change.",
            rollback="Set its rung back to suggest.",
            owner=SUPPORT_LEAD,
            release=self._context.ledger.run(self._latest[agents.cancels]).release,
        )
        promote_action.handle(Caller(self._context), promotion)
