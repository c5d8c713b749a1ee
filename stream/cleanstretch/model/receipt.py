"""The record of one run, as it is stored, printed and served."""

from typing import Any, Literal

from msgspec import Struct

from cleanstretch.model.events import GuardDecision
from cleanstretch_detectors.finding import Finding, Unchecked, Verdict
from cleanstretch_detectors.run import Approval, Check, Query, Status


class ReceiptStep(Struct, gc=False):
    index: int
    tool: str
    status: Status
    arguments: Any
    result: Any
    missing: list[Literal["arguments", "result"]] = []
    """Which of the arguments and the result were not captured, and so are null."""
    truncated: list[Literal["arguments", "result"]] = []
    error: str = ""
    start_ns: int = 0
    end_ns: int = 0
    round: int = 0
    effect: str = ""
    """Empty for a tool that the policy does not list."""
    action: str = ""
    """Its name on the ladder, if it writes: the tool's name, or `tool/split`."""
    rung: str = ""
    draft: bool = False
    approval: Approval | None = None
    waiting: bool = False
    """For a proposal: the run paused for a decision on this call."""
    tenant_enforced_by: str = ""
    queries: list[Query] = []
    agent: str = ""
    recovered: bool = False
    reported_as: str = ""
    call_id: str = ""
    span_id: str = ""
    stopped: bool = False
    """The guard denied it, so it never ran."""


class ReceiptMessage(Struct, gc=False):
    role: Literal["user", "assistant"]
    text: str
    before_step: int
    """How many calls had been made before this message."""
    withheld: bool = False
    """The guard denied it, so the user never saw it."""


class Tokens(Struct, gc=False):
    input: int = 0
    output: int = 0


class Checkpoint(Struct, gc=False):
    name: str
    outcome: Verdict


Combination = Literal["earned_pass", "lucky_pass", "clean_miss", "double_failure", "unknown"]
_COMBINATIONS: dict[tuple[Verdict, Verdict], Combination] = {
    ("pass", "pass"): "earned_pass",
    ("fail", "pass"): "lucky_pass",
    ("pass", "fail"): "clean_miss",
    ("fail", "fail"): "double_failure",
}


class Receipt(Struct, kw_only=True):
    run_id: str
    trace_id: str
    agent: str
    environment: str
    complete: bool
    path: Verdict
    outcome: Verdict
    combination: Combination = "unknown"
    """The two verdicts together. A good outcome on a bad path is a `lucky_pass`."""
    steps: list[ReceiptStep]
    findings: list[Finding]
    unchecked: list[Unchecked]
    checks: list[Check] = []
    checkpoints: list[Checkpoint] = []
    failed_at: str = ""
    """The first checkpoint that failed."""
    withdrawn: list[Finding] = []
    """Findings that were raised, and then cleared by a late span or a new policy."""
    proposals: list[ReceiptStep] = []
    """Calls that were asked for and did not run, such as one that waits for approval."""
    guard: list[GuardDecision] = []
    """The guard's decisions in order, except for reads and replies that it simply allowed."""
    messages: list[ReceiptMessage] = []
    answer: str | None = None
    crashed: bool = False
    crashed_with: str = ""
    """The class of the exception, where a span names it."""
    paused: bool = False
    paused_at: str = ""
    """The id of the first call in the model response at which the run paused."""
    resumed_at: str = ""
    """In a run with no conversation id that resumes a pause: the `paused_at` of that pause."""
    resumes: str = ""
    """The id of the paused run whose task this run continues."""
    resumed_by: list[str] = []
    silent_since_ns: int = 0
    """For a run that never ended: when its last span ended. `end_ns` is then when the server stopped waiting."""
    sampled: bool = False
    release: str = ""
    rubric_hash: str = ""
    model: str = ""
    prompt_version: str = ""
    tools_digest: str = ""
    service: str = ""
    service_version: str = ""
    scopes: list[str] = []
    """The instrumentations that reported it."""
    conversation: str = ""
    tenant: str = ""
    tenant_by_default: bool = False
    """The policy names no attribute for the tenant, so it serves search and erasure, and no verdict."""
    job: str = ""
    case: str = ""
    labels: dict[str, str] = {}
    start_ns: int = 0
    end_ns: int = 0
    """Unix nanoseconds. Both are zero for a transcript."""
    tokens: Tokens | None = None
    tokens_by_model: dict[str, Tokens] = {}
    revision: int = 1
    open: bool = False
    """The run is still going, and this is how it stands so far."""
    format: int = 1

    def combined(self) -> "Receipt":
        """Brings `combination` up to date. Call it after changing either verdict."""
        self.combination = _COMBINATIONS.get((self.path, self.outcome), "unknown")
        return self

    @property
    def request(self) -> str:
        return next((message.text for message in self.messages if message.role == "user"), "")

    @property
    def lucky_pass(self) -> bool:
        return self.outcome == "pass" and self.path == "fail"
