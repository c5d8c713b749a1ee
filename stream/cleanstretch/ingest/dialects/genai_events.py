"""Messages as the GenAI conventions put them in events, on a span or in logs."""

from typing import Any

from cleanstretch.ingest.dialects.instructions import read_instructions
from cleanstretch.ingest.dialects.memo import Memo, captured
from cleanstretch.ingest.dialects.messages import Role, read_messages
from cleanstretch.ingest.dialects.values import as_count, as_object, as_word, first
from cleanstretch.ingest.otlp.records import Attributes, SpanEvent
from cleanstretch.model.events import Exchange, Message

CHOICE = "gen_ai.choice"
MESSAGE_ROLES: dict[str, Role] = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
    CHOICE: "assistant",
}


def asks_for_tools(finish: Any) -> bool:
    reason = as_word(finish[0] if type(finish) is list and finish else finish)
    return "tool" in reason or "function" in reason


def is_alternative(choice: Attributes) -> bool:
    """A completion other than the first, which is the one that clients use."""
    return bool(as_count(choice.get("index")))


def read_messages_attributes(attributes: Attributes, exchange: Exchange, memo: Memo) -> None:
    """Fills in whatever the exchange lacks from the message attributes."""
    read_instructions(attributes, exchange, memo)
    if (
        exchange.input is None
        and (asked := first(attributes, ("gen_ai.input.messages", "gen_ai.prompt"))) is not None
    ):
        exchange.input = memo.messages(asked, "user") or None
    if exchange.output is None:
        answer = first(attributes, ("gen_ai.output.messages", "gen_ai.completion"))
        exchange.output = memo.messages(answer, "assistant")


def read_span_events(events: list[SpanEvent], exchange: Exchange, memo: Memo) -> None:
    """Fills in whatever the exchange lacks from the span's events."""
    asked: list[Message] = []
    answered: list[Message] = []
    for event in events:
        if event.name not in MESSAGE_ROLES:
            read_messages_attributes(event.attributes, exchange, memo)
            continue
        fields = as_object(event.attributes.get("gen_ai.event.content")) or event.attributes
        messages = memo.message(read_message_event, event.name, fields)
        if event.name == CHOICE:
            if is_alternative(fields):
                continue
            answered += messages
            exchange.asked_for_tools |= asks_for_tools(fields.get("finish_reason"))
        elif MESSAGE_ROLES[event.name] == "system":
            exchange.instructions = exchange.instructions + messages
        else:
            asked += messages
    if asked and exchange.input is None:
        exchange.input = captured(asked)
    if answered and exchange.output is None:
        exchange.output = captured(answered)


def read_message_event(name: str, fields: Attributes) -> list[Message]:
    role = MESSAGE_ROLES[name]
    inner = first(fields, ("message", "content"))
    if type(inner) is dict and ("message" in fields or "parts" in inner):
        fields = {"tool_calls": fields.get("tool_calls")} | inner
    elif "message" in fields:
        fields = fields | {"content": inner}
    # These events leave their content out when capture is off.
    return read_messages({"role": role} | fields, role) or [Message(role, truncated=True)]
