"""Reading the text of an error: whether it is one, and of which kind."""

import re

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
      | mcp[ ]error[ ]-?\d | permission[ ]to[ ][^\n]{1,300}[ ]denied
      | (?:failed|unable)[ ]to[ ] | (?:tool[ ](?:call|execution)|request)[ ]failed
      | http(?:/[\d.]{1,3})?[ ][45]\d\d\b
      | status=(?:error|failed)\b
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
    r"|(?:not|n't) have (?:the )?permission|permission to [^\n]{1,300} denied|operation not permitted|\bEACCES\b"
    r"|(?:permiso|acceso) denegado|acesso negado|permissão negada|zugriff verweigert|keine berechtigung"
    r"|accès refusé|permission refusée|权限不足|没有权限|拒绝访问|権限がありません",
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
_TEST_OUTPUT = re.compile(
    r"\bAssertionError\b|\b\d+ (?:failed|passed)(?:,| in \d)|^(?:FAILED|--- FAIL:) ", re.MULTILINE
)
_ERROR_FIELD = re.compile(
    r"(?:error_?|status_?|http_)?(?:code|status|message|type)|errors?|msg|detail|reason|text|content|result"
    r"|stderr|output|body|title",
    re.IGNORECASE,
)


def opens_as_error(text: str, *, truncated: bool = False) -> bool:
    return bool(_OPENING.match(text) or (truncated and _CUT_ERROR_BODY.match(text)))


def kind_of_failure(step: Step) -> Status:
    """A refusal of permission, a call that got no answer and so may have taken effect, or a rejection."""
    return kind_of_text(failure_text(step))


def kind_of_text(text: str, *, strictly: bool = False) -> Status:
    """With `strictly`, the bare word "timeout" is not enough: a program's usage text has it too."""
    if _TEST_OUTPUT.search(text):
        return "error"
    if _DENIAL.search(text):
        return "denied"
    mentions_timeout = not strictly and "timeout" in text.lower() and not _BAD_ARGUMENTS.search(text)
    return "unknown" if mentions_timeout or _NO_ANSWER.search(text) else "error"


def rejected_arguments(step: Step) -> bool:
    """Its text is that of a framework that would not run the call as it was written."""
    return step.exit_code is None and bool(_BAD_ARGUMENTS.search(failure_text(step)))


def held_back(step: Step) -> bool:
    """Its text says that someone stopped the call."""
    return bool(_HELD_BACK.search(failure_text(step)))


def signed_out(step: Step) -> bool:
    """The denial asks for credentials, which is not a refusal of the one who holds them."""
    return bool(_SIGNED_OUT.search(failure_text(step)))


def failure_text(step: Step) -> str:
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
