"""What particular frameworks do beyond, or against, the convention that they write in."""

from collections.abc import Callable
from typing import NamedTuple

from cleanstretch.ingest.dialects.memo import Memo, captured
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Event, Exchange, Message


class Quirks(NamedTuple):
    refine: Callable[[Span, Event, Memo], None] | None = None
    """Corrects an event after its dialect has read it."""
    revise: Callable[[list[Message]], list[Message]] | None = None
    """Takes the framework's own doings out of a conversation, and leaves the given messages unchanged."""

    def revise_exchange(self, exchange: Exchange) -> None:
        if self.revise and exchange.input:
            exchange.input = self.revise(exchange.input)
        if self.revise and exchange.output:
            replace_output(exchange, self.revise(exchange.output))


def replace_output(exchange: Exchange, output: list[Message]) -> None:
    """A response that asked only for pseudo-tools asked for no tool."""
    exchange.output = captured(output)
    exchange.asked_for_tools &= any(message.calls for message in output)
