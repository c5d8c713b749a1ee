"""The tool decorator, and what can be said about a call: its approval, its id, that it is a draft."""

import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Generator, Mapping
from contextlib import AbstractContextManager, aclosing, closing
from contextvars import ContextVar
from typing import Any, Literal, TypeVar, overload

from cleanstretch.agent import sandbox
from cleanstretch.agent.blocks import block
from cleanstretch.agent.payloads import Yielded, as_attribute, plain
from cleanstretch.agent.spans import Recording, holding
from cleanstretch.agent.wrapping import disguised, signature_of

Function = TypeVar("Function", bound=Callable[..., Any])

_RESULT = "gen_ai.tool.call.result"
_INJECTED = frozenset({"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"})
"""Classes of what frameworks pass to a tool beside the model's arguments."""


class _Given(dict[str, Any]):
    """An approval's attributes."""

    used = False


_marks: ContextVar[Mapping[str, Any] | None] = ContextVar("cleanstretch.call", default=None)
_approval: ContextVar[_Given | None] = ContextVar("cleanstretch.approval", default=None)
_DECISION, _BY = "cleanstretch.approval.decision", "cleanstretch.approval.by"


@overload
def tool(
    function: Function, /, *, name: str | None = None, hide: Collection[str] = (), traced: bool = True
) -> Function: ...
@overload
def tool(
    *, name: str | None = None, hide: Collection[str] = (), traced: bool = True
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None, /, *, name: str | None = None, hide: Collection[str] = (), traced: bool = True
) -> Any:
    """Records each call of a function, method or generator, sync or async. Under `eval` its body never runs.

    `hide` names parameters to leave out, such as a connection. A framework's own decorator goes above this one.
    `traced=False` is for a tool that a framework already reports: it is then left alone outside `eval`.
    """
    if function is None:
        return lambda function: tool(function, name=name, hide=hide, traced=traced)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(function.__func__, name=name, hide=hide, traced=traced))
    if not callable(function) or not (name or hasattr(function, "__name__")):
        raise TypeError(f"@tool takes a function, or another callable with name=..., and got {function!r}")
    if not traced and not sandbox.sandboxed():
        return function
    return disguised(_Tool(function, name or function.__name__, hide).wrapper(), function)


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
    return _marked({"gen_ai.tool.call.id": identifier})


def rejected(name: str, arguments: Mapping[str, Any], by: str | None = None) -> None:
    """Records a call that was proposed, and that the approver stopped."""
    with _marked({_DECISION: "rejected", _BY: by}), _start(name, arguments):
        pass


def pending(name: str, arguments: Mapping[str, Any]) -> None:
    """Records a call that waits for the approver. A later run of the conversation can then resume it."""
    with _marked({_DECISION: "pending", _BY: None}), _start(name, arguments):
        pass


def _marked(attributes: Mapping[str, Any]) -> AbstractContextManager[None]:
    return holding(_marks, {**(_marks.get() or {}), **attributes})


def _start(name: str, arguments: Mapping[str, Any]) -> Recording:
    if given := _approval.get():
        given.used = True
    attributes = {
        "gen_ai.tool.name": name,
        "gen_ai.tool.type": "function",
        **(given or {}),
        **(_marks.get() or {}),
    }
    recording = Recording("execute_tool", name, attributes)
    recording.content("gen_ai.tool.call.arguments", lambda: as_attribute(arguments))
    return recording


@block
def _inside(recording: Recording) -> Generator[None, None, None]:
    """A tool that this one calls is another call, and must not take its id."""
    with recording.current(), holding(_marks, None), holding(_approval, None):
        yield


def _returned(recording: Recording, result: Any) -> Any:
    recording.content(_RESULT, lambda: as_attribute(result))
    return result


