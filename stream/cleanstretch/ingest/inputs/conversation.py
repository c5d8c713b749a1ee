"""A transcript's messages, checked, with each result tied to its call.

Message shapes are read leniently, as they are in spans. A transcript is the whole record of its run,
though, so here a message that cannot be placed is an error.
"""

from collections import defaultdict
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from cleanstretch.ingest.dialects.messages import ROLES, instructions_in, read_messages, role_label, wrapped
from cleanstretch.ingest.dialects.parts import is_part, part_type
from cleanstretch.ingest.dialects.text_calls import with_text_calls, written_calls_before
from cleanstretch.model.errors import InputError
from cleanstretch.model.events import Call, Message

_ANY = None
_NAME = attrgetter("name")


def read_conversation(raw_messages: Any) -> list[Message]:
    if not isinstance(raw_messages, list) or not raw_messages:
        raise InputError("`messages` must be a list with at least one message")
    reader = ConversationReader()
    for raw in raw_messages:
        reader.add(raw)
    return reader.messages


class ConversationReader:
    """Reads a transcript one message at a time. A message may still add to the assistant's message before it."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._unanswered = _Unanswered()
        self._count = 0

    def add(self, raw: Any) -> None:
        self._count += 1
        try:
            for message in _read(raw):
                self._place(message, raw)
        except InputError as error:
            raise type(error)(f"message {self._count}: {error}") from None

    def given_id(self, call: Call) -> str:
        """The id that a call came with."""
        return self._unanswered.given_ids.get(call.id, call.id)

    def _place(self, message: Message, raw: Any) -> None:
        messages, unanswered = self.messages, self._unanswered
        if messages and (reply := messages[-1]).role == "assistant":
            if message.role == "user":
                message = _as_results(message, messages, unanswered)
            elif written := written_calls_before(message, reply):
                messages[-1] = replace(reply, text="", calls=unanswered.ask(written, by_agent=True))
        if message.role == "tool":
            if answers := [answer for call in message.calls if (answer := unanswered.answer(call))]:
                messages.append(replace(message, calls=answers))
            return
        calls = unanswered.ask(message.calls, by_agent=message.role == "assistant")
        if calls and "role" not in raw and is_part(raw) and messages and _is_open(messages[-1]):
            # The Responses API gives each call of one response an item of its own.
            messages[-1].calls += calls
        elif calls or message.text or message.role == "assistant" or not message.calls:
            messages.append(replace(message, calls=calls))


def _is_open(message: Message) -> bool:
    return bool(message.role == "assistant" and message.calls and not message.calls[-1].hosted)


def _as_results(message: Message, before: list[Message], unanswered: "_Unanswered") -> Message:
    """A user's message, or the results that it reports. The reply before it then gains the calls it wrote."""
    if message.calls:
        return message
    reply, *rest = with_text_calls([before[-1], message])
    if reply.calls and not before[-1].calls:
        reply.calls = unanswered.ask(reply.calls, by_agent=True)
    before[-1] = reply
    if rest and rest[0].role == "user":
        return message
    # They go by name and order, since the calls have had new ids.
    return Message("tool", calls=[replace(result, id="") for one in rest for result in one.calls])


def _read(raw: Any) -> list[Message]:
    if isinstance(raw, dict) and "role" not in raw and ("lc" in raw or "data" in raw):
        raw = wrapped(raw) or raw  # as LangChain serialises a message
    if not isinstance(raw, dict) or not ((label := role_label(raw)) or is_part(raw)):
        kind = part_type(raw) if isinstance(raw, dict) else ""
        raise InputError(
            f"an item of the type {kind[:40]!r} is not read, and it has no `role`"
            if kind
            else "a message must be an object with a `role`"
        )
    if label and label not in ROLES:
        raise InputError(f"the role {label[:40]!r} is none of system, user, assistant and tool")
    if (role := ROLES[label or "assistant"]) is None:
        return []
    if role == "system":
        return instructions_in({"system": raw})
    if isinstance(blocks := raw.get("content"), list):
        raw = raw | {"content": [_with_content(block) for block in blocks]}
    messages = read_messages(raw, role)
    asked = _count_calls(raw)
    found: list[Call] = []
    for at, message in enumerate(messages):
        if message.unread:
            raise InputError(f"{message.unread!r} could be a tool call, in a shape that is not read")
        if message.role != "tool":
            found += message.calls
            # A simulated user may have tools, and whatever asks for one is read as an assistant's message.
            messages[at] = message if message.role == role else replace(message, role=role)
    if label and not (messages or asked or _has_content(raw)):
        raise InputError("a message needs `content` that is text or a list of blocks, or `tool_calls`")
    if len(found) < asked or not all(map(_NAME, found)):
        raise InputError("a tool call must be an object with a name")
    return messages


def _has_content(raw: dict[str, Any]) -> bool:
    return isinstance(raw.get("content", raw.get("parts", False)), str | list | None)


def _with_content(block: Any) -> Any:
    """Gives an empty result the content that Anthropic omits. In a span, its absence would mean "not captured"."""
    return (
        {"content": "", **block} if isinstance(block, dict) and block.get("type") == "tool_result" else block
    )


def _count_calls(raw: dict[str, Any]) -> int:
    listed, content = raw.get("tool_calls") or [], raw.get("content")
    if not isinstance(listed, list):
        raise InputError("`tool_calls` must be a list")
    used = 0
    if isinstance(content, list):
        used = sum(isinstance(block, dict) and block.get("type") == "tool_use" for block in content)
    return max(len(listed), used, bool(raw.get("function_call")))


class _Unanswered:
    """Calls that wait for a result. Ids get reused or left out, so each call gets one of its own."""

    def __init__(self) -> None:
        self.given_ids: dict[str, str] = {}
        self._by_agent: dict[str, bool] = {}
        self._stacks: dict[tuple[str | None, str | None], list[Call]] = defaultdict(list)

    def ask(self, calls: list[Call], by_agent: bool) -> list[Call]:
        """The agent's calls, with their new ids."""
        unique = [replace(call, id=self._new_id(call.id)) for call in calls]
        # Reversed, so that the top of a stack is the first such call of the latest message.
        for given, call in reversed(list(zip(calls, unique, strict=True))):
            self._by_agent[call.id] = by_agent
            for key in ((given.id, call.name), (given.id, _ANY), (_ANY, call.name), (_ANY, _ANY)):
                self._stacks[key].append(call)
        return unique if by_agent else []

    def answer(self, result: Call) -> Call | None:
        """The result under its call's id and name, or None if the call was the user's."""
        name = result.name or _ANY
        keys = [(result.id, name), (result.id, _ANY), ("", name)] if result.id else [(_ANY, name)]
        for key in keys:
            stack = self._stacks.get(key, [])
            while stack:
                call = stack.pop()
                if call.id in self._by_agent:
                    return (
                        replace(result, id=call.id, name=call.name) if self._by_agent.pop(call.id) else None
                    )
        named = f" for {(result.id or result.name)[:80]!r}" if result.id or result.name else ""
        raise InputError(f"the result{named} answers no earlier call that is still open")

    def _new_id(self, given: str) -> str:
        unique = given
        while not unique or unique in self.given_ids:
            unique = f"{unique}#{len(self.given_ids) + 1}"
        self.given_ids[unique] = given
        return unique
