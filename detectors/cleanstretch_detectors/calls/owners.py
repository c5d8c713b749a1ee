"""Finds whose rows a result holds, whether they come as records, as a table or as text."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from cleanstretch_detectors.values import is_flat, objects_in
from cleanstretch_detectors.values.spelling import bare_name

_HEADERS = ("columns", "headers", "fields", "column_names")
_ROWS = ("rows", "data", "values", "records")
_TEXT_CHARACTERS = 100_000
_NOBODY = frozenset({"", "*", "null", "none"})
_RULE = re.compile(r"[-:+=| ]*")


def owners_in(key: str, result: Any) -> list[Any]:
    """The values under the tenant's key, in any spelling of it. A sentence that mentions it is no row."""
    if isinstance(result, str):
        return [one for one in _in_text(key, result[:_TEXT_CHARACTERS]) if one.lower() not in _NOBODY]
    spellings, holder = _spellings(key)
    if isinstance(result, dict) and is_flat(result):
        return [result[name] for name in spellings if name in result]
    found = _in_table(spellings, result[0], result[1:]) if isinstance(result, list) and result else []
    for record in objects_in(result):
        for name in spellings.intersection(record):
            found += record[name] if isinstance(record[name], list) and record is result else [record[name]]
        if holder and isinstance(owner := record.get(holder), dict):
            found.append(owner.get("id"))
        for header in filter(record.__contains__, _HEADERS):
            found += _in_table(spellings, record[header], next(filter(None, map(record.get, _ROWS)), None))
    return found


@lru_cache(maxsize=256)
def _spellings(key: str) -> tuple[frozenset[str], str | None]:
    """Also the name of an object whose `id` is the same thing: `farm` for `farm_id`."""
    parts = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower().split("_")
    pascal, snake = "".join(map(str.capitalize, parts)), "_".join(parts)
    camel = pascal[:1].lower() + pascal[1:]
    forms = {key, snake, snake.upper(), bare_name(key), pascal, camel}
    forms |= {re.sub("Id$", "ID", form) for form in forms}
    return frozenset(forms), snake.removesuffix("_id") if snake.endswith("_id") else None


def _in_table(spellings: frozenset[str], header: Any, rows: Any) -> list[Any]:
    if not (isinstance(header, list) and isinstance(rows, list)):
        return []
    names = (one.get("name") if isinstance(one, dict) else one for one in header)
    places = [at for at, name in enumerate(names) if isinstance(name, str) and name in spellings]
    return [row[at] for at in places for row in rows if isinstance(row, list) and len(row) == len(header)]


def _in_text(key: str, text: str) -> Iterator[str]:
    spellings = _spellings(key)[0]
    if not any(name in text for name in spellings):
        return
    lines = [line.strip() for line in text.splitlines() if not _RULE.fullmatch(line)]
    for line in lines:
        name, colon, value = line.removeprefix("- ").partition(":")
        if colon and name in spellings and len(value.split()) == 1:
            yield value.strip(" \"',")
        elif line.startswith("{"):
            yield from _in_json_line(key, line)
    for delimiter in ",|\t":
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
        if rows and len(rows[0]) > 1:
            yield from (cell for cell in _in_table(spellings, rows[0], rows[1:]) if cell not in spellings)


def _in_json_line(key: str, line: str) -> list[str]:
    try:
        record = msgspec.json.decode(line)
    except (ValueError, RecursionError):
        return []
    return [str(one) for one in owners_in(key, record) if type(one) in (str, int)]
