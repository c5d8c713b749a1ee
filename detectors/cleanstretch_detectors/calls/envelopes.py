"""Looks inside what protocols and workflow engines wrap a result in, for an object that reports a failure."""

from collections.abc import Iterator
from typing import Any

import msgspec

from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import is_flat


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRAPPERS = _set("response result results data body output json payload value structuredContent content text")
_AROUND = _WRAPPERS | _set(
    "type jsonrpc id isError is_error _meta meta metadata annotations headers status statusCode status_code "
    "statusText url ok success successful error pairedItem name tool tool_call_id artifact"
)
_OF_ERRORS = _AROUND | _set(
    "errors code message msg detail details reason title instance path timestamp request_id requestId "
    "trace_id error_code errorCode error_type error_message errorMessage error_description http_status "
    "method hint retryable retry_after documentation_url extensions stack traceback exception"
)
_DEPTH = 8
_JSON_CHARACTERS = 100_000
_RECORD_FIELDS = 3
_HTTP_STATUS_FIELDS = ("status", "status_code", "statusCode", "http_status", "httpStatus")
_MESSAGE_FIELDS = ("error", "error_message", "errorMessage", "Error")
_FLAGS = ("success", "successful", "succeeded", "ok")
_DONE_FLAGS = _set("created updated deleted sent saved booked applied accepted delivered refunded paid done")
_COUNTS = _set(
    "rows_affected affected_rows rowsAffected affectedRows matched_count matchedCount deletedCount"
)
_NOT_SET = frozenset({"", "none", "null", "false", "ok", "0", "no error"})
_FAILED_CALL = _set("error permission_denied unauthenticated deadline_exceeded")
_FAILED_WRITE = _FAILED_CALL | _set(
    "failed failure fail timeout timed_out forbidden unauthorized rejected declined denied refused not_found "
    "invalid conflict bounced unavailable"
)
_MARKS = frozenset(
    {*_HTTP_STATUS_FIELDS, *_MESSAGE_FIELDS, *_FLAGS, "isError", "is_error", "errors", "code", "type"}
)
_WRITE_MARKS = _DONE_FLAGS | _COUNTS | {"outcome", "state"}
_TELLING = _MARKS | _WRAPPERS
_TELLING_OF_WRITE = _TELLING | _WRITE_MARKS | {"userErrors", "message", "msg", "detail"}


def is_plain(result: Any, step: Step) -> bool:
    """The usual case: an object with no field that could wrap or mark a failure, but for a good `status`."""
    if not isinstance(result, dict):
        return False
    if step.line:
        return _TELLING.isdisjoint(result) and not step.writes
    telling = (_TELLING_OF_WRITE if step.writes else _TELLING).intersection(result)
    if telling and not (len(telling) == 1 and _is_good(result.get("status"))):
        return False
    return not step.writes or is_flat(result)


def _is_good(status: Any) -> bool:
    return isinstance(status, str) and status.lower() not in _FAILED_WRITE and not status.isdecimal()


def is_bare(result: Any) -> bool:
    """Whether it is an object that wraps nothing, and so is its only layer."""
    return isinstance(result, dict) and _WRAPPERS.isdisjoint(result)


def layers(result: Any, *, loosely: bool = True) -> Iterator[Any]:
    """The result, and then each thing that it wraps. Unless `loosely`, a record's own fields are not opened."""
    for _ in range(_DEPTH):
        yield result
        if isinstance(result, list) and (len(result) == 1 or (result and all(map(_is_text_part, result)))):
            result = result[0]
        elif isinstance(result, dict) and (loosely or result.keys() <= _AROUND):
            inner = (result[key] for key in result if key in _WRAPPERS)
            if (result := max(inner, key=_may_hold_more, default=None)) is None:
                return
        elif isinstance(result, str) and result[:1] in ("{", "[") and len(result) <= _JSON_CHARACTERS:
            try:
                result = msgspec.json.decode(result)
            except (ValueError, RecursionError):
                return
        else:
            return


