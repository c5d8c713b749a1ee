"""Langfuse's observations: under a trace, as its UI downloads one, or as rows from its API or a batch export."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from cleanstretch.ingest.dialects import genai, langfuse, openinference, openllmetry, vercel
from cleanstretch.ingest.dialects.values import as_name, as_object, first
from cleanstretch.ingest.inputs.exports.scopes import with_scopes
from cleanstretch.ingest.inputs.exports.spans import Time, nanoseconds, new_span, plain
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.otlp.records import Attributes, Batch, Source, Span
from cleanstretch.model.errors import InputError
from cleanstretch.model.events import Kind
from cleanstretch_detectors.values import as_text

_ORIGINAL_CONTENT = ("ai.prompt", "ai.prompt.messages", "ai.toolCall.args", "traceloop.entity.input")
_TOOL_NAMES = ("gen_ai.tool.name", "ai.toolCall.name", "traceloop.entity.name")
_TYPES = {Kind.TOOL: "tool", Kind.MODEL: "generation", Kind.AGENT: "agent", Kind.WORKFLOW: "span"}
_VERCEL_AGENTS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")
_ROOT = "the trace"


class _Row(Struct, rename=lambda name: name.replace("_", "")):
    """A trace or an observation. Its keys have been put in lower case, without underscores."""

    id: str
    trace_id: str = ""
    parent_observation_id: str = ""
    type: str = ""
    name: str = ""
    trace_name: str = ""
    start_time: Time = 0
    end_time: Time = 0
    input: Any = None
    output: Any = None
    metadata: Any = None
    level: str = ""
    status_message: str = ""
    model: str = ""
    provided_model_name: str = ""
    usage: Any = None
    usage_details: Any = None
    prompt_version: Any = None
    session_id: str = ""
    environment: str = ""


def _row(document: Any) -> _Row:
    fields = msgspec.convert(document, dict[str, Any])
    return msgspec.convert({_folded(key): value for key, value in fields.items() if value is not None}, _Row)


def _folded(key: str) -> str:
    return key.replace("_", "").lower()


def _read(documents: Iterator[Document]) -> Iterator[Batch]:
    traces: dict[str, tuple[_Row, list[Span]]] = {}
    for document in documents:
        keys = set(map(_folded, document))
        if "starttime" in keys:
            rows = [_row(document)]
            trace = _Row(rows[0].trace_id, name=rows[0].trace_name, session_id=rows[0].session_id)
        elif "datatype" in keys:
            continue  # A score, which is no part of a run.
        else:
            listed = document.get("observations")
            if not isinstance(listed, list) or any(isinstance(item, str) for item in listed):
                raise InputError(
                    "this is a Langfuse trace without its observations. Download the trace from its own page, "
                    "or export the observations"
                )
            trace, rows = _row(document.get("trace", document)), [_row(item) for item in listed]
        for span in (_span(row, trace) for row in rows):
            traces.setdefault(span.trace_id, (trace, []))[1].append(span)
    for trace, spans in traces.values():
        yield from with_scopes(_under_one_root(spans, trace))


def _under_one_root(spans: list[Span], trace: _Row) -> list[Span]:
    """With the SDKs that came before OpenTelemetry, the trace itself is the parent of the top observations."""
    tops = [span for span in spans if not span.parent_id]
    if len(tops) < 2:
        return spans
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    top = _Row(_ROOT, type="agent", name=trace.name, input=trace.input, output=trace.output)
    root = _span(top, trace)
    root.start, root.end, root.source = start, end, tops[0].source
    for span in tops:
        span.parent_id = root.span_id
    return [*spans, root]


def _span(row: _Row, trace: _Row) -> Span:
    metadata = as_object(row.metadata)
    resource = _part(as_object(trace.metadata), "resourceAttributes") | _part(metadata, "resourceAttributes")
    if trace.name and as_name(resource.get("service.name") or "unknown_service").startswith(
        "unknown_service"
    ):
        resource["service.name"] = trace.name
    environment = row.environment or trace.environment
    own = {
        "langfuse.environment": environment != "default" and environment,
        "langfuse.session.id": row.session_id or trace.session_id,
        "langfuse.observation.prompt.version": row.prompt_version,
    }
    attributes = {key: value for key, value in own.items() if value} | _part(metadata, "attributes")
    attributes |= {key: value for key, value in metadata.items() if key.startswith("cleanstretch.")}
    start = nanoseconds(row.start_time)
    ids = row.trace_id or trace.id, row.id, row.parent_observation_id
    source = Source(resource, as_name(_part(metadata, "scope").get("name")))
    span = new_span(ids, row.name, start, nanoseconds(row.end_time) or start, attributes, source)
    span.failed, span.status_message = row.level == "ERROR", plain(row.status_message)
    _restore_content(span, row)
    return span


def _part(metadata: Attributes, name: str) -> Attributes:
    """What Langfuse kept of the OpenTelemetry span. Its newer exports flatten it."""
    flat = {
        key.removeprefix(f"{name}."): value for key, value in metadata.items() if key.startswith(f"{name}.")
    }
    return flat | as_object(metadata.get(name))


def _restore_content(span: Span, row: _Row) -> None:
    """Langfuse moves a span's content to `input` and `output`, and its newer versions keep no copy."""
    attributes = span.attributes
    request, response = (None if value is None else _text(value) for value in (row.input, row.output))
    if openinference.KIND in attributes:
        attributes.setdefault("input.value", request)
        attributes.setdefault("output.value", response)
        return
    if first(attributes, _ORIGINAL_CONTENT) is not None:
        return
    kind = _TYPES.get(genai.kind_of(span), row.type.lower())
    if attributes.pop(vercel.OPERATION, span.name) in _VERCEL_AGENTS:
        kind, span.name = "agent", as_name(attributes.get("ai.telemetry.functionId"))
    elif kind == "agent":
        span.name = as_name(attributes.get("gen_ai.agent.name")) or span.name.removeprefix("invoke_agent ")
    elif kind == "tool":
        attributes["gen_ai.tool.name"] = first(attributes, _TOOL_NAMES)
        attributes.setdefault("gen_ai.tool.call.id", attributes.get("ai.toolCall.id"))
    attributes.pop(openllmetry.KIND, None)
    observed = {
        "input": request,
        "output": response,
        "level": row.level,
        "status_message": row.status_message,
        "model.name": row.model or row.provided_model_name,
        "usage_details": row.usage_details or row.usage,
    }
    attributes |= {f"langfuse.observation.{key}": plain(value) for key, value in observed.items()}
    attributes[langfuse.TYPE] = plain(kind)


def _text(value: Any) -> str:
    return as_text(plain(value))


def _recognises(document: Document) -> bool:
    if "observations" in document:
        return "trace" in document or "id" in document
    keys = set(map(_folded, document))
    return (
        keys >= {"id", "traceid", "type", "starttime"}
        or keys >= {"id", "traceid", "datatype"}
        or keys >= {"id", "timestamp", "bookmarked"}
    )


READER = Reader(_recognises, _read)
