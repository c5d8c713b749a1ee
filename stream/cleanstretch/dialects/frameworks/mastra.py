"""Mastra, which follows the GenAI conventions but keeps some content under its own names."""

from cleanstretch.dialects import genai
from cleanstretch.dialects.memo import Memo
from cleanstretch.dialects.turns import set_turn
from cleanstretch.dialects.values import as_name
from cleanstretch.events import Event, Kind
from cleanstretch.otlp.records import Span


def refine(span: Span, event: Event, memo: Memo) -> None:
    prefix = f"mastra.{as_name(span.attributes.get('mastra.span.type'))}"
    request, response = span.attributes.get(f"{prefix}.input"), span.attributes.get(f"{prefix}.output")
    if event.call:
        genai.fill_call(event.call, request, response)
    elif event.kind is Kind.AGENT:
        set_turn(event, request, response, memo)
