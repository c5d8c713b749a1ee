"""The system prompt, which is kept apart from the conversation."""

from typing import Any

from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.messages import instructions_in
from cleanstretch.ingest.dialects.values import as_object, first
from cleanstretch.ingest.otlp.records import Attributes
from cleanstretch.model.events import Exchange, Message

_ATTRIBUTES = ("gen_ai.system_instructions", "gen_ai.request.instructions", "system_prompt")


def read_instructions(attributes: Attributes, exchange: Exchange, memo: Memo) -> None:
    if not exchange.instructions and (given := first(attributes, _ATTRIBUTES)):
        exchange.instructions = memo.message(_read, "instructions", {"given": given})


def read_request_instructions(request: Any, exchange: Exchange) -> None:
    """From the body of a request to a provider, most of which take the prompt beside the messages."""
    if type(request) is not str or '"system' in request or '"instructions"' in request:
        exchange.instructions = exchange.instructions or instructions_in(as_object(request))


def _read(key: str, fields: Attributes) -> list[Message]:
    return instructions_in({key: fields["given"]})


def set_apart(exchange: Exchange) -> None:
    """Moves the system messages out of the input and the output."""
    asked = [message for message in exchange.input or () if message.role == "system"]
    if asked:
        exchange.input = [message for message in exchange.input or () if message.role != "system"] or None
        if asked != exchange.instructions:
            known = {message.text for message in exchange.instructions}
            exchange.instructions = exchange.instructions + [one for one in asked if one.text not in known]
    for message in exchange.output or ():
        if message.role == "system":
            exchange.output = [one for one in exchange.output or () if one.role != "system"]
            break
