"""Where an action stands on the ladder, as it is served, printed and kept with a decision."""

from typing import Literal

from msgspec import Struct, field

from cleanstretch.ledger.evidence.marks import Mark
from cleanstretch_detectors.rubric.rungs import Rung


class Stretch(Struct):
    runs: int = 0
    seconds: float = 0
    """From its first clean run to its last."""
    days: int = 0
    """The whole days in `seconds`, but no more than the days that had a clean run."""
    since_ns: int = 0
    after: str = ""
    """What ended the stretch before it: a mark, or `rung_change`."""
    after_run: str = ""


class RecentRun(Struct):
    run_id: str
    start_ns: int
    mark: Mark


class FailureRate(Struct):
    runs: int
    """The runs that failed or were clean. Neutral and unknown runs are left out."""
    failures: int
    bound: float
    confidence: float


class EvalEvidence(Struct):
    release: str = ""
    trials: int = 0
    passes: int = 0


class Requirement(Struct):
    """One part of the bar."""

    name: Literal[
        "runs",
        "days",
        "failure_rate",
        "checked_runs",
        "eval_trials",
        "eval_pass_rate",
        "unknown_share",
        "reviews",
    ]
    have: float
    need: float
    """The maximum for `failure_rate`, `unknown_share` and `reviews`, and the minimum for the others."""
    progress: float
    """From 0 to 1."""
    missing: str
    """What is missing, in words. Empty when the requirement is met."""


class Regrading(Struct):
    """The release's production runs, while they are graded again after a policy edit."""

    done: int
    total: int


class Pending(Struct):
    """A decision on the rung that the policy has not yet followed."""

    to_rung: Rung
    owner: str
    at_ns: int
    policy_edit: str
    warning: str = ""
    """For a promotion, the line that was crossed since."""
    warning_run: str = ""


class Hold(Struct, omit_defaults=True):
    """Keeps an action at `approve`, whatever rung the policy gives it."""

    agent: str
    action: str
    """The held action, or `*` for all of the agent's."""
    owner: str
    reason: str
    at_ns: int
    finding: str = ""
    run_id: str = ""
    """With `finding`, names the crossing that placed the hold, if no person did."""


class Standing(Struct, kw_only=True):
    agent: str
    action: str
    rung: Rung | None
    """The rung in production. None where the policy gives none, as for `*`."""
    next_rung: Rung | None
    ready: bool
    reasons: list[str]
    """What is still missing."""
    stretch: Stretch
    release: str
    rubric_hash: str
    requirements: list[Requirement]
    failure_rate: FailureRate
    checked: FailureRate | None = None
    """Over checked runs alone, where the bar asks for that."""
    eval: EvalEvidence
    candidate: EvalEvidence | None = None
    """The release that was evaluated last, if it is another."""
    marks: dict[Mark, int] = field(default_factory=dict)
    """How many of the release's production runs have each mark."""
    earlier_runs: int = 0
    """Its production runs in other releases, which do not count here."""
    regrading: Regrading | None = None
    unreviewed_crossings: int = 0
    path_only: bool = False
    """Some or all of its clean runs have no checked outcome."""
    sampled: bool = False
    carried_from: list[str] = []
    notes: list[str] = []
    """What a reader should know of the evidence. None of it blocks a promotion."""
    pending: Pending | None = None
    hold: Hold | None = None
    """The hold on the action, its tool or its agent. `rung` stays the policy's."""
    approvals_asked: int = 0
    """Its production calls, in any release, that a person decided on."""
    approvals_saved: int = 0
    """Its calls that ran at `notify` or `autonomous` with nobody asked."""
    demotion_recommended: bool = False
    demotion_reason: str = ""
    demotion_run: str = ""
    """The run that the reason names, if any."""
    recent: list[RecentRun] = []
    """Oldest first."""
