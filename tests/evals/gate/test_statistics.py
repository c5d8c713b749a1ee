from fractions import Fraction
from itertools import combinations, product

import pytest

from cleanstretch.evals.gate import statistics
from cleanstretch.evals.gate.statistics import PassCount, interval, noise, pass_power


def test_wilson_intervals():
    assert interval(PassCount(8, 10)) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert interval(PassCount(0, 5)) == pytest.approx((0, 0.4345), abs=1e-4)


def test_pass_power_is_the_share_of_draws_that_all_pass():
    draws = list(combinations([1, 1, 1, 0, 0], 2))
    assert pass_power([PassCount(3, 5), PassCount(5, 5)], 2) == pytest.approx(
        (sum(map(all, draws)) / len(draws) + 1) / 2
    )


@pytest.mark.parametrize("tolerance", [Fraction(0), Fraction(1, 9), Fraction(1, 3)])
def test_noise_equals_a_count_of_every_way_to_deal_the_attempts(tolerance):
    pairs = [
        (PassCount(2, 3), PassCount(1, 2)),
        (PassCount(1, 2), PassCount(2, 4)),
        (PassCount(3, 3), PassCount(2, 3)),
    ]

    def falls(baseline, candidate):
        passed = baseline.passed + candidate.passed
        results = [1] * passed + [0] * (baseline.attempts + candidate.attempts - passed)
        return [
            Fraction(passed - sum(taken), baseline.attempts) - Fraction(sum(taken), candidate.attempts)
            for taken in combinations(results, candidate.attempts)
        ]

    means = [sum(deal) / len(pairs) for deal in product(*(falls(*pair) for pair in pairs))]
    found = noise(pairs, tolerance)
    assert found.trips == pytest.approx(sum(mean > tolerance for mean in means) / len(means))
    assert sum(mean > found.quiet_tolerance for mean in means) / len(means) <= 0.05
    assert sum(mean > found.quiet_tolerance - 0.002 for mean in means) / len(means) > 0.05


def test_the_approximation_for_large_sets_agrees(monkeypatch):
    pairs = [(PassCount(number % 6, 5), PassCount(number % 5, 4)) for number in range(100)]
    exact = noise(pairs, Fraction(3, 100))
    monkeypatch.setattr(statistics, "_EXACT_WORK", 0)
    assert noise(pairs, Fraction(3, 100)) == pytest.approx(exact, abs=0.02)
