"""A report, as it is served and printed."""

from datetime import date
from typing import Literal

from msgspec import Struct

Direction = Literal["better", "worse", "unclear"]
"""`unclear` where the interval of the change holds zero, or there is none."""


class Estimate(Struct):
    value: float
    low: float | None = None
    high: float | None = None
    """A 95% interval, where there is one."""


class Figure(Struct):
    name: Literal["path_failed", "path_unknown", "crashed", "outcome_failed", "tokens", "cost", "seconds"]
    """The first four are shares of runs, and the others means per run. Less is better."""
    current: Estimate | None
    baseline: Estimate | None
    change: Estimate | None
    direction: Direction


class ModelUse(Struct):
    model: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    """None if its price is unknown."""
    priced_by: Literal["policy", "genai-prices", ""]


class Side(Struct):
    """The runs of a period, or of a release in a period. Both days are included."""

    first_day: date
    last_day: date
    release: str
    runs: int
    models: list[ModelUse]


class Point(Struct):
    """The runs of both sides, from this day until the next point's."""

    day: date
    passed: int
    failed: int
    unknown: int
    tokens: float | None
    cost: float | None
    seconds: float | None


class Example(Struct):
    run_id: str
    finding: str
    message: str


class RankedCause(Struct):
    cause: str
    """The cause's name, as the filter `cause` takes it."""
    kind: str
    """A detector, `crash` or `unknown`."""
    tool: str
    severity: str
    summary: str
    agents: list[str]
    runs: int
    baseline_runs: int
    direction: Direction
    trend: list[int]
    """Its runs at each point."""
    examples: list[Example]


class Report(Struct):
    agent: str
    environment: str
    current: Side
    baseline: Side
    figures: list[Figure]
    findings: list[RankedCause]
    crashes: list[RankedCause]
    unknown: list[RankedCause]
    more_causes: int
    """How many the three lists leave out."""
    points: list[Point]
    days_per_point: int
    releases: list[str]
    """Those that ran on these days, the latest first."""

    @property
    def compares_releases(self) -> bool:
        return self.current.release != self.baseline.release
