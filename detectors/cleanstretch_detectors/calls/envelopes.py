"""Looks inside what protocols and workflow engines wrap a result in, for an object that reports a failure."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import is_flat


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRAPPERS = _set(
    "response result results data body output json payload value structuredContent content text toolResult"
)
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
_STATE_CHARACTERS = 32
_HTTP_STATUS_FIELDS = ("status", "status_code", "statusCode", "http_status", "httpStatus")
_MESSAGE_FIELDS = ("error", "error_message", "errorMessage", "Error")
_ALARMS = _set("err Err exception fault failed hasError hasErrors has_error has_errors")
"""In a write's answer. In what a read returns they are as likely to be data."""
_FAILED_CODES = _set(
    "already_exists failed_precondition invalid_argument not_found resource_exhausted aborted internal"
)
"""gRPC's."""
_FLAGS = ("success", "successful", "succeeded", "ok")
_GO_AHEADS = _set("ack acknowledged eligible allowed accepted applied posted saved done")
_IRREGULAR = {"sent": "sen", "paid": "pay", "held": "hol", "sold": "sel", "frozen": "fre", "made": "mak"}
_STATE_FIELDS = ("status", "result", "outcome", "state", "decision", "resultCode", "result_code")
_CODE_FIELDS = _set("errorCode error_code errcode")
_REASON_FIELDS = _set("reason message msg detail refusalReason")
_COUNTS = _set(
    "matched rows_affected affected_rows rowsAffected affectedRows matched_count matchedCount deletedCount"
)
_NOT_SET = frozenset({"", "none", "null", "false", "ok", "0", "no error"})
_FAILED_CALL = _set("error permission_denied unauthenticated deadline_exceeded")
_FAILED_WRITE = _FAILED_CALL | _set(
    "failed failure fail timeout timed_out forbidden unauthorized rejected declined denied refused not_found "
    "invalid conflict bounced unavailable"
)
_FAILED_STATE = re.compile(
    r"(?:^|[ _-])(?:fail|error|reject|declin|den[iy]|refus|conflict|incomplete|insufficient|unavailable|invalid"
    r"|ineligible|exceeded|undeliver|sold.out|no.(?:availab|capacity)"
    r"|not.(?:found|allowed|available|eligible|permitted|applied|sent|processed))"
)
_MARKS = frozenset(
    {*_HTTP_STATUS_FIELDS, *_MESSAGE_FIELDS, *_FLAGS, "isError", "is_error", "errors", "code", "type"}
)
_WRITE_MARKS = _COUNTS | _ALARMS | _CODE_FIELDS | set(_STATE_FIELDS)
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
    return not step.writes or (is_flat(result) and all(result.values()))


def _is_good(status: Any) -> bool:
    return isinstance(status, str) and not (_failed_word(status, composite=True) or status.isdecimal())


def _failed_word(state: str, *, composite: bool) -> str:
    """What makes a write's state a failure. With `composite`, it may be part of a longer state."""
    state = state.lower()
    if state in _FAILED_WRITE:
        return state
    found = _FAILED_STATE.search(state[:_STATE_CHARACTERS]) if composite else None
    return found[0].lstrip(" _-") if found else ""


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
    if "code" in body and body.keys() <= {
        "code",
        "message",
        "msg",
        "detail",
        "details",
        "data",
        "retry_after",
    }:
        code = str(body["code"]).lower()
        is_refusal = step.writes and (code in _FAILED_CODES or bool(_failed_word(code, composite=True)))
        return _is_error_code(body["code"]) or code in _FAILED_CALL or is_refusal
    if not step.writes:
        status = body.get("status")
        return isinstance(status, str) and status.lower() in _FAILED_CALL and not was_asked_for(status, step)
    for field in _STATE_FIELDS:
        if isinstance(state := body.get(field), str):
            # A record that was written may be in a state such as `payment_failed` for reasons of its own.
            is_own = " " not in state and not any(name.endswith(("id", "Id")) for name in body)
            if word := _failed_word(state, composite=is_own):
                return not (was_asked_for(word, step) or was_asked_for(state, step))
    return any(_is_set(body[field]) for field in _CODE_FIELDS.intersection(body)) or _raises_alarm(body)


def _raises_alarm(body: dict[str, Any]) -> bool:
    """Also FastAPI's list of invalid fields. A count or a list under `failed` is of a batch's items."""
    detail = body.get("detail")
    if isinstance(detail, list) and detail and isinstance(detail[0], dict) and "loc" in detail[0]:
        return True
    alarms = (body[field] for field in _ALARMS.intersection(body))
    return "id" not in body and any(isinstance(one, bool | str | dict) and _is_set(one) for one in alarms)


def _did_nothing(body: dict[str, Any], step: Step) -> bool:
    """`{"sent": false}` from `send_email`, no row matched, or a GraphQL mutation's `userErrors`."""
    if any(isinstance(inner, dict) and inner.get("userErrors") for inner in (body, *body.values())):
        return True
    verbs = [word[:3] for word in words(step.tool)]
    asked = step.arguments if isinstance(step.arguments, dict) else {}
    is_record = "id" in body or any(value is True for value in body.values())
    has_reason = any(body[field] for field in _REASON_FIELDS.intersection(body))
    for field, value in body.items():
        if len(body) == 1 and value == 0 and field in ("updated", "modified", "affected"):
            return True
        if (value is not False and value != []) or field in asked:
            continue
        is_participle = field.endswith("ed") or field in _IRREGULAR
        if is_participle and _IRREGULAR.get(field, field[:3]) in verbs[:2]:
            return True
        if not is_record and (field in _GO_AHEADS or (value is False and has_reason)):
            return True
    if any(body[field] == 0 for field in _COUNTS.intersection(body)):
        return {"cre", "ins", "ups", "exe", "run", "sql", "que"}.isdisjoint(verbs) and not body.get(
            "upsertedId"
        )
    return False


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
