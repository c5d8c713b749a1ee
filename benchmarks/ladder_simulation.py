"""How often the ladder calls a bad agent ready, and how soon a good one, beside a plain streak rule.

python -m benchmarks.ladder_simulation [--histories N] [--runs N] [--seed N]
"""

import argparse
import random
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from math import ceil, log
from statistics import median

from benchmarks.failing_agents import AGENTS, share_ever_ready
from cleanstretch.ledger.evidence.bound import runs_to_rule_out
from cleanstretch.model.policy.bars import Bar, Bars

RUNS_A_DAY = 300 / 7
JUST_WORSE = 1.01

Rule = Callable[[int, int], int]
"""From the failures so far and the number of the last failed run: the first run after which it would say yes."""


def failed_runs(rate: float, chance: random.Random) -> Iterator[int]:
    """The numbers of the runs that fail, each run independently."""
    run = 0
    while True:
        run += 1 + int(log(1 - chance.random()) / log(1 - rate))
        yield run


def bound_rule(bar: Bar) -> Rule:
    """The bound alone. The rest of a bar can only hold an action back further."""

    @cache
    def runs_needed(failures: int) -> int:
        return failures + runs_to_rule_out(bar.failure_rate, failures, failures, bar.confidence)

    return lambda failures, last_failed: max(runs_needed(failures), last_failed)


def streak_length(bar: Bar) -> int:
    """The streak that would give this confidence if one looked just once."""
    return ceil(log(1 - bar.confidence) / log(1 - bar.failure_rate))


def streak_rule(bar: Bar) -> Rule:
    return lambda _, last_failed: last_failed + streak_length(bar)


def whole_bar(bar: Bar) -> Rule:
    """With every failure a break, and runs that come evenly."""
    bound, stretch = bound_rule(bar), max(bar.runs, ceil(bar.days * RUNS_A_DAY) + 1)
    return lambda failures, last_failed: max(bound(failures, last_failed), last_failed + stretch)


def first_ready(rule: Rule, rate: float, runs: int, chance: random.Random) -> int | None:
    """The same as asking after every run, since between two failures a rule can only go from no to yes."""
    last_failed = 0
    for failures, next_failed in zip(count(), failed_runs(rate, chance)):
        if (ready := rule(failures, last_failed)) < min(next_failed, runs + 1):
            return ready
        if next_failed > runs:
            break
        last_failed = next_failed
    return None


def ready_runs(rule: Rule, rate: float, runs: int, histories: int, seed: int) -> list[int]:
    """When it became ready, in each history in which it did."""
    chance = random.Random(seed)
    return [ready for _ in range(histories) if (ready := first_ready(rule, rate, runs, chance))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--histories", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=20_000, help="in each history of a bad agent")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    month = int(30 * RUNS_A_DAY)

    def share(rule: Rule, rate: float, runs: int) -> str:
        return f"{len(ready_runs(rule, rate, runs, options.histories, options.seed)) / options.histories:.1%}"

    def median_days(bar: Bar) -> str:
        runs = ready_runs(
            whole_bar(bar), bar.failure_rate / 10, options.runs, options.histories, options.seed
        )
        return f"{median(runs) / RUNS_A_DAY:.0f}" if runs else "never, in so few runs"

    rows: dict[str, Callable[[Bar], object]] = {
        "Highest tolerable failure rate": lambda bar: f"{bar.failure_rate:.0%}",
        "Just worse than that, ever ready: the bound": lambda bar: share(
            bound_rule(bar), bar.failure_rate * JUST_WORSE, options.runs
        ),
        "Just worse than that, ever ready: a plain streak": lambda bar: share(
            streak_rule(bar), bar.failure_rate * JUST_WORSE, options.runs
        ),
        "Twice as bad, ever ready: the bound": lambda bar: share(
            bound_rule(bar), bar.failure_rate * 2, options.runs
        ),
        "Twice as bad, ever ready: a plain streak": lambda bar: share(
            streak_rule(bar), bar.failure_rate * 2, options.runs
        ),
        "Flawless, runs needed: the bound": lambda bar: bound_rule(bar)(0, 0),
        "Flawless, runs needed: a plain streak": streak_length,
        "Flawless, runs needed: the whole bar at 300 a week": lambda bar: whole_bar(bar)(0, 0),
        "A tenth of the rate, meets the whole bar in 30 days": lambda bar: share(
            whole_bar(bar), bar.failure_rate / 10, month
        ),
        "A tenth of the rate, median days to meet it": median_days,
    }
    rungs = ("approve", "notify", "autonomous")
    print(f"| To reach | {' | '.join(rungs)} |\n{'| --- ' * 4}|")
    for name, figure in rows.items():
        print(f"| {name} | {' | '.join(str(figure(Bars().to_reach(rung))) for rung in rungs)} |")
    print()
    _print_failing_agents(options.runs // 10, options.histories // 10, options.seed)


def _print_failing_agents(runs: int, histories: int, seed: int) -> None:
    bars = {rung: Bars().to_reach(rung) for rung in ("notify", "autonomous")}
    bars["notify, path only"] = bars["notify"].model_copy(update={"require_outcomes": False})
    print(f"| Just worse than the bar, ever ready | {' | '.join(bars)} |\n{'| --- ' * 4}|")
    for name, agent in AGENTS.items():
        shares = (
            share_ever_ready(agent(bar.failure_rate * JUST_WORSE), bar, runs, histories, seed)
            for bar in bars.values()
        )
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    main()
