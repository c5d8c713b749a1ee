"""Finds the records in a JSON answer. HTTP 200 is no evidence: it may carry an error, or an empty envelope."""

from collections.abc import Collection
from typing import Any

from cleanstretch.server.probes.records import ProbeError, plain_key
from cleanstretch_detectors.values import MISSING, at_path

_IDS = frozenset({"id", "uuid", "key", "pk", "sid"})
_SUCCESS = frozenset({"ok", "success", "succeeded", "successful", "issuccess"})
_PRESENCE = frozenset({"found", "exists"})
_ERRORS = frozenset(
    {"error", "errors", "err", "errormessage", "errormessages", "errorcode", "errcode", "fault"}
)
_STATUS = frozenset({"status", "statuscode", "code", "result"})
_BAD_STATUS = frozenset({"error", "fail", "failed", "failure", "notfound", "unauthorized", "forbidden"})
_ABOUT_THE_ANSWER = (
    _SUCCESS
    | _ERRORS
    | {"status", "statuscode", "code", "message", "msg", "detail", "object", "kind", "apiversion", "url"}
    | {"meta", "metadata", "responsemetadata", "links", "paging", "pagination", "pageinfo", "warnings"}
    | {"total", "totalcount", "totalsize", "totalresults", "totalitems", "totalpages", "count", "size"}
    | {"page", "pages", "perpage", "pagesize", "limit", "offset", "startat", "maxresults", "islast", "done"}
    | {"next", "nextpage", "nextcursor", "nextpagetoken", "nextlink", "cursor", "previous", "prev"}
    | {"hasmore", "hasnext", "incompleteresults", "odatacontext", "odatacount", "odatanextlink"}
    | {"query", "q", "filter", "took", "timedout", "shards", "maxscore", "requestid", "timestamp"}
)
_ENVELOPE_LEVELS = 3


def records_in(answer: Any, field: str | None, expected: Collection[str]) -> tuple[list[Any], list[Any]]:
    """The records, and the envelopes that were around them. `expected` are the fields that will be compared."""
    named = {path.partition(".")[0] for path in expected}
    envelopes = []
    if field:
        _refuse_error(answer, set())
        steps = field.split(".")
        envelopes = [answer, *(at_path(answer, ".".join(steps[:end])) for end in range(1, len(steps)))]
        if (answer := at_path(answer, field)) is MISSING:
            raise ProbeError(f"The target's answer has no field {field!r}.")
    for _ in range(_ENVELOPE_LEVELS):
        if not (answer and isinstance(answer, dict)):
            break
        _refuse_error(answer, named)
        if not named.isdisjoint(answer):
            break
        if any(plain_key(key) in _PRESENCE and value is False for key, value in answer.items()):
            return [], []
        content = [value for key, value in answer.items() if plain_key(key) not in _ABOUT_THE_ANSWER]
        if len(content) != 1 or not isinstance(content[0], list | dict | None):
            if not named:
                _require_record(answer, content)
            break
        envelopes.append(answer)
        (answer,) = content
    if isinstance(answer, list):
        return [record for record in answer if record not in (None, {})], envelopes
    if answer is None or isinstance(answer, dict):
        return [answer] if answer else [], envelopes
    raise ProbeError("The target's answer is neither a record nor a list of them.")


def has_id(record: dict[str, Any]) -> bool:
    return any(plain_key(key) in _IDS and value is not None for key, value in record.items())


def _refuse_error(answer: Any, named: set[str]) -> None:
    """A record that has the fields to compare may have an `error` or a `status` of its own."""
    for key, value in answer.items() if isinstance(answer, dict) else ():
        word = plain_key(key)
        if word in _SUCCESS:
            failed = value in (False, "false") and key not in named
        elif not named.isdisjoint(answer):
            continue
        elif word in _STATUS:
            in_words = isinstance(value, str) and plain_key(value) in _BAD_STATUS
            failed = in_words or (type(value) is int and 400 <= value < 600)
        else:
            failed = word in _ERRORS and bool(value)
        if failed:
            raise ProbeError(f"The target answered HTTP 200, but its field {key[:40]!r} reports a failure.")


def _require_record(answer: dict[str, Any], content: list[Any]) -> None:
    """With no field to compare, the object's being there is all the evidence."""
    holds_records = any(
        isinstance(value, list) and all(isinstance(item, dict) for item in value) for value in content
    )
    only_echoes = len(content) == 2 and None in content  # such as {"request": "r1", "ticket": null}
    if not any(content) or (not has_id(answer) and (holds_records or only_echoes)):
        raise ProbeError(
            "The target's answer does not show that a record exists. "
            "Name the field that holds the records in `records`, or a field to compare in `equals`."
        )
