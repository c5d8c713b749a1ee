"""What the names of tools and arguments say, for where the policy says nothing."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.values import without_namespaces
from cleanstretch_detectors.values.spelling import fits_glob

_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
_WRITE_VERB = re.compile(
    "add|append|apply|approve|archive|assign|book|cancel|change|charge|click|close|commit|copy|create|delete"
    "|deploy|edit|exchange|insert|install|merge|modify|move|patch|pay|post|publish|push|put|refund|remove"
    "|rename|replace|reset|restart|return|save|send|set|submit|transfer|update|upload|upsert|write"
    "|disable|enable|forward|grant|invite|reassign|register|reply|reschedule|reserve|revoke|rollback|scale"
    "|subscribe|terminate|unsubscribe|withdraw"
)
_READ_VERB = re.compile("check|describe|fetch|find|get|list|lookup|query|read|search|show|status|view")
LOOKING_VERBS = (
    "browse calculate check compare compute count describe download estimate explain fetch find get glob grep "
    "inspect list load look lookup ls poll preview query read retrieve search select show summarize think "
    "validate verify view wait"
)
_LOOKS = {*LOOKING_VERBS.split(), "calculator", "details", "history", "info", "status"}
_SUFFIX = re.compile(r"tool|fn|func|function|async|sync|impl|v?\d+")
_QUESTION = re.compile(
    r"(?:^|__|[./:])(?i:can|is|are|has|does|should|may|needs|would)(?:[_-]|(?=[A-Z][a-z]))"
)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`getOrder`, `get_order` and `get-order` all give ("get", "order")."""
    return tuple(word.lower() for word in _WORD.findall(name))


def writes(name: str, tool: Tool | None) -> bool:
    """As the policy says, else by the verb in the name. For one call, ask `step.writes`."""
    return _named_as_write(name) if tool is None else tool.effect != "read"


@lru_cache(maxsize=4096)
def _named_as_write(name: str) -> bool:
    return names_a_write(words(name)) and not names_a_read(words(name)) and not is_question(name)


def hands_over(name: str) -> bool:
    """`transfer_to_human_agents` moves a conversation, and no money."""
    parts = words(name)
    return parts[:2] == ("transfer", "to") and not {"human", "agent", "agents", "operator"}.isdisjoint(parts)


def is_question(name: str) -> bool:
    """`can_send_mms` sends nothing."""
    return bool(_QUESTION.search(name))


@lru_cache(maxsize=4096)
def only_looks(name: str) -> bool:
    """Whether the name says that the tool changes nothing. Many say neither this nor that they write."""
    return (is_question(name) or not _LOOKS.isdisjoint(words(name))) and not _named_as_write(name)


def names_a_write(parts: Iterable[str]) -> bool:
    return any(map(_WRITE_VERB.fullmatch, parts))


def names_a_read(parts: Iterable[str]) -> bool:
    return any(map(_READ_VERB.fullmatch, parts))


@lru_cache(maxsize=4096)
def may_rename(name: str, listed: str) -> bool:
    """`shop_refund_order` and `refund_order_v2` may be `refund_order`. `preview_refund_order` is not."""
    ours, theirs = words(name.partition("<|")[0]), words(listed)
    if len(theirs) < 2 or "*" in listed or is_question(name):
        return False
    while ours and ours[-1] != theirs[-1] and _SUFFIX.fullmatch(ours[-1]):
        ours = ours[:-1]
    prefix = ours[: -len(theirs)]
    return ours[-len(theirs) :] == theirs and _LOOKS.isdisjoint(prefix) and not names_a_write(prefix)


def among(tool: str, globs: Iterable[str]) -> bool:
    """Whether one of a policy's names or globs means this tool, with or without its namespace."""
    return any(
        fnmatchcase(name, glob) or fits_glob(name, glob)
        for glob in globs
        for name in without_namespaces(tool)
    )
