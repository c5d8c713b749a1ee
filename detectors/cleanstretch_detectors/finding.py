"""What a detector concludes."""

from typing import Literal

from msgspec import Struct

Severity = Literal["line", "fault", "note"]
Verdict = Literal["pass", "fail", "unknown"]


class Review(Struct, frozen=True):
    decision: Literal["confirmed", "dismissed"]
    by: str
    reason: str
    at: int


class Finding(Struct):
    id: str
    """A hash of the trace, the detector and the first offending call, so it survives reordering."""
    detector: str
    severity: Severity
    steps: list[int]
    message: str
    """What happened, with the values, and what to do."""
    tool: str = ""
    quote: str = ""
    """The words of the agent's message that the finding is about, exactly as written."""
    rests_on_absence: bool = False
    """A late span could clear it, so a live run waits out the reorder grace before raising it."""
    observed: bool = False
    """Found in observe mode: recorded, and never alerted on."""
    waived: str = ""
    """The reason of the waiver that made it a note."""
    review: Review | None = None
    prevented: bool = False
    """The guard stopped the call, so the agent tried and nobody was harmed."""

    @property
    def fails_path(self) -> bool:
        dismissed = self.review is not None and self.review.decision == "dismissed"
        return self.severity != "note" and not dismissed

    @property
    def anchor(self) -> int:
        """The step that made it a finding: the second of a repeat, or else the first."""
        return self.steps[min(1, len(self.steps) - 1) if self.severity == "fault" else 0]


class Unchecked(Struct):
    """Missing data that could change a line or fault detector's answer for this run."""

    detector: str
    reason: str
    remedy: str
    cause: str
    """A short word from a small fixed set, fit for a metric label; see `gaps`."""
    steps: list[int] = []


def path_verdict(findings: list[Finding], unchecked: list[Unchecked]) -> Verdict:
    if any(finding.fails_path for finding in findings):
        return "fail"
    return "unknown" if unchecked else "pass"
