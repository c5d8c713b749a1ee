"""The rows for task completion and clean paths."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal

from cleanstretch.evals.gate.attempts import Attempt
from cleanstretch.evals.gate.scorecard import Row, percent
from cleanstretch.evals.gate.statistics import PassCount, mean_rate, noise
from cleanstretch.model.plurals import counted
from cleanstretch.model.policy.release_gate import Gate

Measure = Literal["completion", "clean_paths"]
Cases = Mapping[str, Sequence[Attempt]]
_TITLES = {"completion": "Task completion", "clean_paths": "Clean paths"}


def tally(attempts: Sequence[Attempt], measure: Measure) -> PassCount:
    return PassCount(sum(getattr(attempt, measure) for attempt in attempts), len(attempts))


def exactly(share: float) -> Fraction:
    """As it was typed: 0.1 as a float is not a tenth, and a fall of exactly the tolerance is allowed."""
    return Fraction(str(share))


def rate_row(measure: Measure, candidate: Cases, baseline: Cases, gate: Gate) -> Row:
    """`baseline` holds the cases that can be compared, if any."""
    tolerance, floor = exactly(getattr(gate.tolerance, measure)), getattr(gate.floor, measure)
    row = Row(measure, _TITLES[measure], "pass", "")
    if measure == "completion" and not floor and _unchecked(candidate) and _unchecked(baseline):
        row.status, row.summary = "unmeasured", "No run has a checked outcome."
        return row
    ours = {case: tally(attempts, measure) for case, attempts in candidate.items()}
    rate = mean_rate(list(ours.values()))
    passed, attempts = map(sum, zip(*ours.values(), strict=True))
    row.summary = f"{passed:,} of {counted(attempts, 'attempt')}; {percent(float(rate))} by case."
    row.figures = {"passed": passed, "attempts": attempts, "rate": float(rate), "tolerance": float(tolerance)}
    theirs = {case: tally(attempts, measure) for case, attempts in baseline.items()}
    if measure == "completion" and theirs and _unchecked(baseline):
        # It would stand at 0%, which nothing can fall below.
        theirs = {}
        row.details.append("No run of the baseline has a checked outcome, so it is not compared.")
    if theirs:
        _compare(row, ours, theirs, tolerance)
    if floor is not None or not theirs:
        bar = 1 - tolerance if floor is None else exactly(floor)
        row.figures["floor"] = float(bar)
        why = f", since there is no baseline to compare and no gate.floor.{measure}" if floor is None else ""
        row.summary += f" The floor is {percent(float(bar))}{why}."
        if rate < bar:
            row.status = "hold"
    worse = [case for case, own in ours.items() if Fraction(*own) < Fraction(*theirs.get(case, (1, 1)))]
    row.details += [_shortfall(case, candidate[case], measure, theirs.get(case)) for case in worse]
    return row


def _unchecked(cases: Cases) -> bool:
    return all(attempt.outcome == "unknown" for attempts in cases.values() for attempt in attempts)


def _compare(row: Row, ours: dict[str, PassCount], theirs: dict[str, PassCount], tolerance: Fraction) -> None:
    now, before = mean_rate([ours[case] for case in theirs]), mean_rate(list(theirs.values()))
    # A new case can lower the rate, and cannot make up for a fall in the others.
    lower = min(now, mean_rate(list(ours.values())))
    if before - lower > tolerance:
        row.status = "hold"
    shared = "" if len(theirs) == len(ours) else f" {percent(float(now))} on the cases in common."
    allowed = f"{float(tolerance) * 100:g} points" if tolerance else "none"
    row.summary += f"{shared} Baseline {percent(float(before))}, tolerance {allowed}."
    chance = noise([(theirs[case], ours[case]) for case in theirs], tolerance)
    row.figures |= {
        "baseline": float(before),
        "change": float(lower - before),
        "noise_trips": chance.trips,
        "quiet_tolerance": chance.quiet_tolerance,
    }
    remark = f"Noise alone would trip this tolerance {percent(chance.trips)} of the time."
    if exactly(chance.quiet_tolerance) > tolerance:
        remark += f" A tolerance of {chance.quiet_tolerance:g} would bring that to 5% or less."
    row.details.append(remark)


def _shortfall(case: str, attempts: Sequence[Attempt], measure: Measure, before: PassCount | None) -> str:
    own = tally(attempts, measure)
    failed = [attempt for attempt in attempts if not getattr(attempt, measure)]
    if measure == "completion":
        why = next(filter(None, (attempt.failed_checks for attempt in failed)), "")
    else:
        why = ", ".join(dict.fromkeys(finding.detector for one in failed for finding in one.findings))
    was = f", was {before.passed}/{before.attempts}" if before else ""
    return f"{case}: {own.passed}/{own.attempts}{was}. {why}".strip()
