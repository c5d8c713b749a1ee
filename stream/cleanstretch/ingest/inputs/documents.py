"""The JSON documents in a file: one, one a line, or several indented ones."""

import io
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

from cleanstretch.ingest.otlp.json_schema import parse_usual
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError

DAMAGED_LINE = "cleanstretch.damaged_line"
"""The one key of what stands for a log's line that is not JSON. It holds the line's number."""

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def utf8_lines(content: io.BufferedReader) -> Iterator[bytes]:
    """A line that is past the limit comes in pieces. Files that were joined have a byte order mark each."""
    most = limits.DOCUMENT_BYTES + 1
    encoding = json.detect_encoding(content.peek()[:4])
    if encoding.startswith("utf-8"):
        while line := content.readline(most):
            yield line.removeprefix(BOM_UTF8)
        return
    try:
        with io.TextIOWrapper(content, encoding) as text:
            while wide := text.readline(most):
                yield wide.encode().removeprefix(BOM_UTF8)
    except UnicodeError:
        raise InputError(f"it starts as {encoding.upper()} text, and goes on as something else") from None


class Documents:
    """Each document, with the line on which it starts. OTLP as exporters write it comes already typed."""

    def __init__(self, lines: Iterator[bytes]) -> None:
        self._lines = lines
        self.growing = False
        """The file may still be written to, so an unfinished last line is no error."""

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        pending = _Pending()
        for number, line in enumerate(self._lines, 1):
            if pending.size + len(line) > limits.DOCUMENT_BYTES:
                raise TooLargeError(
                    f"line {number}: a document is larger than {limits.DOCUMENT_BYTES // limits.MIB} MiB"
                )
            if not pending.size and (request := parse_usual(line)):
                yield number, request
                continue
            if self.growing and not line.endswith(b"\n") and not _is_whole(line):
                break
            if self.growing and not pending.size and line.startswith((b'{"', b"\0")):
                yield from _in_log_line(number, line)
                continue
            try:
                pending.add(number, line.decode())
            except UnicodeDecodeError:
                raise InputError(
                    f"line {number}: this is neither UTF-8 or UTF-16 text nor OTLP protobuf"
                ) from None
            if pending.worth_parsing:
                yield from pending.take(more_to_come=True)
        yield from pending.take(more_to_come=False)


def _in_log_line(number: int, line: bytes) -> list[tuple[int, Any]]:
    """A crash tears a line, and the resumed session writes on after it."""
    alone = _Pending()
    try:
        alone.add(number, line.decode())
        return list(alone.take(more_to_come=False))
    except TooLargeError:
        raise
    except (InputError, UnicodeDecodeError):
        return [(number, {DAMAGED_LINE: number})]


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


class _Pending:
    """Lines that are not yet a whole document. Parsing waits for them to double, which keeps it linear."""

    def __init__(self) -> None:
        self.size = 0
        self._lines: list[str] = []
        self._first_line = 0
        self._size_when_parsed = 0

    @property
    def worth_parsing(self) -> bool:
        return self.size >= 2 * self._size_when_parsed

    def add(self, number: int, line: str) -> None:
        if not self._lines:
            self._first_line = number
        self._lines.append(line)
        self.size += len(line)

    def take(self, more_to_come: bool) -> Iterator[tuple[int, Any]]:
        text = "".join(self._lines)
        line, counted, end = self._first_line, 0, 0
        while (start := _past_space(text, end)) < len(text):
            line += text.count("\n", counted, start)
            counted = start
            try:
                document, end = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if error.pos < len(text):
                    raise _syntax_error(error, line, self._first_line + error.lineno - 1) from None
                if not more_to_come:
                    raise InputError(f"line {line}: the JSON that starts here is cut short") from None
                break
            except RecursionError:
                raise TooLargeError(f"line {line}: the JSON is nested too deeply") from None
            except ValueError:
                raise TooLargeError(f"line {line}: a number has too many digits") from None
            yield line, document
        rest = text[start:]
        self._lines, self._first_line = [rest] if rest else [], line
        self.size = self._size_when_parsed = len(rest)


def _past_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _syntax_error(error: json.JSONDecodeError, starts_on: int, found_on: int) -> InputError:
    where = f"column {error.colno}" if found_on == starts_on else f"line {found_on}, column {error.colno}"
    return InputError(f"line {starts_on}: not valid JSON: {error.msg.removesuffix(' at')} at {where}")
