"""Spans of the Model Context Protocol. Of its methods, only `tools/call` is a tool call."""

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.values import first
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Event, Kind

METHOD = "mcp.method.name"

_ARGUMENT = "mcp.request.argument."


def read(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    if attributes[METHOD] != "tools/call":
        return
    name = first(attributes, ("gen_ai.tool.name", "mcp.tool.name")) or span.name.rpartition(" ")[2]
    event.kind, event.call = Kind.TOOL, (call := genai.read_call(span, name))
    named = {
        key.removeprefix(_ARGUMENT): value for key, value in attributes.items() if key.startswith(_ARGUMENT)
    }
    genai.fill_call(call, named or None, None)
