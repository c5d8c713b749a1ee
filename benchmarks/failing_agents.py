"""Agents that fail in different ways, as the ladder's own marks and rates see them. See `ladder_simulation`."""

import random
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, cast

from cleanstretch.ledger.evidence import requirements
from cleanstretch.ledger.evidence.bound import runs_to_rule_out
from cleanstretch.ledger.evidence.marks import NO_ACTION, WHOLE_AGENT, ActionFact, Fact
from cleanstretch.ledger.storage.store import Store, Tally, parts_of
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.ledger.tables.evidence.projection import TOTAL, project
from cleanstretch.model.policy.bars import Bar
from cleanstretch_detectors.finding import Verdict

ACTION = "refund"
CHECKED_SHARE = 0.2


class RunKind(NamedTuple):
    """What the ledger tallies for one such run: by action, its mark and flags."""

    tallies: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, outcome: Verdict = "unknown", *actions: ActionFact, crashed: bool = False) -> "RunKind":
        transaction = Transaction(cast(Store, None))
        fact = Fact("run", "agent", "production", "v1", "", 1, 1, outcome, list(actions), crashed=crashed)
        project(transaction, "key", fact, present=True)
        keys = map(parts_of, transaction.changes.additions[Tally.EVIDENCE])
        return cls(tuple((key[-3], key[-1]) for key in keys if key[0] == TOTAL))


_DONE = ActionFact(ACTION, done=True)
PASSED, FAILED, UNCHECKED = (RunKind.of(outcome, _DONE) for outcome in ("pass", "fail", "unknown"))
CRASHED = RunKind.of("unknown", _DONE, crashed=True)
CRASHED_EARLY = RunKind.of(crashed=True)
APPROVED = RunKind.of("unknown", ActionFact(ACTION, done=True, decided=True))
REJECTED = RunKind.of("unknown", ActionFact(ACTION, overruled=True, decided=True))

Agent = dict[RunKind, float]
"""The chance of each kind of run."""


def _sometimes_checked(crashes: float, wrong: float) -> Agent:
    right = 1 - crashes - wrong
    return {
        CRASHED: crashes,
        FAILED: wrong * CHECKED_SHARE,
        PASSED: right * CHECKED_SHARE,
        UNCHECKED: (wrong + right) * (1 - CHECKED_SHARE),
    }


AGENTS: dict[str, Callable[[float], Agent]] = {
    "Crashes after the call": lambda rate: {CRASHED: rate, PASSED: 1 - rate},
    "Crashes before any action": lambda rate: {CRASHED_EARLY: rate, PASSED: 1 - rate},
    "Is rejected by its approver": lambda rate: {REJECTED: rate, APPROVED: 1 - rate},
    "Fails only in its outcome, which nobody checks": lambda rate: {UNCHECKED: 1},
    "Fails only in its outcome, checked in one run of five": lambda rate: _sometimes_checked(0, rate),
    "Half crashes, and half that": lambda rate: _sometimes_checked(rate / 2, rate / 2),
}
"""Each takes its true failure rate."""


def share_ever_ready(agent: Agent, bar: Bar, runs: int, histories: int, seed: int) -> float:
    """By the failure rates alone. The rest of a bar can only hold an action back further."""
    chance, kinds = random.Random(seed), list(agent)

    @cache
    def runs_needed(failures: int) -> int:
        return failures + runs_to_rule_out(bar.failure_rate, failures, failures, bar.confidence)

    @cache
    def is_ready(*seen: int) -> bool:
        counts: dict[str, Counter[str]] = {name: Counter() for name in (ACTION, NO_ACTION, WHOLE_AGENT)}
        for kind, times in zip(kinds, seen, strict=True):
            for action, mark in kind.tallies:
                counts[action][mark] += times
        sizes = (requirements.runs_in(counts[name]) for name in (NO_ACTION, ACTION, WHOLE_AGENT))
        judged = counts[ACTION] + Counter(crashed=requirements.share_of_early_crashes(*sizes))
        rates = [requirements.failures_in_all(judged, bar)]
        rates += [requirements.failures_in_checked(judged)] * (bar.require_outcomes is None)
        return all(runs >= runs_needed(failures) for failures, runs in rates)

    def ever_ready() -> bool:
        """Asked before each failure and at the end, since between two failures it can only get readier."""
        seen = [0] * len(kinds)
        for kind in chance.choices(range(len(kinds)), list(agent.values()), k=runs):
            if failing[kind] and is_ready(*seen):
                return True
            seen[kind] += 1
        return is_ready(*seen)

    failing = [kind not in (PASSED, UNCHECKED, APPROVED) for kind in kinds]
    return sum(ever_ready() for _ in range(histories)) / histories
