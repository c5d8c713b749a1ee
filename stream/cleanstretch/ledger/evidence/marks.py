"""A run's fact, and the mark that it leaves on each action. Neither depends on the bar."""

from typing import Literal

from msgspec import Struct

from cleanstretch.model.policy.bars import Bar
from cleanstretch_detectors.finding import Verdict

WHOLE_AGENT = "*"

Mark = Literal["verified", "clean", "neutral", "unknown", "fault", "overruled", "failed_outcome", "line"]
"""`verified` is clean with a passed outcome. `neutral` is a passed path with a crash, or no successful call."""

BREAKS: tuple[Mark, ...] = ("line", "failed_outcome", "overruled")
FAILURES: tuple[Mark, ...] = (*BREAKS, "fault")
CLEAN: tuple[Mark, ...] = ("clean", "verified")
MARKS: tuple[Mark, ...] = (*CLEAN, "neutral", "unknown", *FAILURES)


def extending(bar: Bar) -> tuple[Mark, ...]:
    return ("verified",) if bar.require_outcomes else CLEAN


def breaking(bar: Bar) -> tuple[Mark, ...]:
    return FAILURES if bar.faults_break else BREAKS


class ActionFact(Struct, omit_defaults=True):
    name: str
    rung: str = ""
    """When the run was first graded. A regrade must not move old runs to a new rung."""
    done: bool = False
    """A call succeeded, or at `suggest` was drafted."""
    overruled: bool = False


class Fact(Struct, omit_defaults=True):
    run_id: str
    agent: str
    environment: str
    release: str
    rubric_hash: str
    start_ns: int
    """Of the run, or `closed_ns` if its clock is far ahead."""
    closed_ns: int
    """When the ledger first held it."""
    outcome: Verdict
    actions: list[ActionFact] = []
    unchecked: bool = False
    incomplete: bool = False
    crashed: bool = False
    sampled: bool = False
    lines: list[str] = []
    faults: list[str] = []
    """Ids of findings, dismissed ones among them."""
    shared_lines: list[str] = []
    """The lines that are about no action, such as a read across tenants. They break every action's stretch."""
    dismissed: list[str] = []
    failed_ns: int = 0
    """When the ledger learned of its worst failure."""

    def stands(self, findings: list[str]) -> bool:
        return bool(findings) and not set(findings).issubset(self.dismissed)

    @property
    def path(self) -> Verdict:
        if self.stands(self.lines) or self.stands(self.faults):
            return "fail"
        return "unknown" if self.unchecked else "pass"

    @property
    def whole(self) -> ActionFact:
        return ActionFact(WHOLE_AGENT, done=True, overruled=any(one.overruled for one in self.actions))

    def mark(self, action: ActionFact) -> Mark:
        if self.stands(self.lines):
            return "line"
        if self.outcome == "fail":
            return "failed_outcome"
        if action.overruled:
            return "overruled"
        if self.stands(self.faults):
            return "fault"
        if self.unchecked:
            return "unknown"
        if self.crashed or not action.done:
            return "neutral"
        return "verified" if self.outcome == "pass" else "clean"
