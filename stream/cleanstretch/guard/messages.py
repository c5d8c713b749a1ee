"""Reads messages, in any shape that a transcript may have, into a conversation's history."""

from typing import Any

from pydantic_core import to_jsonable_python

from cleanstretch.guard.history import History, OpenCall
from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result
from cleanstretch.ingest.dialects.messages import ROLES, role_label
from cleanstretch.ingest.inputs.conversation import ConversationReader
from cleanstretch.model.events import Call, Message


class MessageFeed:
    def __init__(self, history: History) -> None:
        self._history = history
        self._reader = ConversationReader()
        self.ends_with_assistant = False

    def add(self, raw: Any, now: int) -> None:
        """Raises InputError."""
        messages = self._reader.messages
        known = len(messages)
        self.ends_with_assistant = False
        try:
            self._reader.add(raw := plain(raw))
            if len(messages) == known and "role" in raw and ROLES.get(role_label(raw)) == "assistant":
                messages.append(Message("assistant"))  # It said nothing.
        finally:
            if known:  # It may have gained calls.
                self._show_response(messages[0])
            for message in messages[known:]:
                self._tell(message, now)
            del messages[:-1]
            if messages and messages[0].role != "assistant":
                messages.clear()
        self.ends_with_assistant = bool(messages)

    def forget_response(self) -> None:
        """The history has moved on by other means than a message."""
        self._reader.messages.clear()
        self.ends_with_assistant = False

    def _tell(self, message: Message, now: int) -> None:
        history = self._history
        if message.role == "tool":
            for result in message.calls:
                history.answer(result)
        elif message.role == "assistant":
            history.close_response()
            self._show_response(message)
        elif message.role == "system":
            history.instructions(message.text)
        else:
            history.user(message.text, now)
        if message.role in ("system", "user") and (message.truncated or message.has_attachment):
            history.instructions(None)

    def _show_response(self, message: Message) -> None:
        history = self._history
        history.text = message.text
        for call in message.calls[len(history.calls) :]:
            history.calls[call.id] = OpenCall(call, self._reader.given_id(call))


def plain(value: Any) -> Any:
    """The SDKs' messages are Pydantic models."""
    dump = None if type(value) in (dict, str) else getattr(value, "model_dump", None)
    return dump(mode="json", exclude_none=True, fallback=str) if dump else value


def _snapshot(value: Any) -> Any:
    """As JSON, and a copy: a tool may change its arguments, or a record that it has returned."""
    return value if type(value) is str else to_jsonable_python(value, fallback=str, bytes_mode="base64")


def call_of(tool: str, arguments: Any, call_id: str = "") -> Call:
    call = Call(tool, call_id)
    set_arguments(call, {} if arguments is None else _snapshot(arguments))
    return call


def result_of(call_id: str, result: Any, error: Any) -> Call:
    answer = Call(id=call_id)
    if error is None or result is not None:
        set_result(answer, _snapshot(result))
    if error is not None:
        mark_failed(answer, f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else error)
    return answer
