"""Splits SQL into its literals and the code between them, so that redaction cannot break a statement.

It must be quick, and take any dialect and statements that were cut short, so it does not parse.
"""

import re
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

_INSERT = r"(?:insert|replace|merge|upsert)\s++(?:or\s++\w++\s++|ignore\s++)?into\s"
_STATEMENT = re.compile(
    r"(?:\s|\(|--[^\n]*+|/\*.*?\*/"
    r"|(?:begin|start|use|set|pragma|commit|lock|savepoint|create|drop|alter|truncate)\b[^;]*+;)*+"
    rf"(?:select\s.*?\bfrom\s|{_INSERT}|delete\s++from\s"
    r"|update\s++\S++\s++(?:(?!set\s)\S++\s++){0,3}set\s|with\s++(?:recursive\s++)?\S++\s++as\s*+\("
    r"|(?:create|alter)\s++(?:user|role|login)\s)",
    re.IGNORECASE | re.DOTALL,
)
_EMBEDDED = re.compile(
    rf"{_INSERT}\s*+[^\s(]{{1,128}}+\s*+(?=\([^()]{{1,2000}}+\)\s*+values\s*+\()"
    r"|update\s++\S{1,128}+\s++set\s(?P<assignments>[^\n;]*+)"
    r"|(?P<aliased>'[^'\n]{1,256}+'\s++as\s++\w++)"
    rf"|(?P<selection>{_INSERT}\s*+[^\s(]{{1,128}}+\s*+\([^()]{{1,2000}}+\)\s*+select\s[^\n;]*+)",
    re.IGNORECASE,
)
_LEXEME = re.compile(
    r"""'(?P<string>(?:[^'\\]|''|\\'(?=\w)|\\)*+)'?|(?P<comment>--[^\n]*+|/\*.*?(?:\*/|\Z))|"(?P<quoted>[^"]*+)\""""
    r"|\$\$(?P<dollars>[^$\s;]{1,256}+)\$\$|(?P<parameter>\?[0-9]*+|%s|%\(\w++\)s|(?<!:)[$:@]\w++)"
    r"|(?P<number>[0-9]++(?:\.[0-9]++)?)(?!\w)|(?P<word>\w++)|(?P<mark>[(),=;])",
    re.DOTALL,
)
_BEFORE_A_VALUE = {"in", "like", "ilike", "not", "between", "by", "e", "n", "b", "x", "binary", "_utf8mb4"}
"""Words that may stand between a column and its value."""
_OF_A_COLUMN = {"lower", "upper", "trim"}
_AFTER_A_SELECTION = {"from", "where", "union", "on", "returning", "limit"}
_ALIAS = re.compile(r"\s++as\s++[\"`]?(\w++)", re.IGNORECASE)
_NAME = re.compile(r"[a-z]+(?:_[a-z]+)+|password")


class Piece(NamedTuple):
    kind: Literal["string", "number", "parameter", "other"]
    start: int
    end: int
    column: str = ""
    """What a literal is compared with, assigned to or inserted in."""


def is_statement(text: str) -> bool:
    return _STATEMENT.match(text) is not None


def embedded(text: str) -> Iterator[Piece]:
    """The pieces of each INSERT and UPDATE in other text, such as a shell command or an error."""
    position = 0
    while found := _EMBEDDED.search(text, position):
        position = found.end()
        if found.lastgroup:
            yield from pieces(text, *found.span(found.lastgroup))
            continue
        for piece in pieces(text, position, rows_only=True):
            position = piece.end
            yield piece


def pieces(text: str, first: int = 0, last: int = sys.maxsize, *, rows_only: bool = False) -> Iterator[Piece]:
    """The literals, parameters, comments and quoted names, without their quotes."""
    place = _Place()
    for lexeme in _LEXEME.finditer(text, first, last):
        kind = lexeme.lastgroup or ""
        value, (start, end) = lexeme[kind], lexeme.span(kind)
        if rows_only and not place.depth and value.lower() not in ("(", ",", "values"):
            return
        following = text[lexeme.end() : lexeme.end() + 1]
        if kind == "quoted" and place.expects_value and following != "." and not _NAME.fullmatch(value):
            kind = "string"  # as MySQL and SQLite read it
        if kind in ("comment", "quoted"):
            yield Piece("other", start, end)
        if kind == "number":
            yield Piece("number", start, end, "" if place.in_later_argument else place.target)
        elif kind == "parameter":
            yield Piece("parameter", start, end, place.target)
        elif kind in ("string", "dollars"):
            alias = _ALIAS.match(text, lexeme.end())
            yield Piece("string", start, end, place.target if place.selecting or not alias else alias[1])
        if kind != "comment":
            place.step(kind, value, is_call=following == "(")


