"""Splits SQL into its literals and the code between them, so that redaction cannot break a statement.

This runs before the journal, on statements of any dialect and on ones that were cut short, so it does not parse.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_STATEMENT = re.compile(
    r"(?:\s|\(|--[^\n]*+|/\*.*?\*/)*+(?:select\s.*?\bfrom\s|(?:insert|replace|merge)\s++into\s|delete\s++from\s"
    r"|update\s++\S++\s++(?:\S++\s++){0,2}set\s|with\s++(?:recursive\s++)?\S++\s++as\s*+\("
    r"|(?:create|alter)\s++(?:user|role)\s)",
    re.IGNORECASE | re.DOTALL,
)
_LEXEME = re.compile(
    r"""'(?P<string>(?:[^']|'')*+)'|(?P<comment>--[^\n]*+|/\*.*?(?:\*/|\Z))|"(?P<quoted>[^"]*+)\""""
    r"|(?P<number>[0-9]++(?:\.[0-9]++)?)(?!\w)|(?P<word>[$:@]?\w++)|(?P<mark>[(),;])",
    re.DOTALL,
)
_COMPARING = {"in", "like", "ilike", "not", "e", "n", "by", "lower", "upper", "date"}
"""Words that may stand between a column and its value."""


class Piece(NamedTuple):
    kind: Literal["string", "number", "other"]
    start: int
    end: int
    column: str = ""
    """What a literal is compared with, assigned to or inserted in."""


def is_statement(text: str) -> bool:
    return _STATEMENT.match(text) is not None


def pieces(text: str) -> Iterator[Piece]:
    """Every part of a statement that can hold a value. A string's piece leaves out its quotes."""
    column = ""
    listed: list[str] = []  # the names in the latest parentheses
    inserted: list[str] = []  # those that stood before VALUES
    depth = position = 0
    for lexeme in _LEXEME.finditer(text):
        kind = lexeme.lastgroup or ""
        value, (start, end) = lexeme[kind], lexeme.span(kind)
        if kind in ("string", "number"):
            target = inserted[position] if depth and position < len(inserted) else column
            yield Piece("string" if kind == "string" else "number", start, end, target)
        elif kind == "mark":
            depth = max(0, depth + (value == "(") - (value == ")"))
            if value == "(" and depth == 1:
                listed, position = [], 0
            elif value == "," and depth <= 1:
                position += 1
                column = column if depth else ""
        else:
            yield Piece("other", start, end)
            word = value.lower()
            if kind == "comment" or (word in _COMPARING and not depth) or word in _COMPARING - {"date"}:
                continue
            column = "password" if word == "identified" else value
            if depth:
                listed.append(value)
            else:
                inserted = listed if word == "values" else []
