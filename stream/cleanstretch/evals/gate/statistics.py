"""Intervals, pass^k, and how often chance alone makes a candidate look worse than its baseline."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from math import ceil, comb, exp, lcm, lgamma, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

_Z = NormalDist().inv_cdf(0.975)
_FALSE_ALARMS = 0.05
_EXACT_WORK = 2_000_000
"""The most multiplications for the exact sum. Past that, it has enough terms for the normal approximation."""


class PassCount(NamedTuple):
    passed: int
    attempts: int


class Noise(NamedTuple):
    trips: float
    """The chance that the tolerance is exceeded."""
    quiet_tolerance: float
    """The smallest tolerance for which that chance is at most 5%."""


def interval(tally: PassCount) -> tuple[float, float]:
    """Wilson's, at 95%."""
    passed, attempts = tally
    centre = passed + _Z**2 / 2
    half = _Z * sqrt(passed * (attempts - passed) / attempts + _Z**2 / 4)
    return max((centre - half) / (attempts + _Z**2), 0), min((centre + half) / (attempts + _Z**2), 1)


def mean_rate(tallies: Sequence[PassCount]) -> Fraction:
    """Cases weigh the same, so that more trials of an easy one hide nothing."""
    return sum((Fraction(*tally) for tally in tallies), Fraction()) / len(tallies)


def pass_power(tallies: Sequence[PassCount], k: int) -> float:
    """The chance that k trials of a case all pass, without bias, as the mean over cases."""
    return fmean(comb(passed, k) / comb(attempts, k) for passed, attempts in tallies)


def noise(pairs: Sequence[tuple[PassCount, PassCount]], tolerance: Fraction) -> Noise:
    """Takes each case's (baseline, candidate). Were they one agent, any way to deal a case's attempts
    between them would be as likely as the one seen. This goes through all of those ways."""
    unit = lcm(*(tally.attempts for pair in pairs for tally in pair))
    scale = unit * len(pairs)
    falls, work = {0: 1.0}, 0
    for baseline, candidate in pairs:
        deals = _deals(baseline, candidate, unit)
        work += len(falls) * len(deals)
        if work > _EXACT_WORK:
            return _approximate_noise(pairs, tolerance)
        summed: dict[int, float] = defaultdict(float)
        for so_far, chance in falls.items():
            for fall, share in deals:
                summed[so_far + fall] += chance * share
        falls = summed
    quiet, beyond = 0, 0.0
    for quiet in sorted(falls, reverse=True):
        beyond += falls[quiet]
        if beyond > _FALSE_ALARMS + 1e-9:
            break
    trips = sum(chance for fall, chance in falls.items() if fall > tolerance * scale)
    return Noise(min(trips, 1), ceil(Fraction(max(quiet, 0), scale) * 1000) / 1000)


def _deals(baseline: PassCount, candidate: PassCount, unit: int) -> list[tuple[int, float]]:
    """Each fall in the case's rate, times `unit`, with its hypergeometric chance."""
    passed, attempts = baseline.passed + candidate.passed, baseline.attempts + candidate.attempts
    return [
        (
            (passed - taken) * unit // baseline.attempts - taken * unit // candidate.attempts,
            exp(
                _log_comb(passed, taken)
                + _log_comb(attempts - passed, candidate.attempts - taken)
                - _log_comb(attempts, candidate.attempts)
            ),
        )
        for taken in range(max(0, passed - baseline.attempts), min(passed, candidate.attempts) + 1)
    ]


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _approximate_noise(pairs: Sequence[tuple[PassCount, PassCount]], tolerance: Fraction) -> Noise:
    variance = 0.0
    for baseline, candidate in pairs:
        passed, attempts = baseline.passed + candidate.passed, baseline.attempts + candidate.attempts
        variance += passed * (attempts - passed) / ((attempts - 1) * baseline.attempts * candidate.attempts)
    if not variance:
        return Noise(0, 0)
    curve = NormalDist(0, sqrt(variance) / len(pairs))
    return Noise(1 - curve.cdf(float(tolerance)), ceil(curve.inv_cdf(1 - _FALSE_ALARMS) * 1000) / 1000)
