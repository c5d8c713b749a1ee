"""The rows and tallies that each fact adds, and takes back when it is replaced.

They follow from the fact alone and nothing is read to write them, so writers never conflict here, and the
sum is the same in any order. Clean runs and strays are also tallied by day, by five minutes and by second,
so that those after any instant can be counted in a few short reads.

A generation is one release under one rubric. A stray is a run that may lack the spans that name its release.
"""

from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from msgspec import Struct

from cleanstretch.grading.runs.identity import UNVERSIONED
from cleanstretch.ledger.evidence.marks import (
    CHECKED_CLEAN,
    CHECKED_FAILURE,
    CLEAN,
    FAILURES,
    SEEN_IN_TRACE,
    WHOLE_AGENT,
    Fact,
    Mark,
)
from cleanstretch.ledger.storage.store import Table, Tally, key_of, time_key
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.model.codec import Codec

SECOND = 10**9
DAY = 86_400 * SECOND
WIDTHS = (DAY, 300 * SECOND, SECOND)

# Table.EVIDENCE. A position sorts by start time.
RUN = "run"
"""agent, environment, tier, position: a `ListedRun`."""
MARK = "mark"
"""agent, environment, generation, action, rung, mark, position: the run's id, as `marked_run` reads it."""
FAILURE = "failure"
"""agent, environment, action, mark, when it was learned, position: a `Failure`."""
LABELLED = "labelled"
"""agent, environment, position: the id of a run that a weekly sample drew, and that has a label."""

# Tally.EVIDENCE.
KNOWN = "known"
"""agent, environment, action"""
RELEASE = "release"
"""agent, environment, release, rubric hash, FAILED_RUNS or OTHER_RUNS"""
FAILED_RUNS, OTHER_RUNS = "failed", "other"
TOTAL = "total"
"""agent, environment, generation, action, rung, mark or flag"""
TIMED = "timed"
"""agent, environment, generation, action, mark, index into WIDTHS, bucket"""
DAILY = "daily"
"""agent, environment, action, mark, day"""
STRAYS = "strays"
"""agent, environment, rubric hash, day, generation: runs that are not clean, and may have lost their release."""

# More flags. In a key, a flag stands where a mark does.
PASSED = "passed"
SAMPLED = "sampled"
SHARED_LINE = "shared_line"

TIERS = 7
"""A run's lot is a hash of its position. Each tier holds lower lots than the one below, and an eighth as
many, so a random sample is read from the top tier down, without reading all runs."""


class ListedRun(Struct, array_like=True):
    """A run in the list of its agent's runs by time, from which samples and the running release are read."""

    run_id: str
    release: str
    closed_ns: int
    cut_short: bool
    """It may lack the spans that name its release."""


class Failure(Struct):
    run_id: str
    release: str
    mark: Mark
    start_ns: int
    learned_ns: int


LISTED_RUN = Codec(ListedRun)
FAILED = Codec(Failure)
_FOLDED = b"\xff"
"""No text holds this byte."""


def marked_run(row: bytes) -> tuple[str, int]:
    """The run's id, and how many runs it stands for."""
    run_id, _, folded = row.partition(_FOLDED)
    return run_id.decode(), 1 + int(folded or 0)


@lru_cache(maxsize=1024)
def generation_of(release: str, rubric_hash: str) -> str:
    return blake2b(f"{rubric_hash} {release}".encode(errors="replace"), digest_size=8).hexdigest()


def lot_of(position: str) -> int:
    return int.from_bytes(blake2b(position.encode(), digest_size=4).digest())


