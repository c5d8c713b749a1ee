"""Calls whose results come back to the model as text, under the user's role."""

from collections.abc import Mapping
from typing import NamedTuple

from cleanstretch.grading.assembly.work import ModelWork
from cleanstretch.ingest.dialects.text_calls import answered_calls, written_calls_before
from cleanstretch.model.events import Call, Event, Message
from cleanstretch.model.model_inputs import latest, newest_first


class Reported(NamedTuple):
    asker: ModelWork
    calls: list[Call]
    """Empty if the asker made a call in a form that is not read."""
    results: list[Call]


def reported_in_text(asker: ModelWork, model: ModelWork, spans: Mapping[str, Event]) -> Reported | None:
    """What the end of a model's input says of the calls that the response before it made."""
    newest = next(newest_first(model.exchange, spans), None)
    output = asker.exchange.output or []
    if newest is None or newest.role == "assistant" or (newest.calls and output[-1].calls):
        return None
    text = "\n".join(message.text for message in output if message.text)
    reply = Message(
        "assistant", text, [call for message in output for call in message.calls if not call.hosted]
    )
    if newest.role == "tool":
        calls = written_calls_before(newest, reply)
        return Reported(asker, calls, newest.calls) if calls else None
    calls, results = answered_calls(reply, newest.text)
    if results:
        return Reported(asker, calls, results)
    # With no mark on the result, a history that retells the call in words still shows that it ran.
    retold = latest(model.exchange, spans, 2)[0] if reply.calls else newest
    if (
        retold.role == "assistant"
        and not retold.calls
        and all(call.name in retold.text for call in reply.calls)
    ):
        return Reported(asker, reply.calls, [Call(call.name, call.id) for call in reply.calls])
    return None
