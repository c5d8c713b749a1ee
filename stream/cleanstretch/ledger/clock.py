"""Ages that a wrong clock cannot inflate. Time counts only while a server sees it pass."""

from msgspec import Struct

from cleanstretch.ledger.entry import Entry
from cleanstretch.storage.codec import Codec
from cleanstretch.storage.store import Table, parts_of

LONGEST_TICK = 600 * 10**9
"""Between two looks at the clock. Any more, in either direction, is a step of the clock or downtime."""
_SAVED_EVERY = 60 * 10**9
_STEPS_KEPT = 500
_ROW = "clock"


class Timeline(Struct):
    """The clock's readings so far, in Unix nanoseconds."""

    seen: int
    steps: list[tuple[int, int]] = []
    """What it read before and after each, oldest first."""

    def at(self, now: int) -> "Timeline":
        if abs(now - self.seen) <= LONGEST_TICK:
            return Timeline(now, self.steps)
        steps = [*self.steps, (self.seen, now)]
        if len(steps) > _STEPS_KEPT:
            steps[:2] = [(min(*steps[0], steps[1][0]), steps[1][1])]
        return Timeline(now, steps)

    def cutoff(self, seconds: float) -> int:
        """The clock's lowest reading in the last `seconds`. Whatever is stamped before it is truly older."""
        age = int(min(seconds, 2**33) * 1e9)
        end = lowest = self.seen
        for before, after in reversed(self.steps):
            if end - after >= age:
                break
            age -= max(end - after, 0)
            end, lowest = before, min(lowest, after)
        return min(lowest, end - age)


_TIMELINE = Codec(Timeline)


def timeline(entry: Entry) -> Timeline:
    stored = entry.transaction.peek(Table.META, _ROW)
    return _TIMELINE.decode(stored).at(entry.now) if stored else Timeline(entry.now)


def watch(entry: Entry) -> tuple[Timeline, int]:
    """Looks at the clock, which must happen more often than LONGEST_TICK. Also returns any step it made."""
    if stored := entry.transaction.get(Table.META, _ROW):
        last = _TIMELINE.decode(stored)
    else:
        newest = entry.transaction.store.scan(Table.ARRIVALS, limit=1, reverse=True)
        last = Timeline(int(parts_of(newest[0][0])[0], 16) if newest else entry.now)
    present, passed = last.at(entry.now), entry.now - last.seen
    if not stored or abs(passed) >= _SAVED_EVERY:
        entry.transaction.put(Table.META, _ROW, _TIMELINE.encode(present))
    return present, passed if abs(passed) > LONGEST_TICK else 0
