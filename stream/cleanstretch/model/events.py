"""Events: spans normalised from any attribute convention.

They are journalled, so their fields are a stored format.
"""

from enum import IntEnum
from typing import Any, Literal

from msgspec import Struct

from cleanstretch_detectors.run import Approval, Check, Decision, Query

LOST_SPAN = "f" * 15 + "e"
"""The id of a placeholder span, which marks a trace that lost some of its spans."""
KAFKA_GAP = "kafka gap"
"""The `record` of that placeholder when Kafka lost messages that may have belonged to this trace."""
REJECTION = "The approver rejected this call."
"""The error given to a call that an approver rejected, whatever text the framework put in its result."""


class Kind(IntEnum):
    OTHER = 0
    """Kept only for the shape of the tree and for its context."""
    AGENT = 1
    WORKFLOW = 2
    """Holds a run's agents or nodes. Unlike an agent, it is no run when there is no work under it."""
    MODEL = 3
    TOOL = 4
    HANDOFF = 5
    """A framework's pseudo-tool that passes the conversation to another agent."""
    DATABASE = 6
    ADDENDUM = 7
    """Not a span: content from a log record, a check or an approval, about the span `span_id`."""


class Origin(Struct, frozen=True, omit_defaults=True, gc=False):
    service: str = ""
    version: str = ""
    environment: str = ""
    """As it was reported, before the policy names it."""
    scope: str = ""
    """The instrumentation's name."""
    entry: str = ""
    """The policy entry that it was recorded under, which wins over any name that it reports."""


class Call(Struct, omit_defaults=True, gc=False):
    """A tool call, as a tool span reports it, as a model asks for it, or as a tool message answers it.

    Values are plain JSON with string keys, with any envelope unwrapped.
    """

    name: str = ""
    id: str = ""
    arguments: Any = None
    result: Any = None
    has_arguments: bool = False
    has_result: bool = False
    """False when content capture is off, even if the span held a placeholder."""
    arguments_truncated: bool = False
    result_truncated: bool = False
    failed: bool = False
    error: str = ""
    """The error's type and message, without a traceback."""
    rejected: bool = False
    """The framework reported, in place of a result, that the approver rejected the call."""
    hosted: bool = False
    """The model's provider ran this call, so it may have no span and appear in no later input."""


class Message(Struct, omit_defaults=True, gc=False):
    """One chat message, without reasoning. A tool's result has the role `tool`, whatever role carried it."""

    role: Literal["user", "assistant", "tool", "system"]
    """In an event, `system` messages appear only in `Exchange.instructions`."""
    text: str = ""
    calls: list[Call] = []
    """What an assistant message asks for, or what a tool message answers."""
    truncated: bool = False
    unread: str = ""
    """The name of a part or field that could be a tool call, but has a shape that we cannot parse."""
    has_attachment: bool = False
    """The user sent a picture, sound or file with it, which the model may have read."""


UNSEEN_PROMPT = Message("system", truncated=True)
"""A placeholder for instructions that the model got, but that the trace does not hold as text."""
CUT_OFF = Message("assistant", truncated=True)
"""A placeholder that ends a list of messages which was truncated."""


class Exchange(Struct, omit_defaults=True, gc=False):
    """What went into and came out of a model, an agent or a workflow."""

    input: list[Message] | None = None
    output: list[Message] | None = None
    """None when it was not captured. Empty when it was, and nothing was said."""
    input_base: str = ""
    """The span whose input this one continues. `input` then starts at or before its last reply."""
    model: str = ""
    """The model that answered, else the one asked for."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    asked_for_tools: bool = False
    """The finish reason says that the model asked for tools. This is known even when content capture is off."""
    tools_digest: str = ""
    """A hash of the set of tool definitions that the model was offered."""
    response_id: str = ""
    instructions: list[Message] = []
    """The system and developer messages. Read them with `model_inputs.instructions_of`."""
    instructions_base: str = ""
    """The span that holds the instructions, when they are the same as an earlier call's."""


class Context(Struct, frozen=True, omit_defaults=True, gc=False):
    """Attributes that hold for everything under the span that carries them."""

    agent: str = ""
    """The agent that a tool or model span says it belongs to."""
    conversation: str = ""
    job: str = ""
    case: str = ""
    prompt_version: str = ""
    agent_version: str = ""
    release: str = ""
    draft: bool = False
    approval: Approval | None = None
    sampled: bool = False
    """The trace state or an attribute says that only a share of traces is kept."""
    tenants: dict[str, str] = {}
    """The tenant attributes that the policy names, from the span or the resource."""
    labels: dict[str, str] = {}
    """Any other `cleanstretch.*` attributes, without the prefix."""
    from_resource: tuple[str, ...] = ()
    """The `names` that came only from the resource. An ancestor span's value overrides them."""

    def names(self) -> set[str]:
        """The names of everything that is set: fields, `tenants.KEY` and `labels.KEY`."""
        names = {field for field in self.__struct_fields__ if getattr(self, field)}
        names.update(f"tenants.{key}" for key in self.tenants)
        names.update(f"labels.{key}" for key in self.labels)
        return names - {"tenants", "labels", "from_resource"}


class CallDecision(Struct, frozen=True, omit_defaults=True, gc=False):
    """An approver's decision about one call, from a span, a span event, a log record or the API."""

    tool: str
    approval: Approval | None = None
    """None while the call waits for the decision."""
    call_id: str = ""
    occurrence: int = 1
    """For a decision posted to the API with no `call_id`: which call of that tool it means. Zero if not posted."""
    arguments: Any = None
    """The arguments that the approver saw, if they are known."""

    @property
    def posted(self) -> bool:
        return self.occurrence > 0


GuardVerdict = Literal["allow", "ask", "deny"]


class GuardDecision(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the guard answered about a call, or with no `tool`, about a reply. It holds no payload."""

    decision: GuardVerdict
    tool: str = ""
    call_id: str = ""
    cause: str = ""
    detectors: tuple[str, ...] = ()
    observed: GuardVerdict | None = None
    """Under `mode: observe`, what the decision would have been."""
    writes: bool = False


class Event(Struct, omit_defaults=True, gc=False):
    """One span, or an addendum to one. Ids are lower-case hex, and times are Unix nanoseconds."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    kind: Kind = Kind.OTHER
    start: int = 0
    end: int = 0
    origin: Origin = Origin()
    name: str = ""
    """An agent's or workflow's name, where it has a real one."""
    remote_parent: bool = False
    failed: bool = False
    error_type: str = ""
    """The class of the exception that it failed with. A call keeps its whole error instead."""
    exhausted: bool = False
    """It ended because a framework's limit of steps or time was reached."""
    paused: bool = False
    """The span stopped to wait for a person. That is not a failure, whatever its status says."""
    lossy: bool = False
    """The SDK dropped some of its attributes or events."""
    context: Context | None = None
    call: Call | None = None
    exchange: Exchange | None = None
    query: Query | None = None
    checks: list[Check] = []
    record: str = ""
    """Tells the addenda of one span apart: equal when the same record is sent again."""
    transcript_id: str = ""
    """The transcript's id, on the top event of a run that was read from one."""
    approvals: list[CallDecision] = []
    resumed_with: Decision | None = None
    """The answer with which a paused graph was resumed, about no call in particular."""
    gated: bool = False
    """The framework runs a waiting call only if the approver agreed, so running it implies approval."""
    open_ended: bool = False
    """Only its start is reported, so it lasts until the next run of its trace begins."""
    guard: GuardDecision | None = None
    """Set on the guard's spans. `call` is then the call it was asked about, and `exchange` holds any denied reply."""
