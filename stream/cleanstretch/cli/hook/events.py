"""What the agents' hooks send, and the answers that they understand."""

import json
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.guard import Decision
from cleanstretch.ingest.dialects.coding.calls import codex_arguments
from cleanstretch.ingest.dialects.values import as_object
from cleanstretch.ingest.inputs.exports.spans import plain
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.coding_agents import CLAUDE_CODE, CODEX
from cleanstretch_detectors.calls.stopped import denial_of_call

_SHARED = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStop", "Stop")
EVENTS = {CLAUDE_CODE: (*_SHARED, "PostToolUseFailure"), CODEX: _SHARED}

_TIMEOUT_SECONDS = 60
_CANNOT_ASK = (
    "Nobody can be asked in this session. Tell the user what you wanted to do, so that they can do it."
)

Answer = dict[str, Any]


class HookEvent(Struct):
    hook_event_name: str
    session_id: str = ""
    transcript_path: str | None = None
    prompt_id: str | None = None
    turn_id: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    permission_mode: str | None = None
    model: Any = None
    prompt: str = ""
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: Any = None
    tool_response: Any = None
    error: Any = None
    last_assistant_message: str | None = None
    stop_hook_active: bool = False


def read_event(agent: str, body: bytes) -> HookEvent:
    """With a call named as the agent's log and telemetry name it."""
    try:
        fields = plain(json.loads(body))
        if isinstance(fields, dict):
            fields = {name: value for name, value in fields.items() if value is not None}
        event = msgspec.convert(fields, HookEvent)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"Standard input must be the JSON that a hook is given: {error}") from None
    if event.tool_input is None:
        event.tool_input = {}
    if agent == CODEX and event.tool_name == "Bash":
        given = as_object(event.tool_input)
        event.tool_name = "exec_command"
        event.tool_input = {"cmd" if key == "command" else key: value for key, value in given.items()}
    elif agent == CODEX:
        event.tool_input = codex_arguments(event.tool_name, event.tool_input)
    return event


def as_put(agent: str, event: HookEvent, decision: Decision) -> Decision:
    """Turns `ask` into `deny` where nobody would be asked: in Codex, and in a mode that skips prompts."""
    if decision.decision == "ask" and (agent == CODEX or event.permission_mode == "bypassPermissions"):
        reason = denial_of_call(event.tool_name, f"{decision.reason} {_CANNOT_ASK}")
        return Decision(decision="deny", reason=reason)
    return decision


def call_answer(decision: Decision) -> Answer:
    """Never `allow`, which would skip the user's own permission prompt."""
    if decision.allowed:
        return {}
    output = {"permissionDecision": decision.decision, "permissionDecisionReason": decision.reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}


def settings_for(agent: str, command: str) -> Answer:
    def hook(event: str) -> Answer:
        entry = {"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS}
        if event != "PreToolUse":
            return entry
        # Both agents would run the call if the command were missing or crashed.
        return entry | (
            {"onFailure": "block"} if agent == CLAUDE_CODE else {"command": f"{command} || exit 2"}
        )

    return {"hooks": {event: [{"hooks": [hook(event)]}] for event in EVENTS[agent]}}
