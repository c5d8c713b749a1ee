"""What the English names of tools, arguments and fields suggest."""

import re
from itertools import pairwise
from typing import Any, Literal

from cleanstretch_detectors.calls.names import LOOKING_VERBS, hands_over, is_question, words

Effect = Literal["read", "write", "irreversible"]

_VERBS: dict[Effect, str] = {
    "read": LOOKING_VERBS,
    "write": "add append apply archive assign change close create disable edit enable escalate insert mark "
    "modify move patch put register rename replace reschedule reserve reset save schedule set store update "
    "upload upsert write activate attach commit configure copy deactivate grant install lock pause push reboot "
    "restart restore resume scale start stop suspend toggle unlock",
    "irreversible": "approve book buy cancel charge delete deploy destroy drop email erase exchange forward "
    "invite issue merge notify pay place post publish purchase purge refund remove reply return revoke sell "
    "send ship submit terminate transfer withdraw",
}
_EFFECTS = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_THINGS_TO_READ = {"status", "details", "info", "history", "balance", "policy"}
_ALSO_NOUNS = {
    "book",
    "charge",
    "email",
    "issue",
    "post",
    "refund",
    "return",
    "schedule",
    "store",
    "transfer",
}
_NAMESPACE = re.compile(r"^(?:.*(?:__|[./:])|[^-_]*-(?=.*[_A-Z]))")
_STRANGERS = {"from", "sender", "reply", "author"}
_OPEN_TEXT = {"extract", "scrape", "parse", "page", "web", "url", "inbox", "file", "message", "thread"}
_SENDING = {"send", "email", "forward", "reply", "notify", "invite"}
_RECIPIENT = re.compile(r"(?:to|cc|bcc|recipients?)(?: (?:emails?|address(?:es)?))?|emails?(?: address)?")
_SURE_TENANTS = "tenant org organization organisation workspace"
_LIKELY_TENANTS = "company merchant shop store clinic practice business site team project"
_TENANT_COLUMN = re.compile(rf"\b(?:{_SURE_TENANTS.replace(' ', '|')})_?id\b", re.IGNORECASE)
_SQL_WRITE = re.compile(r"(?:^|[(;])\s*+(?:insert|update|delete|merge|replace|create|alter)\s", re.IGNORECASE)


def verb_of(tool: str) -> str | None:
    """The first verb after any namespace, as in `get_refund`, unless it is a noun, as in `refund_list`."""
    parts = words(_NAMESPACE.sub("", tool))
    if parts and parts[0] in _ALSO_NOUNS and _EFFECTS.get(parts[-1]) == "read":
        return parts[-1]
    # `validate_and_submit` and `get_or_create` are what their second verb makes them.
    second = (word for before, word in pairwise(parts) if before in ("and", "or") and word not in _ALSO_NOUNS)
    writing = (word for word in second if _EFFECTS.get(word, "read") != "read")
    return next(writing, None) or next((word for word in parts if word in _EFFECTS), None)


def effect_of(tool: str) -> Effect | None:
    parts, verb = words(tool), verb_of(tool)
    if is_question(tool) or parts[-1:] in (("sleep",), ("wait",)):
        return "read"
    if hands_over(tool) or (verb == "check" and _checks_in(parts)):
        return "write"
    # `refund_status` is a read, and `update_status` is not.
    if parts and parts[-1] in _THINGS_TO_READ and (not verb or (len(parts) == 2 and parts[-1] == "status")):
        return "write" if verb and _EFFECTS[verb] == "write" else "read"
    return _EFFECTS[verb] if verb else None


def _checks_in(parts: tuple[str, ...]) -> bool:
    """Whether the name means checking someone in: `check_in_guest` does, and `check_in_stock` does not."""
    rest = parts[parts.index("check") + 1 :]
    return rest[:1] in (("in",), ("out",)) and {*_THINGS_TO_READ, "stock", "time", "date"}.isdisjoint(rest)


def is_polled(tool: str) -> bool:
    return bool({"status", "poll", "wait", "progress"} & set(words(tool)))


def is_recipient(tool: str, argument: str) -> bool:
    return verb_of(tool) in _SENDING and bool(_RECIPIENT.fullmatch(" ".join(words(argument))))


def is_address_field(name: str) -> bool:
    """An address under `from` or `reply_to` is whatever a stranger wrote, so it is not proposed as trusted."""
    parts = set(words(name))
    return bool({"email", "emails", "mail", "address"} & parts) and not _STRANGERS & parts


def may_be_directory(tool: str) -> bool:
    """Whether the tool could be a trusted source of addresses.

    It is not if it takes them from what strangers write.
    """
    return (_STRANGERS | _OPEN_TEXT).isdisjoint(words(tool))


def is_idempotency_key(argument: str) -> bool:
    return "idempotency" in words(argument)


def is_id(name: str) -> bool:
    return words(name)[-1:] in [
        ("id",),
        ("uuid",),
        ("number",),
        ("ref",),
        ("reference",),
        ("sku",),
        ("path",),
    ]


def tenant_rank(name: str) -> int:
    """2 for a name that means a tenant, 1 for one that often does, else 0."""
    parts = words(name)
    if not parts or parts[1:] not in [(), ("id",), ("slug",), ("uuid",)]:
        return 0
    return 2 if parts[0] in _SURE_TENANTS.split() else int(parts[0] in _LIKELY_TENANTS.split())


def may_hold_sql(argument: str) -> bool:
    return bool({"sql", "query", "statement", "stmt", "q", "command", "input"} & set(words(argument)))


def sql_writes(statement: str) -> bool:
    return bool(_SQL_WRITE.search(statement))


def tenant_columns(statement: str) -> list[str]:
    return _TENANT_COLUMN.findall(statement)


def is_success(field: str, value: Any) -> bool:
    if field.lower() in ("ok", "success"):
        return value is True
    good = ("ok", "success", "succeeded", "successful", "done", "completed")
    return field.lower() in ("status", "result") and isinstance(value, str) and value.lower() in good