class _Place:
    """Where in a statement the lexer stands."""

    def __init__(self) -> None:
        self.depth = 0
        self._column = self._previous = ""
        self._listed: list[str] = []  # the names in the latest outermost parentheses
        self._inserted: list[str] = []  # those that stood before VALUES
        self._position = 0
        self._kept_to: int | None = (
            None  # the depth at which a list or a call that belongs to the column began
        )
        self._in_range = self._in_call = self._identified = False
        self._after_into = self._is_tuple = False
        self._filled: list[str] = []  # the columns that an INSERT lists
        self._selected = 0
        self.selecting = False
        """Whether the lexer is among the values that an INSERT's SELECT gives those columns."""

    @property
    def target(self) -> str:
        if self.selecting and self._selected < len(self._filled):
            return self._filled[self._selected]
        in_row = self.depth and self._position < len(self._inserted)
        return self._inserted[self._position] if in_row else self._column

    @property
    def expects_value(self) -> bool:
        in_group = self._kept_to is not None or bool(self.depth and self._inserted)
        return self._previous == "=" or (self._previous == "by" and self._identified) or in_group

    @property
    def in_later_argument(self) -> bool:
        """Whether the lexer is past a call's first argument, as at the 256 in `SHA2('...', 256)`."""
        nested = (self.depth > 1 and bool(self._inserted)) or (self.depth > 0 and self.selecting)
        return self._previous == "," and (self._in_call or nested)

    def step(self, kind: str, value: str, *, is_call: bool) -> None:
        word = value.lower() if kind in ("word", "mark") else ""
        if kind == "mark":
            self._mark(value)
        elif word == "between" or (self._in_range and word == "and"):
            self._in_range = not self._in_range
        elif is_call and self._previous in ("=", "like") and self._kept_to is None:
            self._kept_to, self._in_call = self.depth, True
        elif kind in ("word", "quoted"):
            self._name(value, word)
        self._previous = word

    def _name(self, value: str, word: str) -> None:
        if self.depth:
            self._listed.append(value)
        else:
            self._inserted = self._listed if word in ("values", "value") else []
            self._after_into = word == "into" or (self._after_into and word not in ("select", "values"))
            if word == "select":
                self.selecting, self._selected = bool(self._filled), 0
            elif word in _AFTER_A_SELECTION:
                self.selecting = False
        if word == "select":
            self._kept_to, self._in_call = None, False
        if word == "identified":
            self._column, self._identified = "password", True
        elif self._identified and (word == "with" or self._previous == "with"):
            pass  # IDENTIFIED WITH a plugin BY the password
        elif word not in _BEFORE_A_VALUE and word not in _OF_A_COLUMN and not self._in_call:
            self._column, self._identified = value, False

    def _mark(self, mark: str) -> None:
        if mark == "(":
            if self._previous == "in" and self._kept_to is None:
                self._kept_to = self.depth
            self.depth += 1
            if self.depth == 1:
                self._listed, self._position = [], 0
                self._is_tuple = self._previous in ("set", "where", "and", "")
        elif mark == ")":
            self.depth = max(0, self.depth - 1)
            if self.depth == self._kept_to:
                self._kept_to, self._in_call = None, False
            if self._after_into and not self.depth:
                self._filled, self._after_into = self._listed, False
        elif mark == "=" and self._previous == ")" and not self.depth and self._is_tuple:
            self._inserted = self._listed  # SET (name, password) = (...)
        elif mark == ",":
            self._selected += not self.depth
            self._position += self.depth == 1
            if self._kept_to is None:
                self._column = ""
        elif mark == ";":
            self.depth, self._column, self._inserted, self._kept_to, self._in_call = 0, "", [], None, False
            self._filled, self._after_into, self.selecting = [], False, False
