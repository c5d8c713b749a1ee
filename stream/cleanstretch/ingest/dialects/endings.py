"""How a span ended: well, in failure, at a framework's limit, or waiting for a person."""

import re

from cleanstretch.ingest.dialects.calls import mark_failed
from cleanstretch.ingest.dialects.values import as_name, as_word, encodable, first
from cleanstretch.ingest.otlp.records import Attributes, Span
from cleanstretch.model.events import Event
from cleanstretch.model.limits import ERROR_CHARACTERS
from cleanstretch_detectors.values import as_text

_PAUSE = re.compile(
    r"(?:\w++\.)*+(?:GraphInterrupt|NodeInterrupt|Interrupt(?=\(value=)|InterruptException|ApprovalRequired"
    r"|CallDeferred|ToolApprovalRequired|UserInputRequiredException|WaitingForEvent|BreakpointException)\b"
)
_JUMP = re.compile(r"(?:\w++\.)*+(?:ParentCommand|GraphBubbleUp|GeneratorExit)\b")
_LIMIT = re.compile(
    r"\b(?:GraphRecursionError|MaxTurnsExceeded|UsageLimitExceeded|LlmCallsLimitExceeded|AgentMaxStepsError"
    r"|(?:Model|Tool)CallLimitExceeded|WorkflowTimeoutError|PipelineMaxComponentRuns"
    r"|Max turns (?:\(\d+\) )?exceeded|Max iterations of \d+ reached|Recursion limit of \d+ reached)"
)
_EXCEPTION = re.compile(
    r"(?:\w++\.)*+((?=[A-Z])[A-Za-z]{0,60}(?:Error|Exception|Exceeded|Timeout|Behavior))\b"
)
"""Only an exception name of this shape is kept, because it is stored without redaction."""
_HTTP_STATUS = ("http.response.status_code", "http.status_code")


def read_ending(span: Span, event: Event) -> None:
    call = event.call
    error_type = as_name(span.attributes.get("error.type"))
    exception = next((each.attributes for each in reversed(span.events) if each.name == "exception"), None)
    escaped = (
        exception is not None and not call and as_word(str(exception.get("exception.escaped"))) == "true"
    )
    marked = span.failed or bool(error_type) or escaped
    if event.paused or (not marked and exception is None):
        return
    error = _without_traceback(span.status_message)
    if exception is not None:
        error_type = as_name(exception.get("exception.type")) or error_type
        error = _without_traceback(exception.get("exception.message")) or error
    if call and call.has_result and error in ("", error_type):
        error = as_text(call.result)[:ERROR_CHARACTERS]
    error = _named(error_type, error)
    if call and (status := as_name(first(span.attributes, _HTTP_STATUS))):
        error = f"{error} (HTTP {status})".lstrip()
    end_with(event, error, marked=marked)


def exception_in(attributes: Attributes) -> str:
    message = _without_traceback(attributes.get("exception.message"))
    return _named(as_name(attributes.get("exception.type")), message)


def end_with(event: Event, error: str, *, marked: bool) -> None:
    """Changes the event, and its call. `marked` says that the span's status or attributes tell of a failure."""
    call = event.call
    if _PAUSE.match(error) or _JUMP.match(error):
        event.paused, event.failed = bool(_PAUSE.match(error)), False
        if call:
            call.failed, call.error = False, ""
        return
    event.exhausted |= bool(_LIMIT.search(error))
    event.failed |= marked
    if event.failed and not call and (named := _EXCEPTION.match(error)):
        event.error_type = named[1]
    # A tool that recorded an exception and still returned a record got over it, as after an inner retry.
    if call and (marked or call.failed or type(call.result) not in (dict, list)):
        mark_failed(call, error or None)


def _named(error_type: str, error: str) -> str:
    if not error_type or as_word(error_type) == "_other" or error.startswith(error_type):
        return error
    return f"{error_type}: {error}" if error else error_type


def _without_traceback(message: object) -> str:
    if type(message) is not str:
        return ""
    before, found, after = message.partition("Traceback (most recent call last)")
    text = before.strip() or (after.strip().rpartition("\n")[2] if found else "")
    return encodable(text[:ERROR_CHARACTERS].partition("\n    at ")[0])
