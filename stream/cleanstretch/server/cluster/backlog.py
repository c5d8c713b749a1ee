"""Whether a partition's silence means that nothing was sent, or only that it has not been read yet."""

from math import inf

_TOLERANCE_SECONDS = 3.0
_SETTLING_SECONDS = 15.0
"""A Collector that has waited for Kafka needs a while to notice that it is back, and to empty its queue."""


class Backlog:
    """Measures the backlog in time, since a busy worker is always a few messages behind."""

    def __init__(self, idle_timeout: float) -> None:
        self._tolerance = max(idle_timeout / 10, _TOLERANCE_SECONDS)
        self._settling = min(idle_timeout, _SETTLING_SECONDS)
        self._goal: tuple[float, dict[str, int]] | None = None
        self._read_through = -inf
        """All that was written before this time has been read."""
        self._behind_until = -inf

    def saw_ends(self, ends: dict[str, int], asked_at: float) -> None:
        self._goal = self._goal or (asked_at, ends)

    def reached(self, offsets: dict[str, int]) -> None:
        if self._goal and all(offsets.get(topic, -1) >= end for topic, end in self._goal[1].items()):
            self._read_through, self._goal = self._goal[0], None

    def lagging(self, now: float) -> bool:
        return now - self._read_through > _TOLERANCE_SECONDS

    def behind(self, now: float) -> bool:
        """Whether reading is so far behind, or was so recently, that a silent trace may not be idle."""
        if now - self._read_through > self._tolerance:
            self._behind_until = now + self._settling
        return now <= self._behind_until
