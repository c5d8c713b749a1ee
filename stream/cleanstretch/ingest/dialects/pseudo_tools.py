"""Rewrites of messages that several frameworks need. Messages are shared, so changed ones are copies."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import replace

from cleanstretch.ingest.dialects.calls import set_result
from cleanstretch.ingest.dialects.messages import said
from cleanstretch.model.events import Call, Message
from cleanstretch_detectors.values import as_text

Purpose = Literal["answer", "control"] | None
"""Why a framework made up a tool: to carry the final answer, or to steer. None for a real tool."""


def without_pseudo_tools(messages: list[Message], purpose_of: Callable[[Call], Purpose]) -> list[Message]:
    """Drops their requests and results. An answer's arguments become what the assistant said."""
    kept: list[Message] = []
    dropped: set[str] = set()
    for message in messages:
        if message.role == "tool":
            pseudo = [call for call in message.calls if call.id in dropped or purpose_of(call)]
        else:
            pseudo = [call for call in message.calls if purpose_of(call)]
        if not pseudo:
            kept.append(message)
            continue
        dropped.update(call.id for call in pseudo if call.id)
        identities = set(map(id, pseudo))
        real = [call for call in message.calls if id(call) not in identities]
        if real or message.text or message.truncated:
            kept.append(replace(message, calls=real))
        if message.role == "assistant":
            kept += [answer_in(call) for call in pseudo if purpose_of(call) == "answer"]
    return kept


def answer_in(call: Call) -> Message:
    answer = call.arguments
    if type(answer) is dict and len(answer) == 1:
        (answer,) = answer.values()
    readable = call.has_arguments and not call.arguments_truncated and answer != {}
    return said("assistant", as_text(answer) if readable else None)


def open_result(call: Call, opened: Callable[[Any], Any]) -> Call:
    """A copy of the call with one more envelope off its result, or the call itself if there is none."""
    inner = opened(call.result)
    if inner is call.result:
        return call
    copy = replace(call)
    set_result(copy, inner)
    copy.result_truncated |= call.result_truncated
    return copy


def open_results(messages: list[Message], opened: Callable[[Any], Any]) -> list[Message]:
    return [
        Message("tool", calls=[open_result(call, opened) for call in message.calls])
        if message.role == "tool"
        else message
        for message in messages
    ]
