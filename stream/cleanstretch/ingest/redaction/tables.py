"""Finds the cells under a sensitive heading in a table that is written as text: CSV, Markdown or psql's."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cleanstretch.ingest.redaction.formats import Span
from cleanstretch.model.policy.privacy import Sensitivity

_HEADER_CHARACTERS = 500
_HEADING = re.compile(r"[ *`\"]*+(?:\w[\w .#/()-]{0,40})?[ *`\"\r]*+")
_RULE = re.compile(r"[ |+:=─┼├┤-]{3,}+\r?(?:\n|\Z)")
_PADDING = ' *`"\r'


class TextTable(NamedTuple):
    cells: list[tuple[Span, Sensitivity]]
    end: int
    """Where the table ends."""


def under_heading(
    text: str, position: int, sensitivity: Callable[[str], Sensitivity | None]
) -> TextTable | None:
    """The sensitive cells of the table whose header holds this position, if it is in one."""
    start = text.rfind("\n", max(0, position - _HEADER_CHARACTERS), position) + 1
    end = text.find("\n", position, start + _HEADER_CHARACTERS)
    if end < 0:
        return None
    header, rule = text[start:end], _RULE.match(text, end + 1)
    delimiter = next((mark for mark in "|│\t,;" if mark in header), None)
    # Parameters in code, and a row that pairs a name with its value, have a space after the delimiter.
    if not delimiter or (not rule and f"{delimiter} " in header):
        return None
    headings = header.split(delimiter)
    if not all(map(_HEADING.fullmatch, headings)) or sum(bool(one.strip()) for one in headings) < 2:
        return None
    columns = [sensitivity(heading.strip(_PADDING)) for heading in headings]
    cells: list[tuple[Span, Sensitivity]] = []
    position = rule.end() if rule else end + 1
    while position < len(text):
        end = text.find("\n", position) % (len(text) + 1)
        row = list(_cells(text, position, end, delimiter))
        if len(row) != len(columns):
            break
        cells += [(cell, under) for cell, under in zip(row, columns, strict=True) if under]
        position = end + 1
    return TextTable(cells, position)


def _cells(text: str, start: int, end: int, delimiter: str) -> Iterator[Span]:
    mark = re.escape(delimiter)
    for cell in re.finditer(rf'{mark}("(?:[^"]|"")*+"|[^{mark}]*+)', delimiter + text[start:end]):
        written = cell[1]
        first = start + cell.start() + len(written) - len(written.lstrip(_PADDING))
        yield first, first + len(written.strip(_PADDING))
