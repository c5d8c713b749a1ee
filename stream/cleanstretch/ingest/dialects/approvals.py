"""Reads approvers' decisions about a call, from our own attributes or from a framework's text in the result."""

import re
from typing import Any

from cleanstretch.ingest.dialects.values import as_name, as_word, bounded, parsed
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.events import REJECTION, Call, CallDecision, Event
from cleanstretch_detectors.run import Approval, Decision

DECISION = "cleanstretch.approval.decision"
BY, _CALL_ID, _TOOL, _ARGUMENTS = (
    f"cleanstretch.approval.{name}" for name in ("by", "call_id", "tool", "arguments")
)
ATTRIBUTES = (DECISION, BY, _CALL_ID, _TOOL, _ARGUMENTS)

_PENDING = "pending"
_SPELLINGS: dict[Decision, str] = {
    "approved": "approve accept accepted",
    "edited": "edit modified",
    "rejected": "reject deny denied decline declined",
}
"""Frameworks' words for decisions. Apps pass these on, and a missed rejection would flatter the agent."""
_DECISIONS = {word: decision for decision, words in _SPELLINGS.items() for word in (decision, *words.split())}
_REJECTED = re.compile(
    r"User rejected the tool call for `"  # LangChain
    r"|The tool call was denied\.$"  # Pydantic AI
    r"|Tool execution was not approved\.$"  # OpenAI Agents SDK
    r"|(?:Error: )?Tool call invocation was rejected by user\."  # Microsoft Agent Framework
)
_EDIT_NOTICE = "Note: a human reviewer replaced this tool call before it ran."
_AFTER_NOTICE = "\n\nTool response:\n"


def inherited_approval(ours: Attributes) -> Approval | None:
    """A decision that names no call, and so holds for the span and what is under it."""
    return None if ours.get(_CALL_ID) or ours.get(_TOOL) else approval_in(ours)


def read_decision(ours: Attributes, event: Event, *, in_event: bool = False) -> None:
    """Adds a decision that names its call. In an event of a tool's span, one that names none is about that call."""
    approval = approval_in(ours)
    if approval is None and as_word(ours.get(DECISION)) != _PENDING:
        return
    call_id, tool = as_name(ours.get(_CALL_ID)), as_name(ours.get(_TOOL))
    if call_id or tool:
        arguments, cut = bounded(parsed(ours.get(_ARGUMENTS)))
        add_decision(
            event, tool, approval, call_id, arguments if type(arguments) is dict and not cut else None
        )
    elif approval is None:
        event.paused = True
    elif in_event and event.call:
        add_decision(event, event.call.name, approval, event.call.id)


def add_decision(
    event: Event, tool: str, approval: Approval | None, call_id: str, arguments: Any = None
) -> None:
    event.approvals.append(CallDecision(tool, approval, call_id, 0, arguments))


def without_edit_notice(result: str) -> str:
    """Strips the notice of an approver's edit that LangChain puts before the tool's own result."""
    return result.partition(_AFTER_NOTICE)[2] if result.startswith(_EDIT_NOTICE) else result


def says_rejected(text: str) -> bool:
    return _REJECTED.match(text) is not None


def mark_rejected(call: Call) -> None:
    call.rejected, call.failed, call.error = True, True, REJECTION


def approval_in(ours: Attributes) -> Approval | None:
    decision = _DECISIONS.get(as_word(ours.get(DECISION)))
    return Approval(decision, as_name(ours.get(BY))) if decision else None
