"""Finds a process's exit code in a result, in the forms that agents' harnesses give it."""

import re
from typing import Any, NamedTuple

from cleanstretch_detectors.calls.envelopes import is_bare, layers
from cleanstretch_detectors.run import Step

EXIT_FIELDS = (
    *("exit_code", "exitCode", "ExitCode", "exitcode", "exit_status", "exitStatus"),
    *("returncode", "return_code", "returnCode", "retcode", "rc"),
)
_LOOSE_FIELDS = ("code", "status", "exit", "status_code")
"""Fields that hold an exit code only if a field for an output stream stands beside them."""
_STREAMS = ("stdout", "stderr", "output", "aggregated_output", "combined_output", "formatted_output")
_STOPPED = ("timed_out", "timedOut", "interrupted")
_HOLDERS = ("metadata", "outcome")
_OF_A_PROCESS = frozenset((*EXIT_FIELDS, *_STREAMS, *_HOLDERS))
_UNMISTAKABLE = re.compile("exit|returncode", re.IGNORECASE)
TIMED_OUT = 124
"""The exit code with which the `timeout` program reports a timeout."""
_KILLED = 128
"""The exit code given to a process that a signal ended, which has none of its own."""
_ENDS = 600
_NUMBER = r"(-?\d{1,3})(?![\w.]\w|\d)"
_LABELLED = r"(?:exit|return)[ _-]?(?:code|status)[\"']?[ ]?[:=]?[ ]*"
_SENTENCE = (
    r"(?:(?:the[ ])?(?:process|command|script|program|shell)\b[^\n]{0,200}?)?"
    r"(?:exit(?:ed)?|finished|completed|failed|ended|terminated|returned)[ ](?:with[ ])?(?:non-zero[ ])?"
    r"(?:(?:exit|return)[ ]?)?(?:code|status)[:=]?[ ]?"
)
_HEAD = re.compile(
    rf"""\s*(?:(?:chunk[ ]id|wall[ ]time|command|directory|cwd|duration|status):[^\n]*\n|\$[ ][^\n]*\n){{0,4}}
    (?:(?:error|\w+error):[ ])?[\[(]?
    (?:<(?:return_?code|exit[_-]?(?:code|status))>\s*|\{{?["']?{_LABELLED}|{_SENTENCE}|exit[:=]?[ ]?|rc[:=][ ]?)
    {_NUMBER}""",
    re.IGNORECASE | re.VERBOSE,
)
_MARKED_TAIL = re.compile(
    rf"(?:^|\s)[\[(](?:{_LABELLED}|{_SENTENCE}|exit:? ){_NUMBER}\.?[\])]\s*(?:\[[^\n]*+\s*+)*\Z"
    rf"|^{_LABELLED}{_NUMBER}[ \t]*(?:\n(?:signal|background pids|process group|duration|wall time)[^\n]*)*\s*\Z"
    rf"|<(?:return_?code|exit[_-]?(?:code|status))>{_NUMBER}</[\w-]+>\s*(?:</[\w-]+>\s*)?\Z",
    re.IGNORECASE | re.MULTILINE,
)
_PLAIN_TAIL = re.compile(rf"^(?:error: )?{_SENTENCE}{_NUMBER}\.?\s*\Z", re.IGNORECASE | re.MULTILINE)
_MARKUP = re.compile(r"</?(?:returncode|return_code|exit_?code|output|stdout|stderr)>|^Output:", re.MULTILINE)


class Exit(NamedTuple):
    code: int | None
    output: str
    """What the process printed, as far as that can be told from the harness's own words."""


_SILENT = Exit(None, "")


def exit_of(step: Step, *, runs: bool = True, shows_content: bool = False) -> Exit:
    """Unless the tool is known to run something, a `return_code` or a "status 1" may mean anything.

    With `shows_content`, the last line may be a log's, so only a harness's own marks count there.
    """
    if is_bare(step.result) and _OF_A_PROCESS.isdisjoint(step.result) and not step.error:
        return _SILENT
    output = ""
    for body in (*layers(step.result), step.error):
        if isinstance(body, dict):
            streams = [body[name] for name in _STREAMS if isinstance(body.get(name), str)]
            output = output or "\n".join(filter(None, streams))
            if (code := _in_fields(body, runs, bool(streams))) is not None:
                return Exit(code, output)
        elif isinstance(body, str) and body:
            if (found := _in_text(body, runs, shows_content)).code is not None:
                return found._replace(output=output) if body is step.error and output else found
            output = output or body
    return Exit(None, output)


def _in_fields(body: dict[str, Any], runs: bool, has_streams: bool) -> int | None:
    if has_streams and any(body.get(field) is True for field in _STOPPED):
        return TIMED_OUT
    if has_streams and str(body.get("signal")).startswith("SIG"):
        return _KILLED
    places = [
        (body, field) for field in EXIT_FIELDS + _LOOSE_FIELDS * (has_streams and runs) if field in body
    ]
    for name in _HOLDERS:
        if isinstance(holder := body.get(name), dict):
            places += [(holder, field) for field in EXIT_FIELDS if field in holder]
    for holder, field in places:
        value = holder[field]
        if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,3}", value):
            value = int(value)
        if type(value) is int and _is_exit_code(value, field, runs or has_streams):
            return value
    return None


def _in_text(text: str, runs: bool, shows_content: bool) -> Exit:
    if (head := _HEAD.match(text, 0, _ENDS)) and _is_exit_code(int(head[1]), head[0], runs):
        return Exit(int(head[1]), _MARKUP.sub("", text[head.end() :]).strip())
    if runs:
        start = max(0, len(text) - _ENDS)
        tail = _MARKED_TAIL.search(text, start) or (
            None if shows_content else _PLAIN_TAIL.search(text, start)
        )
        if tail and _is_exit_code(code := int(tail[tail.lastindex or 1]), tail[0], runs):
            return Exit(code, text[: tail.start()].strip())
    return Exit(None, text)


def _is_exit_code(number: int, label: str, runs: bool) -> bool:
    """A line such as "completed with status 200" is about a request."""
    return bool(_UNMISTAKABLE.search(label)) or (runs and number < 200)
