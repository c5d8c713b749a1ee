"""Shares and means with their 95% intervals, and the change from one to another."""

from math import hypot, sqrt
from statistics import NormalDist

from cleanstretch.evals.gate.statistics import PassCount, interval
from cleanstretch.evals.report.figures import Direction, Estimate

_FEWEST_FOR_A_MEAN = 30
"""Tokens and times are skewed, so fewer runs than this say little about how far off their mean is."""
_ROUNDING = 1e-9
_Z = NormalDist().inv_cdf(0.975)


def share(count: float, runs: float) -> Estimate | None:
    return Estimate(count / runs, *interval(PassCount(int(count), int(runs)))) if runs else None


def mean(total: float, squares: float, runs: float) -> Estimate | None:
    if runs < _FEWEST_FOR_A_MEAN:
        return Estimate(total / runs) if runs else None
    half = _Z * sqrt(max(squares - total**2 / runs, 0) / (runs - 1) / runs)
    return Estimate(total / runs, max(total / runs - half, 0), total / runs + half)


def change(new: Estimate | None, old: Estimate | None) -> Estimate | None:
    """Newcombe's interval, which is put together from those of the two sides."""
    if new is None or old is None:
        return None
    value = new.value - old.value
    if new.low is None or new.high is None or old.low is None or old.high is None:
        return Estimate(value)
    below = hypot(new.value - new.low, old.high - old.value)
    return Estimate(value, value - below, value + hypot(new.high - new.value, old.value - old.low))


def direction(changed: Estimate | None) -> Direction:
    if changed is None or changed.low is None or changed.high is None:
        return "unclear"
    return "worse" if changed.low > _ROUNDING else "better" if changed.high < -_ROUNDING else "unclear"
