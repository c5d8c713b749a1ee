"""Turns text into trees, one a statement, with every style of bind parameter made the same."""

import logging
import re
from collections.abc import Iterator
from itertools import accumulate, groupby

from sqlglot import Dialect, exp
from sqlglot.errors import ErrorLevel
from sqlglot.tokenizer_core import Token, TokenType

from cleanstretch_detectors.limits import SQL_DEPTH
from cleanstretch_detectors.sql.reading import UnreadableError
from cleanstretch_detectors.values import clip

# Its warnings quote the statement, which is a trace's text.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

_MARK = "\0"
"""Starts the name of the column that stands for a parameter. No database allows it in a name."""
_PLACEHOLDER = re.compile(r"\?\d*|%[sd]\b|%\(\w+\)s|[$@]\w+|(?<![\w\])\"'\[:]):\w+|\{\w+:[\w() ]{1,40}\}")
_OPERANDS = {TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING, TokenType.R_PAREN}
_NESTING = {TokenType.L_PAREN: 1, TokenType.L_BRACKET: 1, TokenType.R_PAREN: -1, TokenType.R_BRACKET: -1}
_TRANSACTION = re.compile(
    r"(BEGIN|START|END)( (TRAN|TRANSACTION|WORK|DEFERRED|IMMEDIATE|EXCLUSIVE|ISOLATION|LEVEL|READ|ONLY|WRITE"
    r"|COMMITTED|UNCOMMITTED|REPEATABLE|SERIALIZABLE|NOT|DEFERRABLE|WITH|CONSISTENT|SNAPSHOT|,))*"
)
_SESSION = re.compile(
    r"(COMMIT|ROLLBACK|ABORT|SAVEPOINT|RELEASE|SET|RESET|SHOW|USE|DISCARD|DEALLOCATE|PRAGMA|DESC|DESCRIBE"
    r"|LISTEN|UNLISTEN|CLOSE|PING|CONNECT)\b"
)
_WORK = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|MERGE|DROP|TRUNCATE|ALTER|EXEC|EXECUTE|CALL)\b")
_EXPLAIN_OPTIONS = re.compile(
    r"(?is)\s*(\((?!\s*select)[^()]*\)|(?:(?:analy[sz]e|verbose|format\s*=\s*\w+)\s+)*)"
)


class Script:
    """One text, of any number of statements."""

    def __init__(self, dialect: str) -> None:
        self.dialect = Dialect.get_or_raise(dialect)
        self.anonymous = 0
        self.numbered = False

    def statements(self, text: str) -> Iterator[tuple[str, list[Token], str]]:
        """Each statement's first word, tokens and source, leaving out those that touch no rows.

        One that may remove temporary tables, such as ROLLBACK, comes with no tokens.
        """
        if _MARK in text:
            raise UnreadableError("holds a NUL character")
        if "/*!" in text or "/*M!" in text:
            raise UnreadableError("holds a comment that MySQL would run")
        tokens = self.dialect.tokenize(text)
        if max(accumulate(_NESTING.get(token.token_type, 0) for token in tokens), default=0) > SQL_DEPTH:
            raise UnreadableError(f"nests deeper than {SQL_DEPTH} levels")
        for is_end, group in groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON):
            if not is_end:
                yield from self._unwrapped(list(group), text)

    def _unwrapped(self, tokens: list[Token], text: str) -> Iterator[tuple[str, list[Token], str]]:
        verb = tokens[0].text.upper()
        # After a word that it takes for a command, sqlglot keeps the rest as one string.
        is_command = len(tokens) == 2 and tokens[1].token_type == TokenType.STRING
        rest = tokens[1].text if is_command else text[tokens[0].end + 1 : tokens[-1].end + 1]
        if verb == "EXPLAIN":
            options = _EXPLAIN_OPTIONS.match(rest)
            if options and "ANALY" in options[0].upper():
                yield from self.statements(rest[options.end() :])
        elif verb == "REPLACE":
            yield from self.statements(f"INSERT OR REPLACE {rest}")
        else:
            words = " ".join(token.text for token in tokens if token.token_type != TokenType.STRING).upper()
            if not (_TRANSACTION.fullmatch(words) or (_SESSION.match(verb) and not _WORK.search(words))):
                yield verb, self._with_parameters(tokens, text), text
            elif verb in ("COMMIT", "END", "ROLLBACK", "ABORT", "DISCARD"):
                yield verb, [], text

    def _with_parameters(self, tokens: list[Token], text: str) -> list[Token]:
        result: list[Token] = []
        covered = 0
        for index, token in enumerate(tokens):
            if token.start < covered:
                continue
            found = _PLACEHOLDER.match(text, token.start)
            if not found or token.token_type == TokenType.STRING or _is_json_operator(tokens, index):
                result.append(token)
                continue
            spelling, covered = found[0], found.end()
            if spelling in ("?", "%s", "%d"):
                spelling = f"#{self.anonymous + 1}"
                self.anonymous += 1
            else:
                self.numbered = True
            result.append(
                Token(TokenType.VAR, _MARK + spelling, token.line, token.col, token.start, covered - 1)
            )
        return result

    def parse(self, tokens: list[Token], text: str) -> exp.Expr:
        # sqlglot backtracks exponentially on some nestings. An honest parse builds about a node a token.
        (tree,) = self.dialect.parser(max_nodes=4 * len(tokens) + 1000).parse(tokens, text)
        if not isinstance(tree, exp.Expr):
            raise UnreadableError("does not parse")
        return tree


def _is_json_operator(tokens: list[Token], index: int) -> bool:
    return tokens[index].text in ("?|", "?&", "??") or (
        tokens[index].text == "?"
        and 0 < index < len(tokens) - 1
        and tokens[index - 1].token_type in _OPERANDS
        and tokens[index + 1].token_type in (TokenType.STRING, TokenType.PLACEHOLDER)
    )


def parameter(node: exp.Expr) -> str | None:
    """A bind parameter as it was spelled, or `#2` for the second one that has no name or number."""
    if isinstance(node, exp.Column | exp.Var | exp.Identifier) and node.name.startswith(_MARK):
        return node.name[1:]
    return None


def quoted(node: exp.Expr) -> str:
    """A piece of the statement, for a message."""
    text = node.sql(comments=False, unsupported_level=ErrorLevel.IGNORE).replace(_MARK, "")
    return clip(text, 100)
