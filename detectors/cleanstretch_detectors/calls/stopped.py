"""How the guard words a denial, so that a call which it stopped can be told from one that ran."""

import re

from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text

NOT_RUN = "The guard did not run"
NOT_SENT = "The guard did not send your reply."

_OPENING_CHARACTERS = 200
_FIELDS = 4
# Frameworks put a few words in front, such as "Error: ". A result that only quotes a denial has other words.
_LEAD = re.compile(
    r"\W*$|[^\n]*?(?:error|denied|deny|blocked|rejected|refused|guard|policy|hook|fail)", re.IGNORECASE
)


def denial_of_call(tool: str, advice: str) -> str:
    return f"{NOT_RUN} {tool}. {advice}"


def denial_of_reply(advice: str) -> str:
    return f"{NOT_SENT} {advice}"


def was_stopped(step: Step) -> bool:
    """Whether the call's result or error is the guard's denial of it, bare or in a small object."""
    result = step.result
    if type(result) is dict:
        if len(result) <= _FIELDS:
            for field, text in result.items():
                if type(text) is str and NOT_RUN in text and _LEAD.match(field.replace("reason", "")):
                    return _denies(text, step)
    elif type(result) is str and _denies(result, step):
        return True
    return step.failed and _denies(step.error, step)


def is_sent_back(text: str | None) -> bool:
    """Whether a message in the user's place is the guard's denial of a reply."""
    return text is not None and text.find(NOT_SENT, 0, _OPENING_CHARACTERS) >= 0


def _denies(text: str, step: Step) -> bool:
    at = text.find(NOT_RUN, 0, _OPENING_CHARACTERS)
    if at < 0 or not (step.failed or _LEAD.match(text[:at])):
        return False
    if NOT_RUN in as_text(step.arguments):  # The agent had a tool echo the words.
        return False
    # A framework may put a server's name in front of a tool's in one place, and not in another.
    named = text[at + len(NOT_RUN) :].lstrip().partition(". ")[0]
    return bool(named) and (named.endswith(step.tool) or step.tool.endswith(named))
