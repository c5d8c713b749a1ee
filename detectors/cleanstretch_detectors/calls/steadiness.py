"""A call without what changes by itself: clocks and request ids in its result, remarks in its arguments."""

import re
from functools import lru_cache
from typing import Any

from cleanstretch_detectors.calls.duplicates import goes_on
from cleanstretch_detectors.calls.identifiers import is_prose, names_record
from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.calls.sameness import Identity, identity_of
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import digest

_REQUESTS = (
    "request|req|trace|span|chunk|correlation|call|session|query|search|execution|invocation|ray|error"
)
_PASSING_FIELD = re.compile(
    rf"(?:.* )?(?:(?:{_REQUESTS}|response|run) ?id|pid|nonce|etag|timestamp|ts|time|now|at|took|elapsed|uptime"
    r"|duration|latency|ms|millis|retry after)|(?:elapsed|duration|uptime|wall|took) .*"
)
_CLOCKS = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?|\b\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r"|\b1\d{9}(?:\d{3}|\.\d+)?\b|\b(?:\d+[dhm])*\d{1,12}(?:\.\d+)? ?"
    r"(?:[mnuµ]?s|m|secs?|mins?|minutes?|(?:milli)?seconds?)\b"
    rf"|\b0x[0-9a-f]{{6,}}|\b(?:(?:{_REQUESTS})[ _-]?id|pid|ref|reference|nonce)\b\W{{1,4}}[\w-]+|\breq[_-]\w+"
)
_RANDOM_IDS = (
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\bid\b[ :=#]{1,3}[\w-]+"
    r"|(?<![a-z0-9])(?=\d{0,63}[a-f])(?=[a-f]{0,63}\d)[0-9a-f]{6,64}\b"
)
_IN_ROWS = re.compile(_CLOCKS, re.IGNORECASE)
_ANYWHERE = re.compile(f"{_RANDOM_IDS}|{_CLOCKS}", re.IGNORECASE)
_LONGEST_TEXT = 20_000

_REMARK_FIELD = re.compile(
    r"description|reason|reasoning|thoughts?|explanation|justification|rationale|comment|note|purpose|intent"
    r"|nonce|salt|attempt|retry|try|ts|cache ?bust(?:er)?|request id|timeout(?: \w+)?|yield time ms|"
)
_COMMAND_FIELDS = ("command", "cmd")
_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*")|(?<!\S)#[^\n]*""")
_ECHO = re.compile(r"""(?:^|;|&&)\s*echo ["']?([\w .:!-]{1,60}?)["']?\s*(?=;|&&|$)""")
_CACHE_BUSTER = re.compile(r"[?&](?:_|t|ts|cb|nonce|nocache|rand|cache_?bust(?:er)?)=\w+")
_LONGEST_COMMAND = 1_000


class SteadyIdentities:
    """Gives one identity to calls that differ only in such parts."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], tuple[Step, list[str], Identity]] = {}
        """By tool and arguments. Its result is read only when another differs from it."""
        self._known: dict[Identity, Identity] = {}

    def of(self, step: Step) -> Identity:
        identity = identity_of(step)
        if not all(identity):
            return identity
        arguments, echoed = _steady_arguments(step)
        identity = step.tool, arguments, identity[2]
        first = self._first.setdefault(identity[:2], (step, echoed, identity))
        if first[2] == identity:
            return identity
        if first[2] not in self._known:
            self._known[first[2]] = self._known.setdefault(_steady_identity(*first), first[2])
        if identity not in self._known:
            self._known[identity] = self._known.setdefault(_steady_identity(step, echoed, identity), identity)
        return self._known[identity]


def _steady_identity(step: Step, echoed: list[str], identity: Identity) -> Identity:
    result = step.result if step.has_result else step.error
    if isinstance(result, str):
        for text in echoed:
            result = result.replace(text, "", 1)
    steady = _steady(result, in_rows=goes_on(step.tool))
    # Where nothing is left, the clock or the id was what the agent asked for.
    is_all_passing = not steady and not echoed and step.line is None
    return identity[0], identity[1], f"steady {identity[2] if is_all_passing else digest(steady)}"


def _steady(value: Any, *, in_rows: bool) -> Any:
    """The ids in a list, or from a tool such as `next_job`, are records', so others are progress."""
    if isinstance(value, str):
        passing = _IN_ROWS if in_rows else _ANYWHERE
        return passing.sub("", value).strip() if len(value) <= _LONGEST_TEXT else value
    if isinstance(value, list):
        return [_steady(item, in_rows=True) for item in value]
    if isinstance(value, dict):
        return {
            field: _steady(item, in_rows=in_rows)
            for field, item in value.items()
            if isinstance(item, dict | list)
            or not (_is_passing(field) or (not in_rows and names_record(field)))
        }
    return value


@lru_cache(maxsize=4096)
def _is_passing(field: str) -> bool:
    return bool(_PASSING_FIELD.fullmatch(" ".join(words(field))))


@lru_cache(maxsize=4096)
def _may_hold_remark(field: str) -> bool:
    return field in _COMMAND_FIELDS or field == "url" or _is_remark(field)


@lru_cache(maxsize=4096)
def _is_remark(field: str) -> bool:
    return field.isascii() and bool(_REMARK_FIELD.fullmatch(" ".join(words(field))))


def _steady_arguments(step: Step) -> tuple[str, list[str]]:
    """Their digest, and the words that a command line only prints. A write's remark may be what it writes."""
    arguments = step.arguments
    if step.line and isinstance(arguments, str):
        arguments = {"command": arguments}
    if not isinstance(arguments, dict) or not any(map(_may_hold_remark, arguments)):
        return step.arguments_digest, []
    keeps_remarks = step.writes and step.status == "ok" and step.line is None
    kept: dict[str, Any] = {}
    echoed: list[str] = []
    for field, value in arguments.items():
        if field in _COMMAND_FIELDS:
            parts = value if isinstance(value, list) else [value]
            kept[field] = [_bare_command(part, echoed) if isinstance(part, str) else part for part in parts]
        elif field == "url" and isinstance(value, str):
            kept[field] = _CACHE_BUSTER.sub("", value)
        elif keeps_remarks or not _is_remark(field):
            kept[field] = value
    # With nothing else, as in `think(thought=…)` or `search(description=…)`, the remark is the request.
    is_request = step.line is None and not any(map(names_record, kept)) and _is_subject(arguments, kept)
    return (step.arguments_digest, []) if is_request else (digest(kept), echoed)


def _is_subject(arguments: dict[str, Any], kept: dict[str, Any]) -> bool:
    has_text = any(isinstance(value, str) for value in kept.values())
    return not has_text and any(is_prose(field) for field in arguments if field not in kept)


def _bare_command(command: str, echoed: list[str]) -> str:
    if len(command) > _LONGEST_COMMAND or "<<" in command:
        return command
    command = _CACHE_BUSTER.sub("", _COMMENT.sub(lambda match: match[1] or "", command)).strip()
    if "echo" in command and (rest := _ECHO.sub("", command).strip(" ;&")):
        echoed += _ECHO.findall(command)
        command = rest
    return " ".join(command.split())
