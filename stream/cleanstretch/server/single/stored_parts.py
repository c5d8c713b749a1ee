"""The parts that were stored of requests that were refused, so that they are not journalled again when resent."""

import time
from collections import OrderedDict
from hashlib import blake2b
from typing import NamedTuple

from cleanstretch.server.single.messages import Part, Result

_MOST = 10_000
_SECONDS = 300
"""As long as a Collector keeps trying. A part that is forgotten is only journalled twice, which changes no run."""


class Stored(NamedTuple):
    at: float
    result: Result | None
    """None if it held other workers' events. Those are too large to keep, so it must be read again."""


class StoredParts:
    """While it is empty, which is usual, no part is hashed."""

    def __init__(self) -> None:
        self._parts: OrderedDict[bytes, Stored] = OrderedDict()

    def add(self, part: Part, result: Result) -> None:
        self._parts[_digest(part)] = Stored(time.monotonic(), None if result.others else result)

    def find(self, part: Part) -> Stored | None:
        parts = self._parts
        while parts and (len(parts) > _MOST or next(iter(parts.values())).at < time.monotonic() - _SECONDS):
            parts.popitem(last=False)
        return parts.get(_digest(part)) if parts else None

    def forget(self, part: Part) -> None:
        if self._parts:
            self._parts.pop(_digest(part), None)


def _digest(part: Part) -> bytes:
    return blake2b(
        part.body, digest_size=16, key=f"{part.worker} {part.signal} {part.form}".encode()
    ).digest()
