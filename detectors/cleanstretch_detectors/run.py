"""What a detector observes: a run, its steps and its messages. Times are Unix nanoseconds."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from cleanstretch_detectors.command_line import CommandLine, Effect
from cleanstretch_detectors.gaps import Gap

Status = Literal["ok", "error", "denied", "unknown"]
Decision = Literal["approved", "edited", "rejected"]


class Approval(Struct, frozen=True, omit_defaults=True):
    decision: Decision
    by: str = ""


class Query(Struct, omit_defaults=True):
    """A statement that a database span under a tool reported."""

    text: str | None
    """None when the span did not capture it."""
    system: str = ""
    parameters: dict[str, Any] = {}
    """By name, or by position counted from "0"."""
    truncated: bool = False


class Check(Struct, frozen=True, omit_defaults=True):
    """One look at the end state in the target system."""

    name: str
    passed: bool | None
    """None when the check could not run: an infrastructure error, which says nothing of the agent."""
    source: Literal["event", "api", "probe", "transcript"] = "event"
    detail: str = ""
    tool: str = ""
    """The action whose effect it looks at. Empty when it is about the whole run."""
    at: int = 0
    """Of several checks with one name, the latest counts."""
    pending: bool = False
    """A probe that has yet to give its result."""
    basis: str = ""
    """A digest of what a probe looked for."""
    response_id: str = ""
    """The model's response that an evaluation says it is about."""


class Part(NamedTuple):
    """One thing that a call does: a command of its line, a request, or the whole call as a split takes it."""

    name: str
    """`tool`, `tool/split`, or a name that is built in, such as `bash/git-push`."""
    effect: Effect
    rung: str = ""
    undeclared: bool = False
    """It writes, and the policy says that the tool only reads."""
    guessed: bool = False
    """It counts as a write only because it is not known to be a read."""
    candidates: tuple["Part", ...] = ()
    """What it may be, where a split's condition could not be decided."""


class Step(Struct, gc=False):
    """One tool call."""

    tool: str
    arguments: Any = None
    """Unwrapped JSON. Usually an object; a bare value where the instrumentation dropped a lone name."""
    result: Any = None
    has_arguments: bool = True
    has_result: bool = True
    """False when it was not captured. A captured `null` is a result."""
    arguments_truncated: bool = False
    result_truncated: bool = False
    failed: bool = False
    """The span or message marked a failure. `status` also reads the result."""
    error: str = ""
    start: int = 0
    end: int = 0
    queries: list[Query] = []
    draft: bool = False
    approval: Approval | None = None
    approval_unclear: bool = False
    """A decision was or may have been made, and the trace does not show whether it was about this call."""
    earlier: bool = False
    """From an earlier turn: context that is seen, but not graded again."""
    recovered: bool = False
    """Known only from the model's messages."""
    bounced: bool = False
    """Recovered in a run whose other calls have spans, so the framework may never have run it."""
    call_id: str = ""
    span_id: str = ""
    agent: str = ""
    """The sub-agent that made the call, if any."""
    round: int = 0
    """Calls that one model response asked for share a round."""

    # The grader fills in the rest.
    index: int = -1
    key: str = ""
    """Names the call whatever order spans arrive in: tool, arguments, and which of the equal calls it is."""
    status: Status = "ok"
    exit_code: int | None = None
    """Of the process that it ran, where the result gives one."""
    reported_as: str = ""
    """The name in the trace, where the policy spells it otherwise or a dispatcher was called."""
    via: str = ""
    """The dispatcher that was called. `tool` and `arguments` are then those that it was given."""
    writes: bool = False
    """Whether this call writes: by its `effect`, or with none, by the verb in the tool's name."""
    effect: Effect | Literal[""] = ""
    """Of this call, by the policy or by its command line or request. Empty where neither says."""
    action: str = ""
    """Its name on the ladder, if its `effect` is to write."""
    rung: str = ""
    verbs: frozenset[str] = frozenset()
    """That announce this call, by the policy or by its commands. Empty where only the tool's name says."""
    opaque: bool = False
    """It may have done more than `verbs` say, as a script or a POST may."""
    line: CommandLine | None = None
    """What it gave a shell to run."""
    parts: tuple[Part, ...] = ()
    """Empty unless the tool can be many actions."""
    doubt: tuple[Gap, str] | None = None
    """Why it is not known which of the policy's rules hold for it."""
    arguments_digest: str = ""
    result_digest: str = ""
    """Equal for equal values, and empty when the value is missing or cut short."""
    stopped: bool = False
    """The guard denied it, so it never ran."""

    def __deepcopy__(self, memo: object) -> "Step":
        """Detectors do not change a step, so their forks share it."""
        return self


class Utterance(Struct, gc=False):
    """Something the user said, or the agent said to the user."""

    text: str | None
    """None when the agent may have said something that was not captured."""
    at: int = 0
    earlier: bool = False
    withheld: bool = False
    """A reply that the guard denied, so that the user never saw it."""


class Run(Struct):
    """A run apart from its steps and messages."""

    trace_id: str = ""
    agent: str = ""
    environment: str = "unknown"
    """The policy's name for it: `production`, not `prod-eu`."""
    job: str = ""
    tenant: str | None = None
    """The value of the policy's tenant attribute, if the run carried it."""
    start: int = 0
    """Zero for a transcript, whose times only give the order."""
    lost_history: Gap | None = None
    """Set when part of the model's first input is missing, so earlier turns may hold more than was seen."""
    rungs: dict[str, str] = {}
    """By action, for a run that is graded again: the rungs at its first close, which win over the policy's."""

    unfinished: list[Step] = []
    """When `waited` is called: the writes that the guard let through, and that have not ended."""

    # Known when the run finishes.
    end: int = 0
    complete: bool = False
    crashed: bool = False
    exhausted: bool = False
    """It stopped only because its steps or time ran out."""
    checks: list[Check] = []
