"""Which release an agent is running, told from its latest runs."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from cleanstretch.grading.runs.identity import UNVERSIONED
from cleanstretch.ledger.storage.store import END, Store, Table, Tally, key_of, parts_of, time_key, under
from cleanstretch.ledger.tables.evidence import projection

_LATEST_RUNS = 200
SIDE_BY_SIDE_NS = 3600 * projection.SECOND
_TURNS_OF_A_ROLLBACK = 3
"""Old, new, old. Releases that take more turns than that within the hour are running side by side."""


class Running(NamedTuple):
    release: str
    beside: list[str]
    """Releases that serve less of the traffic at the same time, such as a canary."""
    last_closed_ns: int


class ReleaseRuns(NamedTuple):
    runs: int
    failures: int


def runs_by_rubric(
    store: Store, agent: str, environment: str, releases: Iterable[str]
) -> dict[str, ReleaseRuns]:
    """The runs of these releases together, by the hash of the rubric that graded them."""
    runs: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for release in releases:
        totals = store.totals(Tally.EVIDENCE, *under(projection.RELEASE, agent, environment, release))
        for key, count in totals.items():
            rubric_hash, kind = parts_of(key)[-2:]
            runs[rubric_hash] += int(count)
            failures[rubric_hash] += int(count) * (kind == projection.FAILED_RUNS)
    return {rubric_hash: ReleaseRuns(runs[rubric_hash], failures[rubric_hash]) for rubric_hash in runs}


def latest_runs(
    store: Store, agent: str, environment: str, before_ns: int | None
) -> list[tuple[str, projection.ListedRun]]:
    """The latest runs, newest first, with their positions."""
    before = END if before_ns is None else time_key(before_ns)
    rows: list[tuple[str, bytes]] = []
    for tier in range(projection.TIERS):
        prefix = key_of(projection.RUN, agent, environment, str(tier), "")
        oldest = rows[-1][0] if len(rows) == _LATEST_RUNS else ""
        found = store.scan(Table.EVIDENCE, prefix + oldest, prefix + before, limit=_LATEST_RUNS, reverse=True)
        rows += [(key[len(prefix) :], row) for key, row in found]
        rows = sorted(rows, reverse=True)[:_LATEST_RUNS]
    return [(position, projection.LISTED_RUN.decode(row)) for position, row in rows]


def running(store: Store, agent: str, environment: str, before_ns: int | None = None) -> Running | None:
    """The latest run's release, passing over runs that may have lost it. Of several at once, the busiest."""
    if not (runs := latest_runs(store, agent, environment, before_ns)):
        return None
    telling = [(at, run) for at, run in runs if not run.cut_short and run.release != UNVERSIONED] or runs
    since = time_key(projection.time_of(telling[0][0]) - SIDE_BY_SIDE_NS)
    releases = [run.release for position, run in telling if position >= since]
    side_by_side = len(list(groupby(releases))) > _TURNS_OF_A_ROLLBACK
    release, *beside = [name for name, _ in Counter(releases).most_common()] if side_by_side else releases[:1]
    return Running(release, beside, max(run.closed_ns for _, run in runs))
