"""The tool decorator."""

import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Generator
from contextlib import aclosing, closing
from typing import Any, TypeVar, overload

from cleanstretch.agent import sandbox
from cleanstretch.agent.calls import RESULT, Call, begin, inside, returned
from cleanstretch.agent.payloads import Yielded, plain
from cleanstretch.agent.wrapping import disguised, signature_of

Function = TypeVar("Function", bound=Callable[..., Any])

_INJECTED = frozenset({"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"})
"""Classes of what frameworks pass to a tool beside the model's arguments."""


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
        recording = begin(self._name, self._sent(args, kwargs))
        try:
            with inside(recording):
                result = (
                    self._stand_in(args, kwargs)
                    if sandbox.replaces(self._name)
                    else self._function(*args, **kwargs)
                )
        except BaseException:
            with recording:
                raise
        if inspect.iscoroutine(result):  # An async function under a decorator that is not.
            return _awaited(recording, result)
        with recording:
            returned(recording, result)
        return _ready(result) if sandbox.replaces(self._name) and self._hides_a_coroutine else result

    async def _call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with begin(self._name, self._sent(args, kwargs)) as recording, inside(recording):
            if sandbox.replaces(self._name):
                return returned(recording, self._stand_in(args, kwargs))
            return returned(recording, await self._function(*args, **kwargs))

    # A generator's span is current only while its body runs, or the consumer's calls would fall under it.

    def _stream(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Generator[Any, Any, Any]:
        with begin(self._name, self._sent(args, kwargs)) as recording:
            if sandbox.replaces(self._name):
                for item in returned(recording, self._stand_in(args, kwargs, streams=True)):
                    yield item  # `yield from` would pass a sent value on to the list.
                return None
            yielded = Yielded()
            recording.result = yielded.items
            reply: Any = None
            with closing(self._function(*args, **kwargs)) as source:
                resume = source.send
                try:
                    while True:
                        with inside(recording):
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
                    recording.content(RESULT, yielded.attribute)

    async def _stream_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> AsyncGenerator[Any, Any]:
        with begin(self._name, self._sent(args, kwargs)) as recording:
            if sandbox.replaces(self._name):
                for item in returned(recording, self._stand_in(args, kwargs, streams=True)):
                    yield item
                return
            yielded = Yielded()
            recording.result = yielded.items
            reply: Any = None
            async with aclosing(self._function(*args, **kwargs)) as source:
                resume = source.asend
                try:
                    while True:
                        with inside(recording):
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
                    recording.content(RESULT, yielded.attribute)


async def _awaited(recording: Call, coroutine: Any) -> Any:
    with recording, inside(recording):
        return returned(recording, await coroutine)


async def _ready(result: Any) -> Any:
    return result
