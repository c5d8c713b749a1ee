"""Ages that a wrong clock cannot inflate. Time counts only while a server sees it pass."""

from msgspec import Struct

from cleanstretch.ledger.storage.store import Table, parts_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec

LONGEST_TICK = 600 * 10**9
"""The longest normal gap between two readings. Any more, in either direction, is downtime or a jump of the clock."""
_SAVED_EVERY = 60 * 10**9
_STEPS_KEPT = 500
_ROW = "clock"


class ClockReadings(Struct):
    """The clock's readings so far, in Unix nanoseconds."""

    seen: int
    steps: list[tuple[int, int]] = []
    """The readings before and after each jump, oldest first."""

    def at(self, now: int) -> "ClockReadings":
        if abs(now - self.seen) <= LONGEST_TICK:
            return ClockReadings(now, self.steps)
        steps = [*self.steps, (self.seen, now)]
        if len(steps) > _STEPS_KEPT:
            steps[:2] = [(min(*steps[0], steps[1][0]), steps[1][1])]
        return ClockReadings(now, steps)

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


_TIMELINE = Codec(ClockReadings)


def timeline(transaction: LedgerTransaction) -> ClockReadings:
    stored = transaction.rows.peek(Table.META, _ROW)
    return _TIMELINE.decode(stored).at(transaction.now) if stored else ClockReadings(transaction.now)


def watch(transaction: LedgerTransaction) -> tuple[ClockReadings, int]:
    """Looks at the clock, which must happen more often than LONGEST_TICK. Also returns any step it made."""
    if stored := transaction.rows.get(Table.META, _ROW):
        last = _TIMELINE.decode(stored)
    else:
        newest = transaction.rows.store.scan(Table.ARRIVALS, limit=1, reverse=True)
        last = ClockReadings(int(parts_of(newest[0][0])[0], 16) if newest else transaction.now)
    present, passed = last.at(transaction.now), transaction.now - last.seen
    if not stored or abs(passed) >= _SAVED_EVERY:
        transaction.rows.put(Table.META, _ROW, _TIMELINE.encode(present))
    return present, passed if abs(passed) > LONGEST_TICK else 0
