"""Folding runs that can no longer change into counts, so that evidence grows with time and failures, not with runs.

An agent's runs are walked in order of start, and parted into segments wherever a stretch could begin or end: at a
failure, a change of rung, a new release, midnight, and any run that can still change. Within a segment, the first
fact of each kind comes to stand for the later ones that are like it. No count then crosses a place that the ladder
counts from, under any bar, carry-over or later review.
"""

from collections.abc import Iterator
from heapq import merge
from typing import NamedTuple

from msgspec.structs import replace

from cleanstretch.ledger.evidence.actions import EVAL
from cleanstretch.ledger.evidence.marks import FAILURES, Fact
from cleanstretch.ledger.evidence.tasks import task_of
from cleanstretch.ledger.storage.store import END, Store, Table, key_of, time_key
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables import facts
from cleanstretch.ledger.tables.evidence import projection
from cleanstretch.ledger.tables.evidence.projection import DAY, SECOND
from cleanstretch.ledger.tables.evidence.releases import latest_runs
from cleanstretch.ledger.tables.records import decode_trace
from cleanstretch.ledger.tables.transaction import LedgerTransaction

_LATEST_KEPT = 60
"""How many runs of each release, action, rung and mark stay unfolded. The pages show that many recent runs."""
_SIDE_BY_SIDE_NS = 600 * SECOND
"""The longest segment with several releases, so that a canary can still be told from a rollback."""


class Fold(NamedTuple):
    key: str
    into: str
    """The keys of two facts."""


def positions(store: Store, agent: str, environment: str, before_ns: int | None) -> Iterator[str]:
    before = END if before_ns is None else time_key(before_ns)

    def in_tier(tier: int) -> Iterator[str]:
        prefix = key_of(projection.RUN, agent, environment, str(tier), "")
        return (key[len(prefix) :] for key, _ in scan_all(store, Table.EVIDENCE, prefix, prefix + before))

    return merge(*map(in_tier, range(projection.TIERS)))