def tier_of(position: str) -> int:
    return min((32 - lot_of(position).bit_length()) // 3, TIERS - 1)


def bucket_key(number: int) -> str:
    return f"{number:09x}"


def time_of(position: str) -> int:
    return int(position[:16], 16)


class _Keys(NamedTuple):
    known: str
    totals: str
    marks: str
    daily: str
    timed: tuple[str, ...]


@lru_cache(maxsize=4096)
def _keys(agent: str, environment: str, generation: str, action: str, rung: str, mark: Mark) -> _Keys:
    series = (agent, environment, generation, action)
    return _Keys(
        key_of(KNOWN, agent, environment, action),
        key_of(TOTAL, *series, rung, ""),
        key_of(MARK, *series, rung, mark, ""),
        key_of(DAILY, agent, environment, action, mark, ""),
        tuple(key_of(TIMED, *series, mark, str(level), "") for level in range(len(WIDTHS))),
    )


def count_in_release(transaction: Transaction, fact: Fact, amount: int) -> None:
    kind = FAILED_RUNS if fact.mark(fact.whole) in FAILURES else OTHER_RUNS
    key = key_of(RELEASE, fact.agent, fact.environment, fact.release, fact.rubric_hash, kind)
    transaction.add(Tally.EVIDENCE, key, amount)


def project(transaction: Transaction, key: str, fact: Fact, *, present: bool) -> None:
    """Writes or takes back a fact's rows and tallies. `key` is the fact's own."""
    amount, who = (1 + fact.folded) * (1 if present else -1), (fact.agent, fact.environment)
    started = time_key(fact.start_ns)
    position = key if key.startswith(started) else started + key
    generation = generation_of(fact.release, fact.rubric_hash)
    run_id = fact.run_id.encode()
    buckets = [bucket_key(fact.start_ns // width) for width in WIDTHS]
    flags = [PASSED] if fact.outcome == "pass" and fact.path == "pass" else []
    if fact.sampled:
        flags.append(SAMPLED)

    def put(row: str, value: bytes) -> None:
        transaction.put(Table.EVIDENCE, row, value if present else None)

    def put_failure(action: str, filed_as: str, mark: Mark) -> None:
        failure = Failure(fact.run_id, fact.release, mark, fact.start_ns, fact.failed_ns)
        put(
            key_of(FAILURE, *who, action, filed_as, time_key(fact.failed_ns), position),
            FAILED.encode(failure),
        )

    listed = ListedRun(fact.run_id, fact.release, fact.closed_ns, fact.incomplete or fact.crashed)
    may_stray = listed.cut_short or fact.release == UNVERSIONED
    put(key_of(RUN, *who, str(tier_of(position)), position), LISTED_RUN.encode(listed))
    if fact.label and WHOLE_AGENT in fact.drawn:
        put(key_of(LABELLED, *who, position), run_id)
    count_in_release(transaction, fact, amount)
    for action in fact.marked_actions:
        mark = fact.mark(action)
        keys = _keys(*who, generation, action.name, action.rung, mark)
        put(keys.marks + position, run_id + b"%s%d" % (_FOLDED, fact.folded) if fact.folded else run_id)
        tallies = [keys.known, keys.totals + mark, keys.daily + buckets[0]]
        tallies += [keys.totals + flag for flag in flags]
        if (mark == "clean" or mark in SEEN_IN_TRACE) and fact.is_checked(action):
            tallies.append(keys.totals + (CHECKED_CLEAN if mark == "clean" else CHECKED_FAILURE))
        if mark in CLEAN or may_stray:
            tallies += map(str.__add__, keys.timed, buckets)
        if may_stray and mark not in CLEAN:
            tallies.append(key_of(STRAYS, *who, fact.rubric_hash, buckets[0], generation))
        if mark in FAILURES:
            put_failure(action.name, mark, mark)
        for tally in tallies:
            transaction.add(Tally.EVIDENCE, tally, amount)
    if fact.stands(fact.shared_lines):
        series = (*who, generation, WHOLE_AGENT, "", SHARED_LINE)
        put(key_of(MARK, *series, position), run_id)
        transaction.add(Tally.EVIDENCE, key_of(TOTAL, *series), amount)
        put_failure(WHOLE_AGENT, SHARED_LINE, "line")
