"""Time as the example agents feel it. Both clocks raise `Stopped` once the demo is asked to end."""

import time
from threading import Event

SECOND = 10**9


class Stopped(BaseException):
    """Not an Exception, so that nothing on the way takes it for a tool's failure."""


class Clock:
    """The real clock. `pace` scales every wait."""

    def __init__(self, stop: Event, pace: float = 1) -> None:
        self._stop = stop
        self._pace = pace

    def now(self) -> int:
        return time.time_ns()

    def spend(self, seconds: float) -> None:
        if self._stop.wait(seconds * self._pace):
            raise Stopped

    def go_to(self, moment: int) -> None:
        """Moves to that moment, which only a simulated clock can do."""


class SimulatedClock(Clock):
    def __init__(self, stop: Event) -> None:
        super().__init__(stop)
        self._now = time.time_ns()

    def now(self) -> int:
        return self._now

    def spend(self, seconds: float) -> None:
        if self._stop.is_set():
            raise Stopped
        self._now += int(seconds * SECOND)

    def go_to(self, moment: int) -> None:
        self._now = moment
