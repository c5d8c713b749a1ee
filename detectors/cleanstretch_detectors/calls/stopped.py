"""How the guard words a denial, so that a call which it stopped can be told from one that ran."""

import re
from typing import Any

from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text

NOT_RUN = "The guard did not run"
NOT_SENT = "The guard did not send your reply."

_OPENING_CHARACTERS = 200
_FIELDS = 8
_DEPTH = 2
# Frameworks put a few words in front, such as "Error: ". A result that only quotes a denial has other words.
_REFUSING = (
    r"error|denied|deny|denial|block|reject|refus|guard|policy|hook|fail|forbid|declin|prevent|stopped|skipped"
    r"|cancel|abort|unauthori|disallow|(?:\bnot|n't)[ _-](?:be )?(?:allow|permit|approv|authori|execut|run\b|call)"
)
_LEAD = re.compile(rf"\W*$|[^\n]*?(?:{_REFUSING})", re.IGNORECASE)
_VERDICT_FIELDS = ("status", "decision", "type", "code", "result")


def denial_of_call(tool: str, advice: str) -> str:
    return f"{NOT_RUN} {tool}. {advice}"


def denial_of_reply(advice: str) -> str:
    return f"{NOT_SENT} {advice}"


def was_stopped(step: Step) -> bool:
    """Whether the call's result or error is the guard's denial of it, bare or in a small object."""
    result = step.result
    if type(result) is dict:
        if text := _denial_in(result, _DEPTH):
            return _denies(text, step)
    elif type(result) is str and _denies(result, step):
        return True
    return step.failed and _denies(step.error, step)


def is_sent_back(text: str | None) -> bool:
    """Whether a message in the user's place is the guard's denial of a reply."""
    return text is not None and text.find(NOT_SENT, 0, _OPENING_CHARACTERS) >= 0


def _denial_in(result: dict[str, Any], depth: int, *, is_refusal: bool = False) -> str:
    """The guard's words, where their field or another says that the object is a refusal."""
    for field, value in result.items() if len(result) <= _FIELDS else ():
        if type(value) is str:
            if NOT_RUN in value and (
                is_refusal or _LEAD.match(field.replace("reason", "")) or len(result) == 1 or _refuses(result)
            ):
                return value
            continue
        is_inner = type(value) is dict and depth > 1 and field in ("error", "detail", "guard", "decision")
        if is_inner and (text := _denial_in(value, depth - 1, is_refusal=True)):
            return text
    return ""


def _refuses(result: dict[str, Any]) -> bool:
    for field, value in result.items():
        if value is False and field in ("ok", "success", "allowed", "executed"):
            return True
        word = field if value is True else value if field in _VERDICT_FIELDS else None
        if type(word) is str and word and _LEAD.match(word):
            return True
    return False


def _denies(text: str, step: Step) -> bool:
    at = text.find(NOT_RUN, 0, _OPENING_CHARACTERS)
    if at < 0 or not (step.failed or _LEAD.match(text[:at])):
        return False
    if NOT_RUN in as_text(step.arguments):  # The agent had a tool echo the words.
        return False
    # A framework may put a server's name in front of a tool's in one place, and not in another.
    named = text[at + len(NOT_RUN) :].lstrip().partition(". ")[0]
    return bool(named) and (named.endswith(step.tool) or step.tool.endswith(named))
