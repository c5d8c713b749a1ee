"""An evaluation may name its run only by a model response's id. It then waits in a trace named after that id."""

from collections.abc import Iterable
from hashlib import blake2b

from cleanstretch.model.events import Event

_PREFIX = "00000000e7a1"


def waiting_trace(response_id: str) -> str:
    return _PREFIX + blake2b(response_id.encode(), digest_size=10).hexdigest()


def is_waiting_trace(trace_id: str) -> bool:
    return trace_id.startswith(_PREFIX)


def waiting_traces(events: Iterable[Event]) -> set[str]:
    """Where the evaluations of these events' responses would be."""
    exchanges = [event.exchange for event in events if event.exchange]
    return {waiting_trace(exchange.response_id) for exchange in exchanges if exchange.response_id}
