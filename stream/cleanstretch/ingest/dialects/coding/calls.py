"""What the agents' logs, telemetry and hooks say about a call, put in one form."""

import re
from typing import Any

from cleanstretch.ingest.dialects.values import as_name, parsed
from cleanstretch_detectors.run import Approval

APPROVED, REJECTED = Approval("approved", "user"), Approval("rejected", "user")
NOT_PERMITTED = "Permission denied"
"""Opens the error of a call that the agent's own permission rules or hooks stopped."""

_CODEX_HEADER = re.compile(
    r"(?:Chunk ID: \w+\n|Wall time: .*\n|(?:Process exited with code|Exit code:) (?P<code>-?\d{1,10})\n"
    r"|Process running with session ID (?P<session>\d{1,18})\n|(?:Original token count|Total output lines): \d+\n)"
    r"{1,6}Output:\n?"
)
_CODEX_REFUSAL = re.compile(r"(?:Command|Tool call) blocked by PreToolUse hook: ")
_CODEX_REJECTION = re.compile(r"[^\n]{0,300}\brejected by user\b[^\n]{0,20}\Z")


def claude_approval(decision: Any, source: Any) -> Approval | None:
    """Only a person's answer counts. A rule or a mode that lets calls through looked at none of them."""
    if not as_name(source).startswith("user"):
        return None
    return APPROVED if decision == "accept" else REJECTED


def codex_arguments(tool: str, arguments: Any) -> Any:
    """A free-form tool takes bare text."""
    value = parsed(arguments) if type(arguments) is str and arguments.lstrip().startswith("{") else arguments
    if tool == "apply_patch":
        return {"patch": value.get("input") or value.get("command") if type(value) is dict else value}
    if tool == "write_stdin" and type(value) is dict:
        return {"chars": ""} | value
    return {"input": value} if type(value) is str and value is arguments and tool == "exec" else value


def codex_result(output: Any) -> Any:
    """With the exit code as a field, and without the chunk id and the time, which differ on every call."""
    if type(output) is not str or not (header := _CODEX_HEADER.match(output)):
        return output
    text = output[header.end() :]
    if header["session"]:
        return {"session_id": int(header["session"]), "output": text}
    return {"exit_code": int(header["code"]), "output": text} if header["code"] else text


def codex_refusal(output: Any) -> tuple[str, Approval | None]:
    """The error and the person's decision, if the output says that the call was stopped."""
    if type(output) is not str:
        return "", None
    if found := _CODEX_REFUSAL.match(output):
        return f"{NOT_PERMITTED}: {output[found.end() :]}", None
    return (output, REJECTED) if _CODEX_REJECTION.match(output) else ("", None)
