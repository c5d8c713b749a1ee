"""Spans from Arize Phoenix: its UI's downloads, its REST API, and its client's table saved as records."""

from collections.abc import Iterator
from typing import Any

from cleanstretch.ingest.dialects import genai, openinference
from cleanstretch.ingest.dialects.values import as_name, as_object
from cleanstretch.ingest.inputs.exports.console import read_span
from cleanstretch.ingest.inputs.exports.scopes import with_scopes
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.otlp.from_json import read_document
from cleanstretch.ingest.otlp.records import Attributes, Batch, Source, Span
from cleanstretch.model.errors import InputError
from cleanstretch_detectors.values import as_text

_OBJECTS = ("metadata", "tool.parameters")
"""Instrumentations send these as JSON text, which Phoenix takes apart."""
_WHOLE = (*_OBJECTS, "input.value", "output.value", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result")
_GENAI_CONTENT = ("gen_ai.tool.call.arguments", "gen_ai.input.messages", "gen_ai.output.messages")


def _read(documents: Iterator[Document]) -> Iterator[Batch]:
    return with_scopes(_as_sent(span) for document in documents for span in _spans(document))


def _spans(document: Document) -> list[Span]:
    if "start_time" in document:
        return [_from_row(document)]
    whole = {"resource_spans": [{"scope_spans": [{"spans": [document]}]}]}
    batch = read_document(document if "resource_spans" in document else whole)
    if batch.rejected:
        raise InputError(batch.rejection)
    for span in batch.spans:
        span.source = Source({}, "")
    return batch.spans


def _from_row(row: Document) -> Span:
    """A table's row has a column for each attribute, with null where this span lacks it."""
    columns = {key.removeprefix("attributes."): row[key] for key in row if key.startswith("attributes.")}
    fields = {
        "context": {name: row.get(f"context.{name}") for name in ("trace_id", "span_id")},
        "status": {"code": row.get("status_code"), "message": row.get("status_message")},
    }
    span = read_span(fields | row | {"attributes": as_object(row.get("attributes")) | columns})
    span.attributes = dict(pair for key, value in span.attributes.items() for pair in _flat(key, value))
    if row.get("span_kind") not in (None, "UNKNOWN"):
        span.attributes.setdefault(openinference.KIND, as_name(row["span_kind"]))
    return span


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and key not in _WHOLE:
        for name, item in value.items():
            yield from _flat(f"{key}.{name}", item)
    elif key.startswith("llm.") and isinstance(value, list) and all(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _flat(f"{key}.{index}", item)
    elif value is not None:
        yield key, value


def _as_sent(span: Span) -> Span:
    attributes = span.attributes
    for name in _OBJECTS:
        if found := _take_parts(attributes, f"{name}.") or attributes.get(name):
            attributes[name] = found if isinstance(found, str) else as_text(found)
    has_own = "input.value" not in attributes or not attributes.keys().isdisjoint(_GENAI_CONTENT)
    if genai.OPERATION in attributes and has_own:
        # Phoenix adds its own convention's attributes to a GenAI span, and they say less.
        attributes.pop(openinference.KIND, None)
        attributes.pop(openinference.TOOL_NAME, None)
    return span


def _take_parts(attributes: Attributes, prefix: str) -> Attributes:
    return {
        key.removeprefix(prefix): attributes.pop(key) for key in list(attributes) if key.startswith(prefix)
    }


def _recognises(document: Document) -> bool:
    if "start_time" in document:
        return isinstance(document.get("context.span_id"), str) or document.keys() >= {"context", "span_kind"}
    match document:
        case {"resource_spans": [{"scope_spans": [{"spans": _, **scope}], **resource}]}:
            return not (scope or resource)  # Its OTLP names neither.
    return document.keys() >= {"trace_id", "span_id", "start_time_unix_nano", "kind"}


READER = Reader(_recognises, _read)
