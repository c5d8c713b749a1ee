"""What the guard answers, and what it tells those who listen."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec import Struct

Verdict = Literal["allow", "ask", "deny"]
Cause = Literal[
    "", "finding", "rung", "hold", "no_server", "unjudged", "fault", "rejected", "stopped", "streamed"
]


class Decision(Struct, kw_only=True):
    """The guard's decision on one call, or on a reply, which has no `tool`."""

    call_id: str = ""
    tool: str = ""
    """As the model named it."""
    decision: Verdict = "allow"
    detectors: list[str] = []
    """Those that found something, or that could not judge the call."""
    reason: str = ""
    """On `deny`, for the model: give it as the call's result, unchanged. On `ask`, for the approver."""
    cause: Cause = ""
    arguments: Any = None
    """The arguments that were judged: after an edit, the approver's."""
    action: str = ""
    """Its name on the ladder, if it writes."""
    rung: str = ""
    """The lowest that the policy gives its actions."""
    writes: bool = False
    draft: bool = False
    """Denied only because it stands at `suggest`."""
    approved: bool = False
    stop: bool = False
    """The agent keeps being denied: end its run."""
    observed: Verdict | None = None
    """Under `mode: observe`, what the decision would have been."""

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"


class Answer(Struct):
    """The guard's decisions on one message of the assistant's."""

    decisions: list[Decision]
    """One decision for each call, in order."""
    reply: Decision | None = None
    """The decision on the message's text, if it has any."""

    @property
    def allowed(self) -> bool:
        return all(one.allowed for one in self.decisions) and (self.reply is None or self.reply.allowed)

    @property
    def stop(self) -> bool:
        return any(one.stop for one in self.decisions) or (self.reply is not None and self.reply.stop)


class Subject(Struct, frozen=True):
    """Whose conversation it is."""

    agent: str
    environment: str
    conversation: str = ""
    tenant: str | None = None
    job: str = ""


class GuardEvent(Struct, frozen=True):
    kind: Literal["call", "reply", "approved", "edited", "rejected"]
    """A decision on a call or a reply, or an approver's answer with the decision that follows from it."""
    subject: Subject
    decision: Decision
    by: str = ""
    """The approver."""
    text: str = ""
    """The reply."""
    proposed: Any = None
    """The arguments before an edit."""


Listener = Callable[[GuardEvent], None]
"""Called in the thread and context of whoever asked, so it must not block."""


class Holds(Protocol):
    def is_held(self, agent: str, action: str) -> bool | None:
        """Whether the action, or all of its agent, is held at `approve`. None if the server was never heard from.

        Asked for every write, so it must answer from memory.
        """
