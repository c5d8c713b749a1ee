"""Mastra, which follows the GenAI conventions but keeps some content under its own names."""

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.turns import set_turn
from cleanstretch.ingest.dialects.values import as_name
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Event, Kind


def refine(span: Span, event: Event, memo: Memo) -> None:
    prefix = f"mastra.{as_name(span.attributes.get('mastra.span.type'))}"
    request, response = span.attributes.get(f"{prefix}.input"), span.attributes.get(f"{prefix}.output")
    if event.call:
        genai.fill_call(event.call, request, response)
    elif event.kind is Kind.AGENT:
        set_turn(event, request, response, memo)
