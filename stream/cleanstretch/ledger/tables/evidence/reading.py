"""Reads the projection. What the ladder reads does not grow with the number of runs."""

from collections import Counter
from collections.abc import Iterable
from heapq import nsmallest
from itertools import product
from typing import NamedTuple

from cleanstretch.grading.runs.identity import UNVERSIONED
from cleanstretch.ledger.evidence.actions import EVAL
from cleanstretch.ledger.evidence.marks import CLEAN, MARKS, WHOLE_AGENT, Mark, breaking, extending
from cleanstretch.ledger.evidence.standing import RecentRun, Stretch
from cleanstretch.ledger.storage.store import END, Store, Table, Tally, key_of, parts_of, time_key, under
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.evidence import projection
from cleanstretch.ledger.tables.evidence.projection import (
    DAY,
    SHARED_LINE,
    WIDTHS,
    Failure,
    bucket_key,
    marked_run,
    time_of,
)
from cleanstretch.model import limits
from cleanstretch.model.policy.bars import Bar


def known_actions(store: Store) -> dict[str, dict[str, dict[str, int]]]:
    """Runs of all releases, by agent, environment and action."""
    known: dict[str, dict[str, dict[str, int]]] = {}
    for key, runs in store.totals(Tally.EVIDENCE, *under(projection.KNOWN)).items():
        _, agent, environment, action = parts_of(key)
        known.setdefault(agent, {}).setdefault(environment, {})[action] = int(runs)
    return known


def latest_failures(
    store: Store, agent: str, environment: str, action: str, marks: Iterable[Mark], limit: int = 1
) -> list[Failure]:
    """The action's failures in any release, with the lines that all actions share.

    The most recently learned is first.
    """
    lists: list[tuple[str, str]] = [(action, mark) for mark in marks]
    if action != WHOLE_AGENT:
        lists.append((WHOLE_AGENT, SHARED_LINE))
    failures = {
        parts_of(key)[-1]: projection.FAILED.decode(row)
        for one in lists
        for key, row in store.scan(
            Table.EVIDENCE, *under(projection.FAILURE, agent, environment, *one), limit=limit, reverse=True
        )
    }
    return sorted(failures.values(), key=lambda one: (one.learned_ns, one.start_ns), reverse=True)[:limit]


def marks_by_day(store: Store, agent: str, environment: str, action: str) -> dict[int, dict[Mark, int]]:
    """How many runs had each mark on each day, over all releases. Days are counted from 1970."""
    by_day: dict[int, dict[Mark, int]] = {}
    for mark in MARKS:
        prefix = key_of(projection.DAILY, agent, environment, action, mark, "")
        for day, runs in _buckets(store, prefix, 0, None).items():
            by_day.setdefault(day, {})[mark] = runs
    return by_day


def _buckets(store: Store, prefix: str, first: int, stop: int | None) -> dict[int, int]:
    totals = store.totals(
        Tally.EVIDENCE, prefix + bucket_key(first), prefix + (END if stop is None else bucket_key(stop))
    )
    return {int(key[len(prefix) :], 16): int(runs) for key, runs in totals.items()}


class _Shelf(NamedTuple):
    """The runs that share all of these fields, in order of start time."""

    generation: str
    action: str
    rung: str
    mark: str


class _Run(NamedTuple):
    position: str
    run_id: str
    shelf: _Shelf


