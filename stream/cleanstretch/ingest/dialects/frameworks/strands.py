"""Strands Agents, which wraps results in Bedrock's content blocks and by default puts them in events."""

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.calls import without_blocks
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, open_result, open_results, without_pseudo_tools
from cleanstretch.ingest.dialects.values import as_list, as_object
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Kind, Message


def refine(span: Span, event: Event, memo: Memo) -> None:
    call = event.call
    if call is None:
        return
    for each in span.events:
        fields = each.attributes
        if each.name == "gen_ai.tool.message":
            genai.fill_call(call, fields.get("content"), None)
        elif each.name == "gen_ai.choice":
            genai.fill_call(call, None, fields.get("message"))
        elif not (call.has_arguments and call.has_result):
            arguments = _first_part(fields.get("gen_ai.input.messages")).get("arguments")
            genai.fill_call(
                call, arguments, _first_part(fields.get("gen_ai.output.messages")).get("response")
            )
    event.call = open_result(call, without_blocks)
    if _purpose(call):
        event.kind = Kind.HANDOFF


def _first_part(messages: object) -> dict[str, object]:
    parts = [part for message in as_list(messages) for part in as_list(as_object(message).get("parts"))]
    return as_object(parts[0]) if parts else {}


def _purpose(call: Call) -> Purpose:
    """A swarm gives this tool to each of its agents, and refuses one that already has it."""
    return "control" if call.name == "handoff_to_agent" else None


def revise(messages: list[Message]) -> list[Message]:
    return open_results(without_pseudo_tools(messages, _purpose), without_blocks)
