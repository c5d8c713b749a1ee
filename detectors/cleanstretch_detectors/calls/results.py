"""Whether a result that nothing marks as failed says so itself."""

from itertools import takewhile
from typing import Any

from cleanstretch_detectors.calls import failures, shell_status
from cleanstretch_detectors.calls.envelopes import is_plain, layers, marks_failure
from cleanstretch_detectors.calls.exits import Exit
from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.calls.refusals import refuses_read, refuses_write
from cleanstretch_detectors.run import Step

_SHOWS_TEXT = frozenset(
    {"log", "logs", "file", "output", "stderr", "stdout", "transcript", "page", "document"}
)
_MESSAGE_FIELDS = ("message", "msg", "detail")
_BESIDE_A_MESSAGE = frozenset({"code", "category", "request_id", "requestId"})


def reports_failure(step: Step, ended: Exit | None, *, guessing: bool) -> bool:
    """Without `guessing`, the policy says what a good result is, and only an outright error overrides it."""
    result = step.result
    if is_plain(result, step):
        return False
    if step.line and ended:
        # A web service's answer is a result of its own. Any other output has been read already.
        asks_service = any(one.kind == "http" and one.decides for one in step.line.commands)
        if asks_service and _holds_failure(ended.output, step, guessing):
            return True
        if ended.code is not None:
            return False
        if isinstance(result, str):
            return step.writes and not shell_status.shows_content(step.line) and refuses_write(result, step)
        return any(
            isinstance(body, dict) and marks_failure(body, step, nested=False, by_status=False)
            for body in takewhile(lambda body: not isinstance(body, str), layers(result))
        )
    return step.exit_code is None and _holds_failure(result, step, guessing)


def _holds_failure(result: Any, step: Step, guessing: bool) -> bool:
    nested = False
    for body in layers(result, loosely=step.writes):
        if isinstance(body, dict):
            if marks_failure(body, step, nested=nested, by_status=guessing):
                return True
            if step.writes and guessing and _only_has_message(body, step):
                return True
            if body.get("isError") is False and not step.writes:
                return False
            if step.writes and (body.get("success") is True or body.get("ok") is True):
                guessing = False
        elif isinstance(body, list) and len(body) > 1 and step.writes:
            if len(body) == 2 and not body[0] and isinstance(body[1], str):  # `(ok, why)` or `(value, error)`
                return body[0] is False or _says_failure(body[1], step, guessing)
            return all(isinstance(item, dict) and marks_failure(item, step, nested=True) for item in body)
        elif isinstance(body, str) and _says_failure(body, step, guessing):
            return True
        # In a write's record, `text` or `body` is what was written.
        if step.writes and isinstance(body, dict) and "id" in body and "jsonrpc" not in body:
            return False
        nested = True
    return result is False and step.writes and guessing and "toggle" not in words(step.tool)


def _only_has_message(body: dict[str, Any], step: Step) -> bool:
    message = next((body[field] for field in _MESSAGE_FIELDS if field in body), None)
    is_alone = sum(bool(value) for field, value in body.items() if field not in _BESIDE_A_MESSAGE) == 1
    return is_alone and isinstance(message, str) and _says_failure(message, step, True)


def _says_failure(text: str, step: Step, guessing: bool) -> bool:
    if isinstance(step.arguments, dict) and text in step.arguments.values():
        return False
    if failures.opens_as_error(text, truncated=step.result_truncated):
        return step.writes or not _is_content(text, step)
    return guessing and (refuses_write(text, step) if step.writes else refuses_read(text, step))


def _is_content(text: str, step: Step) -> bool:
    """A log may begin with an error. The tool's own error is short, or names what was asked for."""
    if _SHOWS_TEXT.isdisjoint(words(step.tool)) or text.strip().count("\n") < 2:
        return False
    return not any(len(given) > 2 and given in text for given in texts_in(step.arguments))
