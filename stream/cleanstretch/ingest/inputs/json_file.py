"""A file of JSON documents, each an OTLP request, a transcript, or an array of those."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any, BinaryIO

from cleanstretch.ingest.inputs.transcripts import Transcript, read_transcript
from cleanstretch.ingest.otlp.from_json import read_request
from cleanstretch.ingest.otlp.json_schema import Request, parse_document, parse_usual
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError

_OTLP_KEYS = {"resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"}
_METRICS_KEYS = {"resourceMetrics", "resource_metrics"}
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def read_json_file(stream: BinaryIO) -> Iterator[Batch | Transcript]:
    for line, document in _documents(stream):
        for index, item in enumerate(document if isinstance(document, list) else [document], 1):
            try:
                record = _read(item)
            except InputError as error:
                place = f"line {line}, item {index}" if isinstance(document, list) else f"line {line}"
                raise type(error)(f"{place}: {error}") from None
            if record is not None:
                yield record


def _read(document: Any) -> Batch | Transcript | None:
    if isinstance(document, dict):
        if document.keys() <= _METRICS_KEYS:
            return None  # the Collector's file exporter may write every signal to one file
        if _OTLP_KEYS.isdisjoint(document):
            if any(key.lower() in ("id", "messages") for key in document):
                return read_transcript(document)
        else:
            document = parse_document(document)
    if not isinstance(document, Request):
        raise InputError("this is neither OTLP/JSON (`resourceSpans`) nor a transcript (`id` and `messages`)")
    batch = read_request(document)
    if batch.rejected:
        # The run might pass for want of that very record.
        raise InputError(batch.rejection)
    return batch


def _documents(stream: BinaryIO) -> Iterator[tuple[int, Any]]:
    """Each document, with the line on which it starts."""
    pending = _Pending()
    number = 0
    while line := stream.readline(limits.DOCUMENT_BYTES + 1):
        number += 1
        if pending.size + len(line) > limits.DOCUMENT_BYTES:
            raise TooLargeError(
                f"line {number}: a document is larger than {limits.DOCUMENT_BYTES // limits.MIB} MiB"
            )
        line = line.removeprefix(BOM_UTF8)  # files that were joined have one each
        if not pending.size and (request := parse_usual(line)):
            yield number, request
            continue
        try:
            pending.add(number, line.decode())
        except UnicodeDecodeError:
            raise InputError(f"line {number}: this is neither UTF-8 text nor OTLP protobuf") from None
        if pending.worth_parsing:
            yield from pending.take(more_to_come=True)
    yield from pending.take(more_to_come=False)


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
