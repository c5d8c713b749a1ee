"""Chat transcripts, and the events that let them take the same pipeline as spans."""

import json
from collections.abc import Iterator
from hashlib import blake2b
from itertools import count
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from cleanstretch.ingest.dialects.messages import instructions_in
from cleanstretch.ingest.dialects.unread import unread_field
from cleanstretch.ingest.dialects.values import as_name
from cleanstretch.ingest.inputs.conversation import read_conversation
from cleanstretch.ingest.otlp.json_schema import whole_characters
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError
from cleanstretch.model.events import Call, Context, Event, Exchange, Kind, Message
from cleanstretch_detectors.run import Check

_OUTCOMES = {
    **dict.fromkeys(("true", "pass", "passed", "1", "1.0"), True),
    **dict.fromkeys(("false", "fail", "failed", "0", "0.0"), False),
    "unknown": None,
}
_BESIDE = ("tool_calls", "toolcalls", "function_calls", "intermediate_steps", "steps")


class Transcript(Struct):
    id: str
    messages: list[Message]
    """Every call has an id of its own, and its result, if there is one, has the same id."""
    case: str = ""
    outcome: bool | None = None
    agent: str = ""


def read_transcript(document: dict[str, Any]) -> Transcript:
    """Raises InputError for whatever would otherwise have to be guessed."""
    fields = {key.lower(): value for key, value in document.items()}
    run_id = _name(fields, "id")
    try:
        listed = _writable(fields.get("messages", fields.get("contents")))
        messages = instructions_in(document) + read_conversation(listed)
        beside = {key: fields[key] for key in _BESIDE if key in fields}
        if beside and not any(one.calls for one in messages) and (key := unread_field(beside, has_role=True)):
            raise InputError(f"the calls in `{key}` have no place among the messages")
        return Transcript(
            run_id or _made_up_id(document),
            messages,
            _name(fields, "case"),
            _outcome(fields.get("outcome")),
            as_name(fields.get("agent")),
        )
    except InputError as error:
        raise type(error)(f"transcript {run_id!r}: {error}" if run_id else str(error)) from None


def _made_up_id(document: dict[str, Any]) -> str:
    """An id from the transcript's content, so that it is the same run wherever it stands in a file."""
    try:
        text = json.dumps(document, sort_keys=True, default=str)
    except RecursionError:
        raise TooLargeError("the transcript is nested too deeply") from None
    return f"transcript-{blake2b(text.encode(), digest_size=8).hexdigest()}"


def _name(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    if value is None:
        return ""
    if type(value) not in (str, int):
        raise InputError(f"`{key}` must be text or a whole number")
    if len(str(value)) > limits.TRANSCRIPT_ID_CHARACTERS:
        raise TooLargeError(f"`{key}` is longer than {limits.TRANSCRIPT_ID_CHARACTERS} characters")
    return whole_characters(str(value))


def _outcome(value: Any) -> bool | None:
    if value is None:
        return None
    word = str(value).strip().lower() if isinstance(value, str | int | float) else ""
    if word not in _OUTCOMES:
        raise InputError('`outcome` must be true, false, "pass" or "fail"')
    return _OUTCOMES[word]


def _writable(messages: Any) -> Any:
    """The messages, with any lone surrogate replaced."""
    try:
        try:
            msgspec.json.encode(messages)
        except UnicodeEncodeError:
            return json.loads(whole_characters(json.dumps(messages, ensure_ascii=False)))
    except RecursionError:
        raise TooLargeError("the messages are nested too deeply") from None
    return messages


def transcript_events(transcript: Transcript, start_ns: int = 0) -> list[Event]:
    """The run's root, last as it is among spans, after an event for each reply and each call.

    A transcript has an order but no clock, so each start and each end is one nanosecond after the last.
    """
    # Without the system prompt and the agent, so that a transcript keeps the trace id that it was stored under.
    spoken = asdict(transcript) | {"messages": [one for one in transcript.messages if one.role != "system"]}
    del spoken["agent"]
    trace_id = blake2b(msgspec.json.encode(spoken, order="sorted"), digest_size=16).hexdigest()
    root = Event(
        trace_id,
        _span_id(0),
        kind=Kind.AGENT,
        start=start_ns,
        name=transcript.agent,
        context=Context(case=transcript.case) if transcript.case else None,
        exchange=Exchange(output=[]),
        transcript_id=transcript.id,
    )
    clock = count(start_ns + 1)
    events = _steps(transcript.messages, root, clock)
    root.end = next(clock)
    if transcript.outcome is not None:
        root.checks = [Check("outcome", transcript.outcome, "transcript")]
    return [*events, root]


def _steps(messages: list[Message], root: Event, clock: Iterator[int]) -> list[Event]:
    events: list[Event] = []

    def add(kind: Kind, exchange: Exchange | None = None, call: Call | None = None) -> Event:
        event = Event(root.trace_id, _span_id(len(events) + 1), root.span_id, kind, next(clock), next(clock))
        event.exchange, event.call = exchange, call
        events.append(event)
        return event

    asked: dict[str, tuple[Event, Call, int]] = {}
    heard: list[Message] = []  # the last reply and what the user has said since, not the whole history
    instructions: list[Message] = []  # those given since the last reply
    replies = 0
    for message in messages:
        if message.role == "system":
            instructions.append(message)
        elif message.role == "user":
            heard.append(message)
        elif message.role == "assistant":
            replies += 1
            asks = bool(message.calls)
            add(Kind.MODEL, Exchange(heard, [message], asked_for_tools=asks, instructions=instructions))
            heard, instructions = [message], []
            for call in message.calls:
                asked[call.id] = add(Kind.TOOL, call=call), call, replies
        else:
            for answer in message.calls:
                event, call, reply = asked[answer.id]
                event.call = replace(
                    answer,
                    name=call.name,
                    arguments=call.arguments,
                    has_arguments=call.has_arguments,
                    arguments_truncated=call.arguments_truncated,
                )
                event.failed = answer.failed
                if reply < replies:  # the model went on without having seen this result
                    event.end = next(clock)
    return events


def _span_id(number: int) -> str:
    return f"{number + 1:016x}"
