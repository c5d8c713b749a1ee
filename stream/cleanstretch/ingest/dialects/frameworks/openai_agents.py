"""The OpenAI Agents SDK, whose handoffs look like tool calls to the model."""

import re

from cleanstretch.ingest.dialects.frameworks import replace_output
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, without_pseudo_tools
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Exchange, Kind, Message

_HANDOFF_DESCRIPTION = re.compile(r"Handoff to the .+ agent to handle the request\.|Ask agent '.+' for help")
"""The second is what LangGraph's supervisor and swarm libraries write."""


def refine(span: Span, event: Event, memo: Memo) -> None:
    """OpenInference marks a handoff as a tool and the whole run as an agent, and names neither."""
    attributes = span.attributes
    kind = attributes.get("openinference.span.kind")
    if kind == "TOOL" and span.name.startswith("handoff") and "tool.name" not in attributes:
        event.kind, event.call = Kind.HANDOFF, None
    elif kind == "AGENT" and "agent.name" not in attributes and "graph.node.id" not in attributes:
        event.kind = Kind.WORKFLOW
    elif kind in ("TOOL", "AGENT"):
        event.gated = True
        # A call that waits for approval leaves a span with no output, and no other sign.
        event.paused = (
            kind == "TOOL"
            and "input.value" in attributes
            and not (span.failed or "output.value" in attributes)
        )


def revise(messages: list[Message]) -> list[Message]:
    """A real tool of such a name has a span of its own, so it is still a step."""

    def purpose(call: Call) -> Purpose:
        return "control" if call.name.startswith("transfer_to_") and not call.arguments else None

    return without_pseudo_tools(messages, purpose)


def drop_handoffs(exchange: Exchange, descriptions: dict[str, str]) -> None:
    """For spans of the model's client, where only a tool's generated description shows the framework."""
    handoffs = {name for name, description in descriptions.items() if _HANDOFF_DESCRIPTION.match(description)}

    def purpose(call: Call) -> Purpose:
        return "control" if call.name in handoffs else None

    if exchange.output:
        replace_output(exchange, without_pseudo_tools(exchange.output, purpose))


def drop_finished_handoffs(messages: list[Message]) -> list[Message]:
    """In a history, a handoff shows by its result: `{"assistant": name}`."""
    handoffs = {
        call.id
        for message in messages
        if message.role == "tool"
        for call in message.calls
        if type(call.result) is dict and len(call.result) == 1 and "assistant" in call.result
    }

    def purpose(call: Call) -> Purpose:
        return "control" if call.id in handoffs and call.name.startswith("transfer_to_") else None

    return without_pseudo_tools(messages, purpose) if handoffs else messages
