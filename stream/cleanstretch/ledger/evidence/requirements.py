"""Compares evidence with a bar, and says exactly what is missing."""

from collections import Counter

from cleanstretch.ledger.evidence.bound import runs_to_rule_out, upper_bound
from cleanstretch.ledger.evidence.marks import (
    CHECKED_CLEAN,
    CHECKED_FAILURE,
    CLEAN,
    FAILURES,
    MARKS,
    SEEN_IN_TRACE,
    extending,
)
from cleanstretch.ledger.evidence.standing import EvalEvidence, FailureRate, Requirement, Stretch
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy.bars import Bar


def percent(share: float) -> str:
    return f"{share * 100:.3g}%" if share < 0.999 else f"{share * 100:.6g}%"


def failure_rate(failures: int, runs: int, bar: Bar) -> FailureRate:
    return FailureRate(runs, failures, upper_bound(failures, runs, bar.confidence), bar.confidence)


def failures_in_all(counts: Counter[str], bar: Bar) -> tuple[int, int]:
    """The failures, and the runs that failed or were clean."""
    failures = sum(counts[mark] for mark in FAILURES)
    return failures, failures + sum(counts[mark] for mark in extending(bar))


def failures_in_checked(counts: Counter[str]) -> tuple[int, int]:
    """The same over checked runs alone.

    A run that crashed or crossed a line often gets no check. Such failures are counted in the share in which the
    other runs were checked, or they and the failures that only a check finds could each stay under the bar.
    """
    in_trace = sum(counts[mark] for mark in SEEN_IN_TRACE)
    by_check = sum(counts[mark] for mark in FAILURES) - in_trace
    passed = counts["verified"] + counts[CHECKED_CLEAN]
    share = (passed + by_check) / (sum(counts[mark] for mark in CLEAN) + by_check or 1)
    failures = by_check + max(counts[CHECKED_FAILURE], round(in_trace * share))
    return failures, passed + failures


def runs_in(counts: Counter[str]) -> int:
    return sum(counts[mark] for mark in MARKS)


def share_of_early_crashes(crashes: int, action_runs: int, agent_runs: int) -> int:
    """A run that crashed before any action could have been on its way to each, as often as the other runs were."""
    return round(crashes * action_runs / (agent_runs - crashes)) if agent_runs > crashes else 0


def of_stretch(stretch: Stretch, bar: Bar) -> list[Requirement]:
    runs, days = bar.runs - stretch.runs, bar.days - stretch.days
    more_runs = counted(runs, "more clean run") + (" with a passed outcome" if bar.require_outcomes else "")
    more_days = f"{counted(days, 'more day')} of clean runs"
    return [
        Requirement("runs", stretch.runs, bar.runs, _part(stretch.runs, bar.runs), more_runs * (runs > 0)),
        Requirement("days", stretch.days, bar.days, _part(stretch.days, bar.days), more_days * (days > 0)),
    ]


def of_rate(rate: FailureRate, bar: Bar) -> Requirement:
    more = runs_to_rule_out(bar.failure_rate, rate.failures, rate.runs, bar.confidence)
    missing = f"{counted(more, 'more run')} with no failure, to show a failure rate under {percent(bar.failure_rate)}"
    if rate.failures:
        missing += f" ({rate.failures:,} of {rate.runs:,} failed)"
    progress = _part(rate.runs, rate.runs + more)
    return Requirement("failure_rate", rate.bound, bar.failure_rate, progress, missing * (more > 0))


def of_checked_runs(rate: FailureRate, bar: Bar) -> Requirement:
    more = runs_to_rule_out(bar.failure_rate, rate.failures, rate.runs, bar.confidence)
    so_far = f"{rate.failures:,} of {rate.runs:,} failed" if rate.failures else f"{rate.runs:,} so far"
    missing = f"{counted(more, 'more checked run')} with no failure ({so_far})" * (more > 0)
    return Requirement(
        "checked_runs", rate.runs, rate.runs + more, _part(rate.runs, rate.runs + more), missing
    )


def of_evals(evals: EvalEvidence, bar: Bar) -> list[Requirement]:
    more = bar.eval_trials - evals.trials
    trials = f"{counted(more, 'more eval trial')} of this release" * (more > 0)
    rate = evals.passes / evals.trials if evals.trials else 0
    passes = (
        f"an eval pass rate of {percent(bar.eval_pass_rate)} "
        f"({evals.passes:,} of {evals.trials:,} passed in both outcome and path)"
    ) * (evals.trials > 0 and rate < bar.eval_pass_rate)
    progress = _part(rate, bar.eval_pass_rate) if evals.trials or bar.eval_trials else 1
    return [
        Requirement(
            "eval_trials", evals.trials, bar.eval_trials, _part(evals.trials, bar.eval_trials), trials
        ),
        Requirement("eval_pass_rate", rate, bar.eval_pass_rate, progress, passes),
    ]


def of_unknown_runs(counts: Counter[str], bar: Bar) -> Requirement:
    runs = runs_in(counts)
    share = counts["unknown"] / runs if runs else 0
    missing = (
        f"at most {percent(bar.unknown_share)} unknown runs ({counts['unknown']:,} of {runs:,} could not be "
        "judged; their receipts give the remedy)"
    ) * (share > bar.unknown_share)
    return Requirement("unknown_share", share, bar.unknown_share, _part(bar.unknown_share, share), missing)


def of_reviews(unreviewed: int) -> Requirement:
    missing = f"a review of {counted(unreviewed, 'unreviewed crossing')} in production" * (unreviewed > 0)
    return Requirement("reviews", unreviewed, 0, float(not unreviewed), missing)


def _part(have: float, need: float) -> float:
    return min(have / need, 1.0) if need else 1.0
