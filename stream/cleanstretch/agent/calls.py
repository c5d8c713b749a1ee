"""One call of a tool: its span, its turn at the guard, and what can be said about it."""

from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal

from cleanstretch.agent.blocks import block
from cleanstretch.agent.guarding import gate, refusal
from cleanstretch.agent.payloads import as_attribute
from cleanstretch.agent.spans import Recording, holding

RESULT = "gen_ai.tool.call.result"


class _Given(dict[str, Any]):
    """An approval's attributes."""

    used = False


_marks: ContextVar[Mapping[str, Any] | None] = ContextVar("cleanstretch.call", default=None)
_approval: ContextVar[_Given | None] = ContextVar("cleanstretch.approval", default=None)
_DECISION, _BY = "cleanstretch.approval.decision", "cleanstretch.approval.by"
_ID = "gen_ai.tool.call.id"


@block
def approval(decision: Literal["approved", "edited"], by: str | None = None) -> Generator[None, None, None]:
    """Marks the calls inside as approved by a person, as proposed or after an edit.

    It ends at the first `model_call` that follows a call: nobody has seen what the model asks for then.
    """
    with holding(_approval, _Given({_DECISION: decision, _BY: by})):
        yield


def end_approval() -> None:
    if (given := _approval.get()) and given.used:
        given.clear()  # In place, so that tasks and threads that copied the context see it too.


def draft() -> AbstractContextManager[None]:
    """Marks the calls inside as drafts. They still run: saving only a draft is the tool's part."""
    return _marked({"cleanstretch.draft": True})


def call_id(identifier: str) -> AbstractContextManager[None]:
    """Ties the call inside to the model's request for it."""
    return _marked({_ID: identifier})


def rejected(name: str, arguments: Mapping[str, Any], by: str | None = None) -> None:
    """Records a call that was proposed, and that the approver stopped."""
    if guarded := gate.get():
        guarded.reject(name, arguments, (_marks.get() or {}).get(_ID, ""), by)
    with _marked({_DECISION: "rejected", _BY: by}), _start(name, arguments):
        pass


def pending(name: str, arguments: Mapping[str, Any]) -> None:
    """Records a call that waits for the approver. A later run of the conversation can then resume it."""
    with _marked({_DECISION: "pending", _BY: None}), _start(name, arguments):
        pass


def _marked(attributes: Mapping[str, Any]) -> AbstractContextManager[None]:
    return holding(_marks, {**(_marks.get() or {}), **attributes})


class Call(Recording):
    """A call's span, which also tells the guard how the call ended."""

    tell_guard: Callable[[Any, BaseException | None], None] | None = None
    result: Any = None

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.tell_guard:
            self.tell_guard(self.result, None if isinstance(error, GeneratorExit) else error)
        super().__exit__(kind, error, traceback)


def begin(name: str, arguments: Mapping[str, Any]) -> Call:
    """Raises GuardError if the run has a guard, and it does not allow the call."""
    guarded = gate.get()
    if guarded is None:
        return _start(name, arguments)
    given, identifier = _approval.get() or _Given(), (_marks.get() or {}).get(_ID, "")
    decision = guarded.begin(name, arguments, identifier, given.get(_DECISION, ""), given.get(_BY) or "")
    if decision.allowed:
        call = _start(name, arguments)
        call.tell_guard = partial(guarded.end, decision)
        return call
    error = refusal(decision)
    if decision.decision == "ask":
        pending(name, arguments)
        raise error
    with _start(name, arguments):
        raise error


def _start(name: str, arguments: Mapping[str, Any]) -> Call:
    if given := _approval.get():
        given.used = True
    attributes = {
        "gen_ai.tool.name": name,
        "gen_ai.tool.type": "function",
        **(given or {}),
        **(_marks.get() or {}),
    }
    recording = Call("execute_tool", name, attributes)
    recording.content("gen_ai.tool.call.arguments", lambda: as_attribute(arguments))
    return recording


@block
def inside(recording: Recording) -> Generator[None, None, None]:
    """A tool that this one calls is another call, and must not take its id."""
    with recording.current(), holding(_marks, None), holding(_approval, None):
        yield


def returned(recording: Call, result: Any) -> Any:
    recording.result = result
    recording.content(RESULT, lambda: as_attribute(result))
    return result
