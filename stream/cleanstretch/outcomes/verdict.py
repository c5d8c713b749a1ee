"""A run's outcome, from its checks."""

from collections.abc import Iterable

from cleanstretch_detectors.finding import Verdict
from cleanstretch_detectors.run import Check


def standing_checks(checks: Iterable[Check]) -> list[Check]:
    """The latest of each name. Of two at one instant, the failure counts."""
    ordered = sorted(checks, key=lambda check: (check.at, check.passed is False, check.name, check.detail))
    return list({check.name: check for check in ordered}.values())


def outcome_verdict(checks: list[Check]) -> Verdict:
    if any(check.passed is False for check in checks):
        return "fail"
    return "pass" if checks and all(check.passed for check in checks) else "unknown"
