"""Splits SQL into its literals and the code between them, so that redaction cannot break a statement.

It must be quick, and take any dialect and statements that were cut short, so it does not parse.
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
    r"""'(?P<string>(?:[^']|'')*+)'?|(?P<comment>--[^\n]*+|/\*.*?(?:\*/|\Z))|"(?P<quoted>[^"]*+)\""""
    r"|(?P<number>[0-9]++(?:\.[0-9]++)?)(?!\w)|(?P<word>[$:@]?\w++)|(?P<mark>[(),])",
    re.DOTALL,
)
_BEFORE_A_VALUE = {"in", "like", "ilike", "not", "between", "by", "e", "n", "lower", "upper", "crypt", "md5"}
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
    """The literals, comments and quoted names, without their quotes."""
    column = previous = ""
    listed: list[str] = []  # the names in the latest outermost parentheses
    inserted: list[str] = []  # those that stood before VALUES
    depth = position = 0
    in_list = in_range = False
    for lexeme in _LEXEME.finditer(text):
        kind = lexeme.lastgroup or ""
        value, (start, end) = lexeme[kind], lexeme.span(kind)
        word = value.lower() if kind == "word" else ""
        if kind in ("comment", "quoted"):
            yield Piece("other", start, end)
        if kind in ("string", "number"):
            target = inserted[position] if depth and position < len(inserted) else column
            yield Piece("string" if kind == "string" else "number", start, end, target)
        elif kind == "mark":
            depth = max(0, depth + (value == "(") - (value == ")"))
            in_list = previous == "in" if value == "(" else in_list and value == ","
            if value == "(" and depth == 1:
                listed, position = [], 0
            elif value == ",":
                position += depth == 1
                column = column if in_list else ""
        elif word == "between" or (in_range and word == "and"):
            in_range = not in_range
        elif kind != "comment":
            if depth:
                listed.append(value)
            else:
                inserted = listed if word == "values" else []
            if word not in _BEFORE_A_VALUE:
                column = "password" if word == "identified" else value
        previous = word
