"""Running tasks side by side, and ending them for sure."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
Work = Coroutine[Any, Any, object]

_CANCEL_AGAIN_SECONDS = 0.1


async def cancel(task: asyncio.Future[Any]) -> None:
    """Cancels a task once, and waits for it to clean up."""
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def within(seconds: float | None, work: Callable[[], Awaitable[T]]) -> T:
    """Raises TimeoutError. On that, or when cancelled, it cancels the work again and again until it has ended.

    Before Python 3.12, a connection that fails just as it is cancelled swallows the cancelling, and aiokafka
    then tries the next.
    """
    task = asyncio.ensure_future(work())
    try:
        done, _ = await asyncio.wait([task], timeout=seconds)
    finally:
        while not task.done():
            task.cancel()
            await asyncio.wait([task], timeout=_CANCEL_AGAIN_SECONDS)
        if not task.cancelled():
            task.exception()  # so that one which comes too late is not logged as unseen
    if not done:
        raise TimeoutError
    return task.result()


async def first_of(*works: Work) -> None:
    """Runs them until one ends, and raises what that one raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            await cancel(task)
    for task in done:
        task.result()
