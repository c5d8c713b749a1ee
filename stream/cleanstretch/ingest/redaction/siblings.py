"""Finds the fields of a JSON value whose name stands in another field: in a pair, a header row or a statement."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

from cleanstretch.ingest.redaction import sql
from cleanstretch.ingest.redaction.names import Names
from cleanstretch.model.policy.privacy import Sensitivity, field_key, looks_like_a_password

Places = dict[str | int, Sensitivity]
"""By the key or the index of a field."""

_NAME_KEYS = re.compile(
    r"(?:parameter|field|header|variable|env|setting|config|option|attribute|property)?(?:name|key)?"
    r"|id|type|label|selector|locator|element|placeholder|path"
)
_VALUE_KEYS = re.compile(
    r"(?:parameter|field|header|variable|env|setting|config|option|attribute|property|new|old|string|default)?"
    r"values?|val"
)
_TYPED_INTO = ("selector", "locator", "element", "field", "label", "placeholder")
"""What a browser tool calls the input that it types `text` into."""
_INPUT = re.compile(r"(?i:[ _-]?(?:input|field|textbox|box))+$|(?<=\w)\W+$")
_HEADERS = ("columns", "headers", "header", "fields", "cols")
_ROWS = ("rows", "data", "values", "records", "results")
_PARAMETERS = ("params", "parameters", "args", "values", "bindings", "binds")
_HEADING = re.compile(r"[^\W\d][\w ]{0,40}")
_ACCOUNT_HEADINGS = ("id", "user", "username", "name", "login", "email", "account")
_NAME_CHARACTERS = 128


@lru_cache(maxsize=4096)
def is_name_key(key: str) -> bool:
    return bool(key) and _NAME_KEYS.fullmatch(field_key(key)) is not None


def is_value_key(key: str) -> bool:
    return _VALUE_KEYS.fullmatch(field_key(key)) is not None


def paired(fields: dict[str, Any], names: Names) -> Places:
    """The value in `{"name": "DB_PASSWORD", "value": ...}`."""
    for key, name in fields.items():
        if not (isinstance(name, str) and len(name) <= _NAME_CHARACTERS and is_name_key(key)):
            continue
        typed = key in _TYPED_INTO
        if under := names.sensitivity(_INPUT.sub("", name) if typed else name):
            return {other: under for other in fields if is_value_key(other) or (typed and other == "text")}
    return {}


def in_list(items: list[Any], names: Names) -> Places:
    """The value in `["--password", ...]` and in `["X-Api-Key", ...]`."""
    places: Places = {}
    for index, (name, item) in enumerate(pairwise(items), 1):
        if not (isinstance(name, str) and isinstance(item, str) and len(name) <= _NAME_CHARACTERS):
            continue
        flag = name.startswith("-") and not name.startswith(("--no-", "--secret"))
        # A list of two names is no pair.
        fits = not item.startswith("-") if flag else len(items) == 2 and looks_like_a_password(item)
        if fits and (under := names.sensitivity(name)):
            places[index] = under
    return places


def in_rows(fields: dict[str, Any], names: Names) -> tuple[str, Places] | None:
    """The key of the rows in `{"columns": [...], "rows": [[...]]}`, and the sensitive places in each."""
    header = next((fields[key] for key in _HEADERS if key in fields), None)
    rows = next((key for key in _ROWS if isinstance(fields.get(key), list)), None)
    return (rows, under_header(header, names)) if rows and isinstance(header, list) else None


def is_header(row: Any) -> bool:
    """Whether the first of several rows names their columns, as a spreadsheet's does. Pairs have no header."""
    if not isinstance(row, list) or not all(
        isinstance(cell, str) and _HEADING.fullmatch(cell) for cell in row
    ):
        return False
    return len(row) > 2 or (len(row) == 2 and field_key(row[0]) in _ACCOUNT_HEADINGS)


def under_header(header: list[Any], names: Names) -> Places:
    headings = (one.get("name") if isinstance(one, dict) else one for one in header)
    return {
        index: under
        for index, heading in enumerate(headings)
        if isinstance(heading, str)
        and len(heading) <= _NAME_CHARACTERS
        and (under := names.sensitivity(heading))
    }


def in_parameters(fields: dict[str, Any], names: Names) -> tuple[str, Places] | None:
    """The key of the parameters in `{"sql": ..., "params": [...]}`, and those that are sensitive."""
    if key := next((key for key in _PARAMETERS if isinstance(fields.get(key), list | dict)), None):
        for text in fields.values():
            if isinstance(text, str) and sql.is_statement(text):
                return key, bound_to(text, fields[key], names)
    return None


def bound_to(statement: str, parameters: Any, names: Names) -> Places:
    """The parameters that a statement puts in a sensitive column. Numbered keys may begin at 0 or at 1."""
    first = int(isinstance(parameters, dict) and "0" not in parameters)
    places: Places = {}
    markers = (piece for piece in sql.pieces(statement) if piece.kind == "parameter")
    for position, piece in enumerate(markers):
        if piece.column and (under := names.sensitivity(piece.column)):
            marker = statement[piece.start : piece.end]
            name = marker.removesuffix(")s").lstrip("$:@%(?")
            if name and marker != "%s" and not name.isdecimal():
                places[name] = places[marker] = under
            else:
                index = int(name[:9]) - 1 if name.isdecimal() else position
                places[index] = places[str(index + first)] = places[marker] = under
    return places
