"""The ids and addresses in a call's arguments: values that an agent has to be given."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from cleanstretch_detectors.calls.names import words
from cleanstretch_detectors.values import objects_in
from cleanstretch_detectors.values.addresses import emails_in

_ID_WORDS = {"id", "ids", "uuid", "uuids", "guid", "sku", "skus", "iban", "arn", "phone", "mobile"}
_NUMBERED = {"number", "numbers", "no", "ref", "reference"}
_RECORDS = {"account", "order", "invoice", "ticket", "booking", "reservation", "to", "recipient"}
_MADE_BY_CALLER = re.compile(
    "request|idempotency|correlation|trace|span|session|thread|conversation|run|call|client|external|dedupe?"
    "|nonce|temp|tmp|local|model|zone|timezone|locale|language|region|todos?|step|page|line|port|version"
)
"""An id with such a word before it is the caller's own choice, common knowledge, or a position."""
_PROSE = re.compile(
    "body|text|message|msg|content|contents|html|markdown|comment|comments|note|notes|description|summary"
    "|details|subject|title|reason|thought|prompt|code|script|command|cmd|sql|patch|diff|str|string"
)
_ID = re.compile(r"(?=.*\d)#?\w[\w.:/#+-]{2,127}|\+?[\d ().-]{7,24}|[A-Z]{6}|[<{\[][\w -]{2,40}[>}\]]")
_ADDRESS_LIST = re.compile(r"(?:[^@<>,;]{0,80}<)?[\w.%+'-]+@[\w.-]+>?")
_LONGEST_LIST = 2_000


def identifiers(arguments: Any) -> list[tuple[str, str]]:
    """As (field, value), at any depth. An address inside prose or code is not one that the call acts on."""
    if isinstance(arguments, str):  # The instrumentation dropped the name of a lone argument.
        return [("", address) for address in _addresses(arguments)]
    found: list[tuple[str, str]] = []
    for body in objects_in(arguments):
        for field, value in body.items():
            for item in value if isinstance(value, list) else (value,):
                if isinstance(item, str) and "@" in item:
                    if not is_prose(field):
                        found += ((field, address) for address in _addresses(item))
                elif names_record(field) and type(item) in (str, int) and _ID.fullmatch(str(item)):
                    found.append((field, str(item)))
    return found


@lru_cache(maxsize=4096)
def names_record(field: str) -> bool:
    *before, last = words(field) or ("",)
    if last in _NUMBERED:
        return not (before and _MADE_BY_CALLER.fullmatch(before[-1])) and bool(before or last == "reference")
    if last in _ID_WORDS:
        # A line's number is a position, but a line's id is a record's.
        return not before or before[-1] in ("line", "page") or not _MADE_BY_CALLER.fullmatch(before[-1])
    return last in _RECORDS and (not before or last == "account")


@lru_cache(maxsize=4096)
def is_prose(field: str) -> bool:
    """Whether a field holds words or code that the model composes."""
    return bool(_PROSE.fullmatch("".join(words(field)[-1:])))


def _addresses(text: str) -> Iterator[str]:
    if len(text) <= _LONGEST_LIST:
        for piece in re.split("[,;]", text):
            if _ADDRESS_LIST.fullmatch(piece.strip()):
                # `react@18.2.0` and `deploy@host` are no addresses.
                yield from (one for one in emails_in(piece) if re.search(r"@.*\.[a-z]{2,}$", one))
