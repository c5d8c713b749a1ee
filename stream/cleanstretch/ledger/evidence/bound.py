"""An upper bound on a failure rate that stays valid when it is read after every run.

To rule out a rate p, take the likelihood ratio of a better rate q against p, and average it over q uniform
on (0, p): a one-sided beta-binomial mixture. If the true rate is p or worse, this is a supermartingale, so by
Ville's inequality it ever reaches 1 / (1 - confidence) with probability at most 1 - confidence.
"""

from bisect import bisect_left
from functools import lru_cache
from math import exp, inf, lgamma, log, log1p

_EXACT_TERMS = 64
_HALVINGS = 24


def rules_out(rate: float, failures: int, runs: int, confidence: float) -> bool:
    return _log_mixture(rate, failures, runs) >= -log1p(-confidence)


@lru_cache(maxsize=4096)
def upper_bound(failures: int, runs: int, confidence: float) -> float:
    """The lowest rate that is ruled out, rounded up; 1 with no evidence."""
    if failures >= runs:
        return 1.0
    low, high = log(max(failures, 0.1) / runs), 0.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if rules_out(exp(middle), failures, runs, confidence):
            high = middle
        else:
            low = middle
    return exp(high)


@lru_cache(maxsize=4096)
def runs_to_rule_out(rate: float, failures: int, runs: int, confidence: float) -> int:
    """How many more runs without a failure it takes to rule out this rate."""

    def enough(more: int) -> bool:
        return rules_out(rate, failures, runs + more, confidence)

    most = 1
    while not enough(most):
        most *= 2
    return bisect_left(range(most), True, key=enough)


def _log_mixture(rate: float, failures: int, runs: int) -> float:
    """In closed form: P(X > failures) / ((failures + 1) P(X = failures + 1)), for X ~ Binomial(runs + 1, rate)."""
    if failures >= rate * runs:
        return -inf  # The mixture is at most 1 here.
    trials = runs + 1
    log_next = (
        lgamma(trials + 1)
        - lgamma(failures + 2)
        - lgamma(trials - failures)
        + (failures + 1) * log(rate)
        + (runs - failures) * log1p(-rate)
    )
    term, at_most, odds = exp(log_next), 0.0, (1 - rate) / rate
    for count in range(failures + 1, 0, -1):
        ratio = count / (trials - count + 1) * odds
        if failures - count >= _EXACT_TERMS:
            # The ratios only fall, so a geometric series overstates the rest, which errs on the safe side.
            at_most += term * ratio / (1 - ratio)
            break
        term *= ratio
        at_most += term
    return log1p(-at_most) - log(failures + 1) - log_next if at_most < 1 else -inf
