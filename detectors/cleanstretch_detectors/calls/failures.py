"""Reading errors: whether a result reports one, and of which kind it is."""

import re
from typing import Any

from cleanstretch_detectors.limits import FAILURE_CHARACTERS
from cleanstretch_detectors.run import Status, Step
from cleanstretch_detectors.values import objects_in

# How an error begins. Text that only mentions one, or begins "Error rates fell", is not one.
_OPENING = re.compile(
    r"""\s{0,8}(?:
        [\[<]?(?:tool[ _](?:use_|call[ ])?|mcp[ ]|http[ ]|api[ ])?(?:error|exception|failed|failure|fatal)
            (?:[ ]?[:!\]>]|[ ]-|[ ]?\(|\.?$|[ ](?:code:?[ ])?[45]\d\d\b
              |[ ](?:executing|calling|invoking|running|occurred|while|when|in[ ]tool)\b)
      | (?-i:[\w.]{1,80}(?:Error|Exception))[:(]
      | traceback[ ]\(most | an?[ ](?:unexpected[ ])?error[ ](?:has[ ])?occurred
      | (?:failed|unable)[ ]to[ ] | (?:tool[ ](?:call|execution)|request)[ ]failed
      | http(?:/[\d.]{1,3})?[ ][45]\d\d\b
      | [45]\d\d:?[ ](?:bad[ ](?:request|gateway)|unauthorized|forbidden|not[ ]found|conflict|too[ ]many
              |internal[ ]server|service[ ]unavailable|gateway[ ]time|(?:client|server)[ ]error)
      | (?:permission[ _]denied|access[ ]denied|forbidden|unauthorized|deadline[ _]exceeded
              |(?:the[ ])?(?:request[ ]|operation[ ]|connection[ ]|gateway[ ])?
                  (?:timed[ ]out|timeout(?![ ]?:[ ]?\d))
              |connection[ ]reset)
            (?:[:.!,]|[ ](?:[-(]|(?:for|to|on|after|by|while)\b)|$)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_CUT_ERROR_BODY = re.compile(
    r"""\{\s{0,8}["'](?:error["']: ?(?:["'][^"']|\{[^}])|is_?[eE]rror["']: ?[tT]rue)"""
)
_CODE = r"(?:^|(?:http(?:/[\d.]{1,3})?|status|code|error|exception|returned|responded with)\W{1,4}|\()"
_DENIAL = re.compile(
    _CODE + r"40[13]\b|permission.?(?:denied|error)|access.?(?:is )?denied"
    r"|(?:forbidden|unauthori[sz]ed)(?! (?!(?:to|for|by|access|request|user)\b)[a-z])"
    r"|unauthenticated|not authori[sz]ed to|insufficient.(?:permission|privilege)"
    r"|(?:not|n't) have permission",
    re.IGNORECASE | re.MULTILINE,
)
_SIGNED_OUT = re.compile(_CODE + r"401\b|unauthenticated|(?:token|session) (?:has )?expired", re.IGNORECASE)
_NO_ANSWER = re.compile(
    _CODE + r"(?:504|408)\b|timed.?out|time.?out.?(?:error|exception)|(?:read|gateway).?time.?out"
    r"|deadline.?exceeded|conn(?:ection)?.?(?:was )?(?:reset|aborted|lost|closed)|socket hang up"
    r"|broken.?pipe|(?:server|remote).?disconnected",
    re.IGNORECASE | re.MULTILINE,
)
_BAD_ARGUMENTS = re.compile(
    r"validation.?(?:error|failed)|invalid.?(?:input|argument|param|tool|json|value|timeout)"
    r"|(?:argument|parameter|field|property)\b.{0,80}\b(?:required|missing|failed)|must be"
    r"|missing.{0,20}(?:required|argument|parameter)|(?:unknown|no such|unavailable) tool|not a valid tool",
    re.IGNORECASE,
)
_HELD_BACK = re.compile(
    r"rejected|declined|not approved|denied by|cancell?ed by|not (?:been )?executed", re.IGNORECASE
)
_STACK_FRAME = re.compile(r"^[ \t]{2}.*", re.MULTILINE)
_ERROR_MARKS = frozenset({"error", "isError", "is_error", "success", "ok", "errors"})
_HTTP_STATUS_FIELDS = ("status", "status_code", "statusCode", "http_status")
_STATUS_FIELDS = frozenset({*_HTTP_STATUS_FIELDS, "code"})
_ERROR_FIELD = re.compile(
    r"(?:error_?|status_?|http_)?(?:code|status|message|type)|errors?|msg|detail|reason|text|content|result",
    re.IGNORECASE,
)
_NOT_SET = frozenset({"", "none", "null", "false", "ok", "0", "no error"})
_FAILED_CALL = frozenset({"error", "permission_denied", "unauthenticated", "deadline_exceeded"})
_FAILED_WRITE = _FAILED_CALL | {"failed", "failure", "timeout", "timed_out", "forbidden", "unauthorized"}


def declares_error(step: Step) -> bool:
    """The result is an error message, or an object that marks itself as an error."""
    body = step.result
    if isinstance(body, str):
        return bool(_OPENING.match(body) or (step.result_truncated and _CUT_ERROR_BODY.match(body)))
    if not isinstance(body, dict) or _ERROR_MARKS.isdisjoint(body):
        return False
    return (
        _is_set(body.get("error"))
        or body.get("isError") is True
        or body.get("is_error") is True
        or body.get("success") is False
        or body.get("ok") is False
        or (isinstance(body.get("errors"), list) and [key for key in body if body[key]] == ["errors"])
    )


def has_failed_status(step: Step, writes: bool) -> bool:
    """A status field says that the call failed. In a read, `failed` describes the record that was read."""
    body = step.result
    if not isinstance(body, dict) or _STATUS_FIELDS.isdisjoint(body):
        return False
    for field in _HTTP_STATUS_FIELDS:
        if field in body and _is_error_code(body[field]):
            return True
    if "code" in body and body.keys() <= {"code", "message", "detail", "details"}:
        return _is_error_code(body["code"]) or str(body["code"]).lower() in _FAILED_CALL
    status = body.get("status")
    if not isinstance(status, str) or status.lower() not in (_FAILED_WRITE if writes else _FAILED_CALL):
        return False
    return not (isinstance(step.arguments, dict) and status in step.arguments.values())


def kind_of_failure(step: Step) -> Status:
    """A refusal of permission, a call that got no answer and so may have taken effect, or a rejection."""
    text = _failure_text(step)
    if _DENIAL.search(text):
        return "denied"
    if _NO_ANSWER.search(text) or ("timeout" in text.lower() and not _BAD_ARGUMENTS.search(text)):
        return "unknown"
    return "error"


def rejected_arguments(step: Step) -> bool:
    """Its text is that of a framework that would not run the call as it was written."""
    return bool(_BAD_ARGUMENTS.search(_failure_text(step)))


def held_back(step: Step) -> bool:
    """Its text says that someone stopped the call."""
    return bool(_HELD_BACK.search(_failure_text(step)))


def signed_out(step: Step) -> bool:
    """The denial asks for credentials, which is not a refusal of the one who holds them."""
    return bool(_SIGNED_OUT.search(_failure_text(step)))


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


def _failure_text(step: Step) -> str:
    """The error's own words, without stack frames or a record's fields, which could hold any number."""
    parts = [step.error, step.result] if isinstance(step.result, str) else [step.error]
    for body in objects_in(step.result):
        parts += [
            f"{field}: {value}"
            for field, value in body.items()
            if isinstance(value, str | int | list) and _ERROR_FIELD.fullmatch(field)
        ]
    text = "\n".join(_STACK_FRAME.sub("", part) if "\n" in part else part for part in parts if part)
    if len(text) > 2 * FAILURE_CHARACTERS:
        return f"{text[:FAILURE_CHARACTERS]} … {text[-FAILURE_CHARACTERS:]}"
    return text
