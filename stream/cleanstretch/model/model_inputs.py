"""Each model input repeats the whole conversation, so only what it adds to the previous input is stored."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec.structs import replace

from cleanstretch.model.events import Event, Exchange, Kind, Message


def share_inputs(events: list[Event]) -> None:
    """Shortens, in place, each model input that continues an earlier one among these events of one trace.

    The events are journalled together, so a base is always there when its continuation is.
    """
    _share_instructions(events)
    models = [
        (event.start, event.span_id, event, event.exchange, event.exchange.input)
        for event in events
        if event.kind is Kind.MODEL and event.exchange and event.exchange.input
    ]
    models.sort(key=lambda model: model[:2])
    base_id = ""
    base: list[Message] = []
    used = set()
    for _, span_id, event, exchange, messages in models:
        if span_id in used:
            continue
        used.add(span_id)
        if base and messages[: len(base)] == base:
            event.exchange = replace(exchange, input=messages[len(base) :], input_base=base_id)
        base_id, base = span_id, messages


def _share_instructions(events: list[Event]) -> None:
    holders: dict[tuple[tuple[str, bool], ...], str] = {}
    for event in events:
        if (exchange := event.exchange) and exchange.instructions and event.kind is not Kind.ADDENDUM:
            key = tuple([(message.text, message.truncated) for message in exchange.instructions])
            if (holder := holders.setdefault(key, event.span_id)) != event.span_id:
                event.exchange = replace(exchange, instructions=[], instructions_base=holder)


def instructions_of(exchange: Exchange, spans: Mapping[str, Event]) -> list[Message]:
    """The system prompt, a message for each part. Empty if there is none, or it was not captured."""
    base = spans.get(exchange.instructions_base)
    return base.exchange.instructions if base and base.exchange else exchange.instructions


def newest_first(exchange: Exchange, spans: Mapping[str, Event]) -> Iterator[Message]:
    """The whole input, backwards, so that reading its end costs nothing for its length."""
    link: Exchange | None = exchange
    for _ in range(len(spans) + 1):  # Bounded, since conflicting copies of spans could make a cycle.
        if link is None or link.input is None:
            return
        yield from reversed(link.input)
        base = spans.get(link.input_base)
        link = base.exchange if base else None


def latest(exchange: Exchange, spans: Mapping[str, Event], count: int | None = None) -> list[Message]:
    """The last `count` messages of the input, or all of them, in order."""
    return list(islice(newest_first(exchange, spans), count))[::-1]