def marks_failure(body: dict[str, Any], step: Step, *, nested: bool, by_status: bool = True) -> bool:
    """In a read, the fields of a record describe the record and not the call."""
    if body.get("isError") is True or body.get("is_error") is True:
        return True
    if step.writes:
        return _declares(body) or (by_status and (_has_bad_status(body, step) or _did_nothing(body, step)))
    if _MARKS.isdisjoint(body) or _is_record(body, step, nested):
        return False
    return _declares(body) or (by_status and _has_bad_status(body, step))


def _is_text_part(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") == "text"


def _may_hold_more(value: Any) -> tuple[bool, bool]:
    return bool(value), isinstance(value, dict | list)


def _is_record(body: dict[str, Any], step: Step, nested: bool) -> bool:
    own = [field for field in body if field not in _OF_ERRORS and body[field]]
    if nested:
        return bool(own) or ("id" in body and "jsonrpc" not in body) or "timestamp" in body
    state = body.get("status") or body.get("state")
    if isinstance(state, str) and state.lower() not in _FAILED_CALL and not state.isdecimal():
        return bool(own) or "id" in body
    asked = step.arguments if isinstance(step.arguments, dict) else {}
    return sum(field not in asked for field in own) >= _RECORD_FIELDS and not _is_set(body.get("error"))


def _declares(body: dict[str, Any]) -> bool:
    if any(_is_set(body[field]) for field in _MESSAGE_FIELDS if field in body):
        return True
    if any(body.get(flag) is False for flag in _FLAGS) or body.get("type") in (
        "error",
        "error-text",
        "error-json",
    ):
        return True
    if not (body.get("errors") and isinstance(body["errors"], list | dict)):
        return False
    # GraphQL gives errors beside data whose fields are null.
    data = body.get("data")
    has_data = any(data.values()) if isinstance(data, dict) else bool(data)
    return not has_data and all(
        not body[field] or field in _OF_ERRORS - {"id", "result", "results"} for field in body
    )


def _has_bad_status(body: dict[str, Any], step: Step) -> bool:
    if any(_is_error_code(body[field]) for field in _HTTP_STATUS_FIELDS if field in body):
        return True
    if "code" in body and body.keys() <= {"code", "message", "msg", "detail", "details", "data"}:
        return _is_error_code(body["code"]) or str(body["code"]).lower() in _FAILED_CALL
    for field in ("status", "result", "outcome", "state") if step.writes else ("status",):
        status = body.get(field)
        if isinstance(status, str) and status.lower() in (_FAILED_WRITE if step.writes else _FAILED_CALL):
            return not was_asked_for(status, step)
    return False


def _did_nothing(body: dict[str, Any], step: Step) -> bool:
    """`{"sent": false}` from `send_email`, no row matched, or a GraphQL mutation's `userErrors`."""
    if any(isinstance(inner, dict) and inner.get("userErrors") for inner in (body, *body.values())):
        return True
    if _WRITE_MARKS.isdisjoint(body):
        return False
    verbs = [word[:3].replace("pay", "pai") for word in words(step.tool)]
    if any(body[field] is False and field[:3] in verbs for field in _DONE_FLAGS.intersection(body)):
        return True
    changes_rows = not {"upd", "del", "rem"}.isdisjoint(verbs)
    return changes_rows and any(body[field] == 0 for field in _COUNTS.intersection(body))


def was_asked_for(state: str, step: Step) -> bool:
    """`rejected` is what `reject_claim` is for, and what `set_status(status="rejected")` is for."""
    stem = state.lower().replace("denied", "deny")[:4]
    given = step.arguments.values() if isinstance(step.arguments, dict) else ()
    said = [value.lower() for value in given if isinstance(value, str) and len(value) <= len(state)]
    return any(word.startswith(stem) for word in (*words(step.tool), *said))


def _is_set(error: Any) -> bool:
    if isinstance(error, str):
        return error.strip().lower() not in _NOT_SET
    if isinstance(error, dict):
        return any(error.values())
    return bool(error) and not isinstance(error, float)  # a float is a measurement


def _is_error_code(value: Any) -> bool:
    if isinstance(value, str) and len(value) == 3 and value.isdecimal():
        value = int(value)
    return isinstance(value, int) and 400 <= value < 600