class _Tool:
    def __init__(self, function: Callable[..., Any], name: str, hide: Collection[str]) -> None:
        self._function = function
        self._name = name
        self._signature = signature_of(function)
        receiver = {"self", "cls"}.intersection(list(self._signature.parameters)[:1])
        self._hidden = receiver | ({hide} if isinstance(hide, str) else set(hide))
        parameters = self._signature.parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        if not takes_any and (unknown := self._hidden - parameters.keys()):
            raise TypeError(f"{name} has no parameter {min(unknown)!r} to hide")
        self._hides_a_coroutine = inspect.iscoroutinefunction(inspect.unwrap(function))
        sandbox.decorated.add(name)

    def wrapper(self) -> Callable[..., Any]:
        """A plain function of the same kind as the tool, which is how frameworks tell sync from async."""
        closed = aclosing

        def call(*args: Any, **kwargs: Any) -> Any:
            return self._call(args, kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await self._call_async(args, kwargs)

        def stream(*args: Any, **kwargs: Any) -> Any:
            return (yield from self._stream(args, kwargs))

        async def stream_async(*args: Any, **kwargs: Any) -> Any:
            async with closed(self._stream_async(args, kwargs)) as source:
                resume: Any = source.asend
                reply: Any = None
                while True:
                    try:
                        item = await resume(reply)
                    except StopAsyncIteration:
                        return
                    try:
                        resume, reply = source.asend, (yield item)
                    except GeneratorExit:
                        raise
                    except BaseException as error:
                        resume, reply = source.athrow, error

        for function in (self._function, type(self._function).__call__):
            if inspect.iscoroutinefunction(function):
                return call_async
            if inspect.isgeneratorfunction(function):
                return stream
            if inspect.isasyncgenfunction(function):
                return stream_async
        return call

    def _sent(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name, also when they do not fit the signature."""
        sent: dict[str, Any] = {}
        rest, spare = list(args), "args"
        for parameter in self._signature.parameters.values():
            if parameter.kind is parameter.VAR_POSITIONAL:
                spare = parameter.name
            elif rest and parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                sent[parameter.name] = rest.pop(0)
        return {
            name: value
            for name, value in (sent | ({spare: rest} if rest else {}) | kwargs).items()
            if name not in self._hidden and type(value).__name__ not in _INJECTED
        }

    def _stand_in(self, args: tuple[Any, ...], kwargs: dict[str, Any], *, streams: bool = False) -> Any:
        self._signature.bind(*args, **kwargs)  # Wrong arguments fail as they would outside the sandbox.
        returns = Any if streams else signature_of(self._function).return_annotation
        result = sandbox.answer(self._name, plain(self._sent(args, kwargs)), returns)
        return [result] if streams and not isinstance(result, list) else result

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recording = _start(self._name, self._sent(args, kwargs))
        try:
            with _inside(recording):
                result = (
                    self._stand_in(args, kwargs) if sandbox.sandboxed() else self._function(*args, **kwargs)
                )
        except BaseException:
            with recording:
                raise
        if inspect.iscoroutine(result):  # An async function under a decorator that is not.
            return _awaited(recording, result)
        with recording:
            _returned(recording, result)
        return _ready(result) if sandbox.sandboxed() and self._hides_a_coroutine else result

    async def _call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with _start(self._name, self._sent(args, kwargs)) as recording, _inside(recording):
            if sandbox.sandboxed():
                return _returned(recording, self._stand_in(args, kwargs))
            return _returned(recording, await self._function(*args, **kwargs))

    # A generator's span is current only while its body runs, or the consumer's calls would fall under it.

    def _stream(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Generator[Any, Any, Any]:
        with _start(self._name, self._sent(args, kwargs)) as recording:
            if sandbox.sandboxed():
                for item in _returned(recording, self._stand_in(args, kwargs, streams=True)):
                    yield item  # `yield from` would pass a sent value on to the list.
                return None
            yielded = Yielded()
            reply: Any = None
            with closing(self._function(*args, **kwargs)) as source:
                resume = source.send
                try:
                    while True:
                        with _inside(recording):
                            item = resume(reply)
                        yielded.add(item)
                        try:
                            resume, reply = source.send, (yield item)
                        except GeneratorExit:
                            raise
                        except BaseException as error:
                            resume, reply = source.throw, error
                except StopIteration as stop:
                    return stop.value
                finally:
                    recording.content(_RESULT, yielded.attribute)

    async def _stream_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> AsyncGenerator[Any, Any]:
        with _start(self._name, self._sent(args, kwargs)) as recording:
            if sandbox.sandboxed():
                for item in _returned(recording, self._stand_in(args, kwargs, streams=True)):
                    yield item
                return
            yielded = Yielded()
            reply: Any = None
            async with aclosing(self._function(*args, **kwargs)) as source:
                resume = source.asend
                try:
                    while True:
                        with _inside(recording):
                            item = await resume(reply)
                        yielded.add(item)
                        try:
                            resume, reply = source.asend, (yield item)
                        except GeneratorExit:
                            raise
                        except BaseException as error:
                            resume, reply = source.athrow, error
                except StopAsyncIteration:
                    return
                finally:
                    recording.content(_RESULT, yielded.attribute)


async def _awaited(recording: Recording, coroutine: Any) -> Any:
    with recording, _inside(recording):
        return _returned(recording, await coroutine)


async def _ready(result: Any) -> Any:
    return result
