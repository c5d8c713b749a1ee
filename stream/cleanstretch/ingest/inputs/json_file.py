"""Hands each JSON document of a file to the reader that recognises it."""

import io
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from cleanstretch.ingest.inputs.documents import Documents, utf8_lines
from cleanstretch.ingest.inputs.exports import console, jaeger, langfuse, phoenix, zipkin
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.inputs.sessions import claude_code, codex
from cleanstretch.ingest.inputs.transcripts import Transcript, read_transcript
from cleanstretch.ingest.inputs.unread import refuse_known_json
from cleanstretch.ingest.otlp.from_json import REQUEST_KEYS, read_document, read_request
from cleanstretch.ingest.otlp.json_schema import Request
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError

_METRICS_KEYS = {"resourceMetrics", "resource_metrics"}
_ENVELOPES = ("data", "result", "trace", "traces", "spans")
"""Keys under which a tool's API puts what was asked for."""
_NOT_RECOGNISED = (
    "this is neither OTLP/JSON (`resourceSpans`), a transcript (`messages`), a session log of Claude Code or Codex, "
    "nor an export of Jaeger, Tempo, Zipkin, Langfuse, Phoenix or the Python SDK's console exporter"
)


def _read_otlp(documents: Iterator[Document | Request]) -> Iterator[Batch]:
    for document in documents:
        batch = read_request(document) if isinstance(document, Request) else read_document(document)
        if batch.rejected:
            # The run might pass for want of that very record.
            raise InputError(batch.rejection)
        yield batch


def _has_key(document: Document, name: str) -> bool:
    return any(key.lower() == name for key in document)


_OTLP = Reader(lambda document: not REQUEST_KEYS.isdisjoint(document), _read_otlp)
_TRANSCRIPTS = Reader(lambda document: _has_key(document, "messages"), lambda all: map(read_transcript, all))
READERS = (
    phoenix.READER,
    _OTLP,
    _TRANSCRIPTS,
    jaeger.READER,
    zipkin.READER,
    langfuse.READER,
    console.READER,
    claude_code.READER,
    codex.READER,
)
"""The first that recognises a document reads it."""


def read_json_file(content: io.BufferedReader) -> Iterator[Batch | Transcript]:
    lines = utf8_lines(content)
    if console.holds_records(content.peek()):
        lines = console.without_other_output(lines)
    items = _Items(Documents(lines))
    try:
        for reader, stretch in groupby(items, lambda item: item[0]):
            yield from reader.read(document for _, document in stretch)
    except (InputError, msgspec.ValidationError, UnicodeEncodeError) as error:
        kind = type(error) if isinstance(error, InputError) else InputError
        raise kind(f"{items.place}: {error}" if items.place else str(error)) from None


class _Items:
    """The documents without their arrays and envelopes, each with its reader."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._log: Reader | None = None
        self.place = ""
        """The position of the last item yielded.

        Empty while the next is parsed, since those errors give their own.
        """

    def __iter__(self) -> Iterator[tuple[Reader, Any]]:
        for line, document in self._documents:
            yield from self._within(document, f"line {line}", 0)
            self.place = ""

    def _within(self, value: Any, place: str, depth: int) -> Iterator[tuple[Reader, Any]]:
        self.place = place
        if depth > limits.NESTING:
            raise TooLargeError("the JSON is nested too deeply")
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield from self._within(item, f"{place}, item {number}", depth + 1)
        elif isinstance(value, Request):
            if value.resource_spans or value.resource_logs:
                yield _OTLP, value
        elif not isinstance(value, dict):
            raise InputError(_NOT_RECOGNISED)
        elif reader := self._log or next((one for one in READERS if one.recognises(value)), None):
            if reader.is_log:
                self._log, self._documents.growing = reader, True
            yield reader, value
        elif not value.keys() <= _METRICS_KEYS:  # The Collector may write every signal to one file.
            refuse_known_json(value)
            if key := next((key for key in _ENVELOPES if isinstance(value.get(key), list | dict)), None):
                yield from self._within(value[key], place, depth + 1)
            elif _has_key(value, "id"):
                raise InputError(f"it has an `id` but no `messages`, so {_NOT_RECOGNISED}")
            else:
                raise InputError(_NOT_RECOGNISED)
