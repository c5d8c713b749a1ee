"""A report's figures in words, the same on the page, in a terminal and in Markdown."""

from datetime import date

from cleanstretch.evals.report.figures import Estimate, Figure, RankedCause, Report, Side
from cleanstretch.ledger.tables.causes import CRASH, UNKNOWN

TITLES = {
    "path_failed": "Path failed",
    "path_unknown": "Path unknown",
    "crashed": "Crashed",
    "outcome_failed": "Outcome failed",
    "tokens": "Tokens per run",
    "cost": "Cost per run",
    "seconds": "Time per run",
}
MEANS = ("tokens", "cost", "seconds")
METHOD = (
    "Intervals are 95%. A change is better or worse only if its interval leaves out zero. "
    "Failed outcomes are a share of the runs that were checked."
)


def day(moment: date) -> str:
    return f"{moment.day} {moment:%b}"


def days(side: Side) -> str:
    last = f"{day(side.last_day)} {side.last_day.year}"
    year = f" {side.first_day.year}" if side.first_day.year != side.last_day.year else ""
    return last if side.first_day == side.last_day else f"{day(side.first_day)}{year} to {last}"


def cause_title(cause: RankedCause) -> str:
    if cause.kind == UNKNOWN:
        return cause.cause.rpartition(":")[2]
    return cause.kind if cause.kind == CRASH or not cause.tool else f"{cause.kind} in {cause.tool}"


def movement(cause: RankedCause, report: Report) -> str:
    if not report.baseline.runs or not report.current.runs:
        return ""
    if not cause.runs or not cause.baseline_runs:
        return "new" if cause.runs else "gone"
    return "" if cause.direction == "unclear" else cause.direction


def verdict(figure: Figure) -> str:
    if figure.change is None or figure.change.low is None:
        return ""
    return "no clear change" if figure.direction == "unclear" else figure.direction


class Amounts:
    """A policy's prices name no currency, so a cost is in dollars only where the price list has a part in it."""

    def __init__(self, report: Report) -> None:
        models = report.current.models + report.baseline.models
        self._currency = "$" if any(use.priced_by == "genai-prices" for use in models) else ""
        self.unpriced = sorted({use.model or "(unnamed)" for use in models if use.cost is None})

    def of(self, name: str, value: float) -> str:
        if name == "tokens":
            return f"{value:,.0f}"
        if name == "seconds":
            return f"{value * 1000:,.0f} ms" if value < 1 else f"{value:,.1f} s"
        if name == "cost":
            return self._currency + (
                f"{value:,.2f}" if value >= 1 or not value else f"{value:.{_places(value)}f}"
            )
        return "<0.1%" if 0 < value < 0.0005 else f"{value * 100:.1f}".removesuffix(".0") + "%"

    def value(self, name: str, estimate: Estimate | None) -> str:
        return self.of(name, estimate.value) if estimate else "unknown" if name == "cost" else "no data"

    def interval(self, name: str, estimate: Estimate | None) -> str:
        if estimate is None or estimate.low is None or estimate.high is None:
            return ""
        return f"{self.of(name, estimate.low)} to {self.of(name, estimate.high)}"

    def change(self, figure: Figure) -> str:
        if (changed := figure.change) is None:
            return ""
        text = self._signed(figure.name, changed.value) + ("" if figure.name in MEANS else " points")
        if changed.low is None or changed.high is None:
            return text
        return (
            f"{text} ({self._signed(figure.name, changed.low)} to {self._signed(figure.name, changed.high)})"
        )

    def _signed(self, name: str, value: float) -> str:
        size = self.of(name, abs(value)) if name in MEANS else f"{abs(value) * 100:.1f}"
        return ("-" if value < 0 else "+") + size


def _places(fraction: float) -> int:
    """How many decimal places show three digits of the fraction."""
    return min(2 - int(f"{fraction:e}".partition("e")[2]), 8)
