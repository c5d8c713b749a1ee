"""What a span said, in no dialect. Events are journalled, so these fields are a stored format."""

from enum import IntEnum
from typing import Any, Literal

from msgspec import Struct

from cleanstretch_detectors.run import Approval, Check, Decision, Query

LOST_SPAN = "f" * 15 + "e"
"""The id of the span that stands in a trace for those that had to be left out."""
KAFKA_GAP = "kafka gap"
"""Its `record`, where they are messages that Kafka lost, and may have been of this trace."""
REJECTION = "The approver rejected this call."
"""The error of a call that an approver stopped, whatever words stood in the place of its result."""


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
    """False when capture is off, whatever placeholder stood there."""
    arguments_truncated: bool = False
    result_truncated: bool = False
    failed: bool = False
    error: str = ""
    """The error's type and message, without a traceback."""
    rejected: bool = False
    """In place of a result, the framework says that the approver stopped the call."""
    hosted: bool = False
    """In a request: the model's provider ran it, so no span or later input need show it."""


class Message(Struct, omit_defaults=True, gc=False):
    """Reasoning is left out. A tool's result is `tool` whatever role carried it."""

    role: Literal["user", "assistant", "tool", "system"]
    """In an event, `system` stands only in `Exchange.instructions`."""
    text: str = ""
    calls: list[Call] = []
    """What an assistant message asks for, or what a tool message answers."""
    truncated: bool = False
    unread: str = ""
    """The name of a part or field that could be a tool call, in a shape that is not read."""
    has_attachment: bool = False
    """The user sent a picture, sound or file with it, which the model may have read."""


UNSEEN_PROMPT = Message("system", truncated=True)
"""Stands for whatever the model was told that is not in the trace as text."""
CUT_OFF = Message("assistant", truncated=True)
"""Ends a list of messages whose rest was cut off."""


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
    """The finish reason says so, which survives when content is off."""
    tools_digest: str = ""
    """Equal for equal sets of tool definitions."""
    response_id: str = ""
    instructions: list[Message] = []
    """The system and developer messages. Read them with `model_inputs.instructions_of`."""
    instructions_base: str = ""
    """The span that holds them, where they are the same as an earlier call's."""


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
    """Those of `names` that only the resource gave, which yield to an ancestor's value."""

    def names(self) -> set[str]:
        """What is set: fields, `tenants.KEY` and `labels.KEY`."""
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
    """In a posted one with no `call_id`: which of the run's calls of that tool. Zero in any other."""
    arguments: Any = None
    """Those that the approver saw, if they are known."""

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
    """Ids are lower-case hex, and times are Unix nanoseconds."""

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
    """It stopped to wait for a person, which is no failure whatever its status."""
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
    """On the top event of a run that was read from a transcript."""
    approvals: list[CallDecision] = []
    resumed_with: Decision | None = None
    """The answer with which a paused graph was resumed, about no call in particular."""
    gated: bool = False
    """Its framework runs a call that has waited only if the approver said yes."""
    open_ended: bool = False
    """Only its start is reported, so it lasts until the next run of its trace begins."""
    guard: GuardDecision | None = None
    """`call` is then the call in question, and `exchange` holds a reply that was denied."""
