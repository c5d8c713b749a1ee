"""When each of an agent's releases began to run, and when one was gone back to."""

from typing import NamedTuple

from msgspec import Struct

from cleanstretch.grading.runs.identity import UNVERSIONED
from cleanstretch.ledger.evidence.marks import MARKS, WHOLE_AGENT
from cleanstretch.ledger.storage.store import END, Store, Table, Tally, key_of, parts_of, time_key, under
from cleanstretch.ledger.tables.evidence import projection
from cleanstretch.ledger.tables.evidence.releases import SIDE_BY_SIDE_NS

_MOST_HOURS_SIDE_BY_SIDE = 500
"""The most hours of side-by-side running that are examined, at a few reads each.

Then only first runs are looked for.
"""


class Rollout(Struct):
    release: str
    at_ns: int
    again: bool = False
    """It had run before, and the release that followed it stopped."""


class _Runs(NamedTuple):
    """One release's runs, under every rubric."""

    store: Store
    prefixes: list[str]

    def ends(self, start: str = "", stop: str = END, *, last: bool = False) -> list[str]:
        """The position of the first run, or the last, under each prefix."""
        return [
            key[len(prefix) :]
            for prefix in self.prefixes
            for key, _ in self.store.scan(
                Table.EVIDENCE, prefix + start, prefix + stop, limit=1, reverse=last
            )
        ]


def rollouts(store: Store, agent: str, environment: str) -> list[Rollout]:
    """Oldest first. A run of an earlier release is no return to it if the later one runs again within the hour."""
    releases = _named_releases(store, agent, environment)
    upcoming = {release: min(runs.ends()) for release, runs in releases.items()}
    found: list[Rollout] = []
    seen: set[str] = set()
    hours = 0
    while upcoming:
        release = min(upcoming, key=upcoming.__getitem__)
        position, current = upcoming.pop(release), found[-1].release if found else None
        at_ns, beside = projection.time_of(position), []
        if current is not None and release in seen:
            beside = releases[current].ends(position, time_key(at_ns + SIDE_BY_SIDE_NS), last=True)
        if beside:
            hours += 1
            waiting, position = release, max(beside)
        else:
            found.append(Rollout(release, at_ns, release in seen))
            seen.add(release)
            waiting = current or ""
        if waiting and hours < _MOST_HOURS_SIDE_BY_SIDE and (later := releases[waiting].ends(position)):
            upcoming[waiting] = min(later)
    return found


def _named_releases(store: Store, *who: str) -> dict[str, _Runs]:
    """Without the names that only runs which broke off have: they may lack the spans that name their release."""
    releases: dict[str, _Runs] = {}
    graded = {
        tuple(parts_of(key)[3:5]) for key in store.totals(Tally.EVIDENCE, *under(projection.RELEASE, *who))
    }
    for release, rubric_hash in graded:
        series = (*who, projection.generation_of(release, rubric_hash), WHOLE_AGENT)
        shelves = (
            parts_of(key)[-2:] for key in store.totals(Tally.EVIDENCE, *under(projection.TOTAL, *series))
        )
        prefixes = [
            key_of(projection.MARK, *series, rung, mark, "") for rung, mark in shelves if mark in MARKS
        ]
        releases.setdefault(release, _Runs(store, [])).prefixes.extend(prefixes)

    def is_named(runs: _Runs) -> bool:
        positions = runs.ends() + runs.ends(last=True)
        keys = [key_of(projection.RUN, *who, str(projection.tier_of(one)), one) for one in positions]
        return any(
            row and not projection.LISTED_RUN.decode(row).cut_short for row in store.get(Table.EVIDENCE, keys)
        )

    return {name: runs for name, runs in releases.items() if name != UNVERSIONED and is_named(runs)}
