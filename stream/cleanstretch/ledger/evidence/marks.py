"""A fact is a run's summary, with no payload. A mark is how that run counts for one action: clean, line and so
on.

Neither depends on the bar.
"""

from typing import Literal

from msgspec import Struct

from cleanstretch.model.policy.bars import Bar
from cleanstretch_detectors.finding import Verdict

WHOLE_AGENT = "*"
NO_ACTION = ""
"""The action under which a run is counted if it crashed before it reached any."""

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
"""The reviewers' verdict on a run. `steps` means that only its calls were labelled."""

BREAKS: tuple[Mark, ...] = ("line", "failed_outcome", "overruled")
FAILURES: tuple[Mark, ...] = (*BREAKS, "fault", "crashed", "bad_label")
"""The marks that are failures, most serious first."""
SEEN_IN_TRACE: tuple[Mark, ...] = ("line", "fault", "crashed")
"""The failures that the trace itself shows, with no outcome check."""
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
    """The rung when the run was first graded. A regrade must not move old runs to a new rung."""
    done: bool = False
    """A call succeeded, or at `suggest` was drafted."""
    overruled: bool = False
    decided: bool = False
    """An approver decided on each of its calls."""
    asked: int = 0
    """How many calls of this run alone an approver decided on."""
    unasked: int = 0
    """How many succeeded with no approver, at a rung that needs none."""


class Fact(Struct, omit_defaults=True):
    run_id: str
    agent: str
    environment: str
    release: str
    rubric_hash: str
    start_ns: int
    """When the run started, or `closed_ns` if its clock is far ahead."""
    closed_ns: int
    """When the ledger first stored it."""
    outcome: Verdict
    actions: list[ActionFact] = []
    unchecked: bool = False
    incomplete: bool = False
    crashed: bool = False
    sampled: bool = False
    lines: list[str] = []
    faults: list[str] = []
    """The ids of its faults, including dismissed ones."""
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
    """For a run that resumes a paused task: the task's fact up to that pause."""
    resumed_by: list[str] = []
    """The keys of the facts of the runs that resumed this one. They carry the task's mark in its place."""
    folded: int = 0
    """How many later runs, alike but for their ids and times, were folded into this fact."""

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
        """The label, if the run was drawn at random.

        A hand-picked run says nothing of the others, so it is no evidence.
        """
        return self.label if WHOLE_AGENT in self.drawn or action.name in self.drawn else ""

    def is_checked(self, action: ActionFact) -> bool:
        """Whether an outcome check, an approver or a reviewer has said how the run went."""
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
