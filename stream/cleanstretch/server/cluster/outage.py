"""An outage of Kafka or the store: logged once, shown on /readyz, and waited out."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cleanstretch.model.errors import StorageError
from cleanstretch.server.cluster.tasks import within

T = TypeVar("T")

RETRY_SECONDS = 1.0
_log = logging.getLogger("cleanstretch")


class Outage:
    def __init__(self, part: str) -> None:
        self._part = part
        self._logged = False
        self.reason: str | None = f"{part} has not been reached yet."

    def begin(self, reason: object) -> None:
        if not self._logged:
            _log.error("%s Waiting for it.", reason)
        self.reason, self._logged = str(reason), True

    def end(self) -> None:
        if self._logged:
            _log.info("%s can be used again.", self._part)
        self.reason, self._logged = None, False

    async def retry_until_up(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Tries until it no longer raises StorageError."""
        while True:
            try:
                result = await within(None, attempt)
            except StorageError as error:
                self.begin(error)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self.end()
                return result
