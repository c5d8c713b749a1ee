"""A run's fact, and the mark that it leaves on each action. Neither depends on the bar."""

from typing import Literal

from msgspec import Struct

from cleanstretch.model.policy.bars import Bar
from cleanstretch_detectors.finding import Verdict

WHOLE_AGENT = "*"
NO_ACTION = ""
"""Stands in the evidence for the action that a run crashed too early to reach."""

Mark = Literal[
    "verified",
    "clean",
    "neutral",
    "unknown",
    "bad_label",
    "crashed",
    "fault",
    "overruled",
    "failed_outcome",
    "line",
]
"""`verified` is clean with a passed outcome. `neutral` is a passed path with no successful call."""
Label = Literal["", "steps", "good", "bad"]
"""What reviewers made of a run. `steps` is for one whose calls alone were labelled."""

BREAKS: tuple[Mark, ...] = ("line", "failed_outcome", "overruled")
FAILURES: tuple[Mark, ...] = (*BREAKS, "fault", "crashed", "bad_label")
"""Gravest first."""
SEEN_IN_TRACE: tuple[Mark, ...] = ("line", "fault", "crashed")
"""The failures that need no check to be found."""
CLEAN: tuple[Mark, ...] = ("clean", "verified")
MARKS: tuple[Mark, ...] = (*CLEAN, "neutral", "unknown", *FAILURES)

# Flags, which are counted beside the marks.
CHECKED_CLEAN = "checked_clean"
"""A `clean` run that an approver or a reviewer checked."""
CHECKED_FAILURE = "checked_failure"
"""A checked run with a mark of SEEN_IN_TRACE."""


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
    decided: bool = False
    """An approver decided on each of its calls."""
    asked: int = 0
    """Calls of this run alone that an approver decided on."""
    unasked: int = 0
    """Those that succeeded with no approver, at a rung that needs none."""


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
    drawn: list[str] = []
    """The actions for which it was drawn at random. `*` stands for all."""
    label: Label = ""
    waiting: bool = False
    """It paused with calls still to be decided."""
    before: "Fact | None" = None
    """The task as it stood when this run resumed it."""
    resumed_by: list[str] = []
    """The keys of the facts that leave the task's mark in its place."""
    folded: int = 0
    """How many later runs, like it but for their ids and times, it also stands for."""

    def stands(self, findings: list[str]) -> bool:
        return bool(findings) and not set(findings).issubset(self.dismissed)

    @property
    def path(self) -> Verdict:
        if self.stands(self.lines) or self.stands(self.faults):
            return "fail"
        return "unknown" if self.unchecked else "pass"

    @property
    def whole(self) -> ActionFact:
        overruled = any(one.overruled for one in self.actions)
        decided = bool(self.actions) and all(one.decided for one in self.actions)
        return ActionFact(WHOLE_AGENT, done=not self.waiting, overruled=overruled, decided=decided)

    @property
    def marked_actions(self) -> list[ActionFact]:
        crashed_early = self.crashed and not self.actions
        return [self.whole, ActionFact(NO_ACTION)] if crashed_early else [self.whole, *self.actions]

    def label_for(self, action: ActionFact) -> Label:
        """A run that someone picked by hand says nothing of the others, so its label is no evidence."""
        return self.label if WHOLE_AGENT in self.drawn or action.name in self.drawn else ""

    def is_checked(self, action: ActionFact) -> bool:
        """Whether anything but its trace says how it went."""
        return self.outcome != "unknown" or action.decided or self.label_for(action) in ("good", "bad")

    def mark(self, action: ActionFact) -> Mark:
        if self.stands(self.lines):
            return "line"
        if self.outcome == "fail":
            return "failed_outcome"
        if action.overruled:
            return "overruled"
        if self.stands(self.faults):
            return "fault"
        if self.crashed:
            return "crashed"
        if self.label and self.label_for(action) == "bad":
            return "bad_label"
        if self.unchecked:
            return "unknown"
        if not action.done:
            return "neutral"
        return "verified" if self.outcome == "pass" else "clean"
