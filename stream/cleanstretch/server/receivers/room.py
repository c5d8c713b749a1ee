"""The bound on what requests in progress hold in memory, over HTTP and gRPC together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cleanstretch.model import limits
from cleanstretch.model.errors import OverloadedError


class Room:
    def __init__(self) -> None:
        self._held = 0
        self._turns = asyncio.Semaphore(max(limits.RECEIVING_BYTES // limits.REQUEST_BYTES, 1))
        self._readers: dict[asyncio.Timeout, float] = {}

    def take(self, size: int) -> None:
        if self._held + size > limits.RECEIVING_BYTES:
            raise OverloadedError("too many large requests are in progress")
        self._held += size

    def release(self, size: int) -> None:
        self._held -= size

    @asynccontextmanager
    async def turn_to_read(self) -> AsyncIterator[None]:
        """Limits how many gRPC messages are read at once, since the size of one is known only when it is all in
        memory.

        Raises TimeoutError if the reading takes too long, which is sooner while others wait.
        """
        if self._turns.locked():
            for deadline, began in self._readers.items():
                if not deadline.expired():
                    deadline.reschedule(began + min(limits.QUEUED_SECONDS, limits.RECEIVING_SECONDS))
        try:
            async with asyncio.timeout(2 * limits.QUEUED_SECONDS):
                await self._turns.acquire()
        except TimeoutError:
            raise OverloadedError("too many requests are arriving at once") from None
        try:
            async with asyncio.timeout(limits.RECEIVING_SECONDS) as deadline:
                self._readers[deadline] = asyncio.get_running_loop().time()
                try:
                    yield
                finally:
                    del self._readers[deadline]
        finally:
            self._turns.release()