class Evidence:
    """One agent's runs in one environment, under one rubric, by a release and those carried over to it."""

    def __init__(
        self, store: Store, agent: str, environment: str, releases: Iterable[str], rubric_hash: str
    ) -> None:
        self._store, self._who = store, (agent, environment)
        self._shelves: dict[str, dict[_Shelf, int]] = {}
        own = {projection.generation_of(release, rubric_hash) for release in releases}
        for generation in sorted(own):
            for shelf, runs in self._totals(generation).items():
                self._shelves.setdefault(shelf.action, {})[shelf] = runs
        self.strays = 0
        """How many of the runs came without the spans that name their release."""
        self._first = ""
        self._adopt_strays(own, rubric_hash)

    def _totals(self, generation: str) -> dict[_Shelf, int]:
        totals = self._store.totals(Tally.EVIDENCE, *under(projection.TOTAL, *self._who, generation))
        return {_Shelf(*parts_of(key)[3:]): int(runs) for key, runs in totals.items()}

    def _adopt_strays(self, own: set[str], rubric_hash: str) -> None:
        """Counts runs that broke off and lost their release's name with their top span.

        Left apart, they would hide failures.
        """
        whole = self._marked(WHOLE_AGENT, MARKS)
        if not (firsts := self._rows(whole, "", END)):
            return
        self._first = min(firsts).position
        prefix = key_of(projection.STRAYS, *self._who, rubric_hash, "")
        found = self._store.totals(
            Tally.EVIDENCE, prefix + bucket_key(time_of(self._first) // DAY), prefix + END
        )
        generations = {parts_of(key)[-1] for key in found} - own
        # In eval the next release's attempts follow, while this one is still in production.
        last = self._last(whole)[0].position if generations and self._who[1] == EVAL else ""
        for generation in sorted(generations):
            shelves = self._totals(generation)
            named = generation != projection.generation_of(UNVERSIONED, rubric_hash)
            if not (named and any(shelf.mark in CLEAN for shelf in shelves)):
                self._adopt(shelves, last)

    def _adopt(self, shelves: Iterable[_Shelf], last: str) -> None:
        counted: dict[tuple[str, str], int] = {}
        for shelf in shelves:
            if shelf.mark in CLEAN or shelf.mark not in (*MARKS, SHARED_LINE):
                continue
            if not self._rows([shelf], self._first, last or END):
                continue
            runs = 0
            if (
                shelf.mark != SHARED_LINE and (shelf.action, shelf.mark) not in counted
            ):  # One tally for all rungs.
                runs = sum(self._by_day(shelf, self._first, None).values())
                runs -= sum(self._by_day(shelf, last, None).values()) if last else 0
                counted[shelf.action, shelf.mark] = runs
            self._shelves.setdefault(shelf.action, {})[shelf] = runs
        self.strays += sum(runs for (action, _), runs in counted.items() if action == WHOLE_AGENT)

    def counts(self, action: str) -> Counter[str]:
        """How many runs have each mark and each flag, over all rungs."""
        counts: Counter[str] = Counter()
        for shelf, runs in self._shelves.get(action, {}).items():
            counts[shelf.mark] += runs
        return counts

    def recent(self, action: str, limit: int) -> list[RecentRun]:
        """Oldest first, with the runs whose line breaks every action's stretch."""
        shelves = self._marked(action, MARKS) + self._marked(WHOLE_AGENT, [SHARED_LINE])
        runs: dict[str, RecentRun] = {}
        for position, run_id, shelf in self._last(shelves, limit=2 * limit):
            if shelf.mark == SHARED_LINE:
                runs[position] = RecentRun(run_id, time_of(position), "line")
            else:
                runs.setdefault(
                    position, RecentRun(run_id, time_of(position), MARKS[MARKS.index(shelf.mark)])
                )
        return list(runs.values())[-limit:]

    @property
    def since_ns(self) -> int | None:
        """When its first run began."""
        return time_of(self._first) if self._first else None

    def shuffled(self, action: str, limit: int) -> list[str]:
        """The ids of the action's `clean` runs with the lowest lots. Unlike the other reads, it visits every one."""
        lots = (
            (projection.lot_of(key[len(prefix) :]), row)
            for prefix in map(self._prefix, self._marked(action, ["clean"]))
            for key, row in scan_all(self._store, Table.EVIDENCE, prefix, prefix + END)
        )
        return [marked_run(row)[0] for _, row in nsmallest(limit, lots)]

    def last_rung(self, action: str, before_day: int) -> str:
        last = self._last(self._marked(action, MARKS), time_key(before_day * DAY))
        return last[0].shelf.rung if last else ""

    def stretch(self, action: str, rung: str, bar: Bar, before_day: int | None = None) -> Stretch:
        before = END if before_day is None else time_key(before_day * DAY)
        cuts = [
            shelf
            for shelf in self._marked(action, MARKS)
            if shelf.rung != rung or shelf.mark in breaking(bar)
        ]
        cut = next(iter(self._last(cuts + self._marked(WHOLE_AGENT, [SHARED_LINE]), before)), None)
        stretch = Stretch()
        if cut:
            stretch.after_run = cut.run_id
            mark = "line" if cut.shelf.mark == SHARED_LINE else cut.shelf.mark
            stretch.after = mark if mark in breaking(bar) else "rung_change"

        clean = [shelf for shelf in self._marked(action, extending(bar)) if shelf.rung == rung]
        by_day: Counter[int] = Counter()
        for shelf in clean:
            by_day.update(self._by_day(shelf, cut.position if cut else "", before_day))
        days = _since_last_silence(sorted(+by_day))
        if days:
            start = max(cut.position + "\x01" if cut else "", time_key(days[0] * DAY))
            ends = self._rows(clean, start, before) + self._rows(clean, start, before, reverse=True)
            times = [time_of(run.position) for run in ends] or [0]
            stretch.runs = by_day.total()
            stretch.since_ns = min(times)
            stretch.seconds = (max(times) - min(times)) / projection.SECOND
            stretch.days = min(len(days), (max(times) - min(times)) // DAY)
        return stretch

    def _by_day(self, shelf: _Shelf, after: str, before_day: int | None) -> dict[int, int]:
        def read(level: int, first: int, stop: int | None) -> dict[int, int]:
            series = (*self._who, shelf.generation, shelf.action, shelf.mark, str(level), "")
            return _buckets(self._store, key_of(projection.TIMED, *series), first, stop)

        if not after:
            return read(0, 0, before_day)
        instant = time_of(after)
        ends = [(instant // width + 1) * width for width in WIDTHS]
        prefix = self._prefix(shelf)
        same_second = scan_all(
            self._store, Table.EVIDENCE, f"{prefix}{after}\x01", prefix + time_key(ends[-1])
        )
        same_day = sum(marked_run(row)[1] for _, row in same_second)
        for level, width in list(enumerate(WIDTHS))[1:]:
            same_day += sum(read(level, ends[level] // width, ends[level - 1] // width).values())
        return {instant // DAY: same_day} | read(0, ends[0] // DAY, before_day)

    def _marked(self, action: str, marks: Iterable[str]) -> list[_Shelf]:
        return [shelf for shelf, mark in product(self._shelves.get(action, ()), marks) if shelf.mark == mark]

    def _prefix(self, shelf: _Shelf) -> str:
        return key_of(projection.MARK, *self._who, *shelf, "")

    def _last(self, shelves: list[_Shelf], before: str = END, limit: int = 1) -> list[_Run]:
        return sorted(self._rows(shelves, self._first, before, limit, reverse=True))[-limit:]

    def _rows(
        self, shelves: list[_Shelf], start: str, stop: str, limit: int = 1, *, reverse: bool = False
    ) -> list[_Run]:
        runs = []
        for shelf in shelves:
            prefix = self._prefix(shelf)
            rows = self._store.scan(
                Table.EVIDENCE, prefix + start, prefix + stop, limit=limit, reverse=reverse
            )
            runs += [_Run(key[len(prefix) :], marked_run(row)[0], shelf) for key, row in rows]
        return runs


def _since_last_silence(days: list[int]) -> list[int]:
    """A run whose clock is far behind stands alone in the past, and so adds no time."""
    for index in range(len(days) - 1, 0, -1):
        if days[index] - days[index - 1] > limits.SILENT_DAYS:
            return days[index:]
    return days