class FoldPlanner:
    """Takes all the positions of one agent in one environment, in order."""

    def __init__(self, store: Store, agent: str, environment: str) -> None:
        self._store, self._who = store, (agent, environment)
        self._generations_seen: set[str] = set()
        self._latest_from: dict[str, str] = {}
        self._day_end_from: dict[int, str] = {}
        self._begin_segment(0)

    def plan(self, page: list[str]) -> list[Fold]:
        folds = []
        for position, (key, fact) in zip(page, _final_facts(self._store, page), strict=True):
            if fact is None or not self._is_plain(task := task_of(fact)):
                self._begin_segment(0)
                continue
            self._enter(task)
            kind = facts.FACT.encode(replace(task, run_id="", start_ns=0, closed_ns=0, folded=0))
            if (first := self._firsts.setdefault(kind, key)) != key and not self._is_shown(position, task):
                folds.append(Fold(key, first))
        return folds

    def _is_plain(self, task: Fact) -> bool:
        # In eval, a run that broke off counts for a release only up to that release's last run.
        stray = self._who[1] == EVAL and task.incomplete
        failed = any(task.mark(action) in FAILURES for action in task.marked_actions)
        return not (failed or stray or task.lines or task.faults or task.label)

    def _begin_segment(self, start_ns: int) -> None:
        self._start_ns = start_ns
        self._firsts: dict[bytes, str] = {}
        self._rungs: dict[str, str] = {}
        self._generations: set[str] = set()

    def _enter(self, task: Fact) -> None:
        generation = projection.generation_of(task.release, task.rubric_hash)
        several = len(self._generations | {generation}) > 1
        if (
            not self._firsts
            or task.start_ns // DAY != self._start_ns // DAY
            or generation not in self._generations_seen
            or (several and task.start_ns - self._start_ns > _SIDE_BY_SIDE_NS)
            or any(self._rungs.get(action.name, action.rung) != action.rung for action in task.actions)
        ):
            self._begin_segment(task.start_ns)
        self._generations_seen.add(generation)
        self._generations.add(generation)
        self._rungs.update((action.name, action.rung) for action in task.actions)

    def _is_shown(self, position: str, task: Fact) -> bool:
        """Whether it is among the recent runs, or those that tell which release ended its day."""
        generation = projection.generation_of(task.release, task.rubric_hash)
        for action in task.marked_actions:
            shelf = key_of(
                projection.MARK, *self._who, generation, action.name, action.rung, task.mark(action), ""
            )
            if shelf not in self._latest_from:
                rows = self._store.scan(Table.EVIDENCE, shelf, shelf + END, limit=_LATEST_KEPT, reverse=True)
                self._latest_from[shelf] = rows[-1][0][len(shelf) :] if rows else ""
            if position >= self._latest_from[shelf]:
                return True
        if (day := task.start_ns // DAY) not in self._day_end_from:
            runs = latest_runs(self._store, *self._who, (day + 1) * DAY)
            runs = [(at, run) for at, run in runs if at >= time_key(day * DAY)]
            several = len({run.release for _, run in runs}) > 1
            self._day_end_from[day] = runs[-1 if several else 0][0] if runs else ""
        return position >= self._day_end_from[day]


def _final_facts(store: Store, page: list[str]) -> list[tuple[str, Fact | None]]:
    """Each position's key, and its fact if nothing is left of its task that a span or a person could change."""
    # A position is its fact's key, unless the task began at another time, which then leads it.
    found: list[tuple[str, Fact | None]] = []
    plain, led = store.get(Table.FACTS, page), store.get(Table.FACTS, [one[16:] for one in page])
    for position, row, led_row in zip(page, plain, led, strict=True):
        stored = row or led_row
        found.append((position if row else position[16:], facts.FACT.decode(stored) if stored else None))
    traces = list({trace_id for key, fact in found for trace_id in _traces_of(key, fact)})
    changeable = {
        trace_id
        for trace_id, row in zip(traces, store.get(Table.TRACES, traces), strict=True)
        if row and not decode_trace(trace_id, row).is_bare
    }
    return [(key, fact if changeable.isdisjoint(_traces_of(key, fact)) else None) for key, fact in found]


def _traces_of(key: str, fact: Fact | None) -> list[str]:
    return [key[16:48], *([fact.before.run_id[:32]] if fact and fact.before else [])]


def fold(transaction: LedgerTransaction, folds: list[Fold]) -> list[Fact]:
    """Returns the facts that it removed. The metrics' counters stay as they are."""
    rows = transaction.rows
    rows.prefetch(Table.FACTS, [key for one in folds for key in one])
    removed: list[Fact] = []
    gained: dict[str, int] = {}
    for key, into in folds:
        if rows.get(Table.FACTS, into) and (fact := facts.stored_fact(transaction, key)):
            projection.project(rows, key, task_of(fact), present=False)
            facts.put_fact(transaction, key, None)
            gained[into] = gained.get(into, 0) + 1 + fact.folded
            removed += [fact, *_remove_paused(transaction, key, fact)]
    for key, runs in gained.items():
        if old := facts.stored_fact(transaction, key):
            projection.project(rows, key, task_of(old), present=False)
            facts.put_fact(transaction, key, new := replace(old, folded=old.folded + runs))
            projection.project(rows, key, task_of(new), present=True)
    return removed


def _remove_paused(transaction: LedgerTransaction, key: str, fact: Fact) -> list[Fact]:
    """The fact of the run that this one resumed, which leaves no mark of its own."""
    if fact.before:
        paused_key = time_key(fact.before.start_ns) + fact.before.run_id
        if (paused := facts.stored_fact(transaction, paused_key)) and paused.resumed_by == [key]:
            facts.put_fact(transaction, paused_key, None)
            return [paused]
    return []
