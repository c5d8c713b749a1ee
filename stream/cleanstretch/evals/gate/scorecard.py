"""The gate's result, as `gate --format json` prints it."""

from typing import Literal

from msgspec import Struct

Status = Literal["pass", "hold", "unmeasured"]


class Row(Struct):
    name: str
    title: str
    status: Status
    summary: str
    details: list[str] = []
    figures: dict[str, float | None] = {}


class Rate(Struct):
    passed: int
    attempts: int
    interval: tuple[float, float]


class CaseScore(Struct):
    case: str
    kind: str
    completion: Rate
    clean_paths: Rate
    pass_k: dict[int, float]
    baseline_completion: Rate | None
    baseline_clean_paths: Rate | None


class ReleaseSummary(Struct):
    agents: list[str]
    releases: list[str]
    cases: int
    attempts: int
    pass_k: dict[int, float]
    """By k: the chance that k trials of a case all complete."""


class Scorecard(Struct, kw_only=True):
    decision: Literal["ship", "hold"]
    statement: str
    candidate: ReleaseSummary
    baseline: ReleaseSummary | None
    rows: list[Row]
    cases: list[CaseScore]
    warnings: list[str]
    format: int = 1


def percent(share: float) -> str:
    return f"{share * 100:.1f}".removesuffix(".0") + "%"
