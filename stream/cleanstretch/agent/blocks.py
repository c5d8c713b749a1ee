"""`with` blocks that leave the agent's exception as it is."""

import functools
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, suppress
from types import TracebackType
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def block(function: Callable[P, Generator[T, None, None]]) -> Callable[P, AbstractContextManager[T]]:
    """Like `contextlib.contextmanager`, which assigns to the exception, and so fails on a frozen dataclass."""

    @functools.wraps(function)
    def opened(*args: P.args, **kwargs: P.kwargs) -> AbstractContextManager[T]:
        return _Block(function(*args, **kwargs))

    return opened


class _Block(Generic[T]):
    def __init__(self, steps: Generator[T, None, None]) -> None:
        self._steps = steps

    def __enter__(self) -> T:
        return next(self._steps)

    def __exit__(self, _kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            next(self._steps, None)
            return
        with suppress(BaseException):  # The same error, which goes on from the block.
            self._steps.throw(error)
        BaseException.with_traceback(error, traceback)
