"""Finding receipts by what they hold, newest first, at a cost that does not grow with the ledger.

A run has one row of terms: a checksum of each of its words, and of each value that a filter could ask for. The
store's index gives the runs that have a search's terms, and each of those is then checked against its receipt.
"""

import re
import struct
from functools import lru_cache
from itertools import product
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from cleanstretch.ingest.redaction import Redactor
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import END, Store, Table, Tally, key_of, parts_of, time_key, under
from cleanstretch.ledger.tables import counters, words
from cleanstretch.ledger.tables.causes import causes_of
from cleanstretch.ledger.tables.run_counts import has_bad_arguments
from cleanstretch.ledger.tables.run_filter import FILTER_FIELDS, SET, RunFilter
from cleanstretch.ledger.tables.transaction import OTHER, LedgerTransaction
from cleanstretch.model.codec import RECEIPT
from cleanstretch.model.receipt import Receipt

_MISSES_PER_PAGE = 2000
"""Words that are common apart and rare together end a page early, with a cursor to go on from."""
_KEYS_AFTER_A_MISS = 200
_TERMS_PER_SEARCH = 64
_STORED_PER_BYTE = 3
"""Roughly what each byte of terms takes in the store, with its index."""
_SPAN_IN_A_RUN_ID = re.compile(r"(?i)(?<=[0-9a-f]{32})-[0-9a-f]{16}(?=\s*$)")
"""A run is indexed under its trace's id."""
_SINGLE = ("agent", "environment", "release", "path", "outcome", "conversation", "tenant")
LISTED = ("agent", "environment", "release", "detector", "tool")
"""The filters whose values can be listed."""

_Value = tuple[str, str]
"""A filter's name, and a value for it."""


class RunPage(Struct):
    runs: list[Receipt]
    next: str | None


class _Search(NamedTuple):
    values: frozenset[_Value]
    phrases: tuple[words.Phrase, ...]

    def terms(self) -> list[bytes]:
        said = (crc32(word) for phrase in self.phrases for word in phrase)
        terms = dict.fromkeys([*map(_term, self.values), *said])
        return [_packed([term]) for term in terms][:_TERMS_PER_SEARCH]

    def finds(self, receipt: Receipt) -> bool:
        return self.values <= _values(receipt) and (
            not self.phrases or words.has_phrases(words.text_of(receipt), self.phrases)
        )


def file(transaction: LedgerTransaction, key: str, old: Receipt | None, new: Receipt | None) -> None:
    """Replaces what the index holds of one run."""
    rows, row = transaction.rows, None
    for receipt, sign in ((old, -1), (new, 1)):
        for listing in _listings(receipt) if receipt else ():
            rows.add(Tally.RUN_VALUES, listing, sign)
    if new:
        terms = set(map(crc32, words.text_of(new).split()))
        terms.update(map(_term, _values(new)))
        row = _packed(sorted(terms))
    stored = rows.peek(Table.RUN_TERMS, key) if old else None
    if row != stored:
        rows.put(Table.RUN_TERMS, key, row)
        grown = len(row or b"") - len(stored or b"")
        transaction.count(catalog.STORED_BYTES, "runs", amount=_STORED_PER_BYTE * grown)


def matches(receipt: Receipt, wanted: RunFilter, redactor: Redactor | None = None) -> bool:
    """Whether `find_runs` would find it."""
    since, until = wanted.period()
    in_period = since <= receipt.start_ns and not 0 < until <= receipt.start_ns
    return in_period and any(search.finds(receipt) for search in _searches(wanted, redactor))


def find_runs(
    store: Store,
    wanted: RunFilter,
    *,
    limit: int,
    cursor: str | None = None,
    redactor: Redactor | None = None,
) -> RunPage:
    """`cursor` is an earlier page's `next`. With the ledger's `redactor`, a value also finds its token."""
    since, until = wanted.period()
    start, stop = time_key(since), min(cursor or END, time_key(until) if until else END)
    searches = _searches(wanted, redactor)
    if searches == {_Search(frozenset(), ())}:
        rows = store.scan(Table.RECEIPTS, start, stop, limit=limit + 1, reverse=True)
        receipts = [RECEIPT.decode(row) for _, row in rows[:limit]]
        return RunPage(receipts, rows[limit - 1][0] if len(rows) > limit else None)

    runs: list[Receipt] = []
    misses = 0
    while misses < _MISSES_PER_PAGE:
        most = limit + 1 - len(runs) + (_KEYS_AFTER_A_MISS if misses else 0)
        found = {key for one in searches for key in store.search(one.terms(), start, stop, limit=most)}
        keys = sorted(found, reverse=True)[:most]
        for key, row in zip(keys, store.get(Table.RECEIPTS, keys), strict=True):
            receipt = RECEIPT.decode(row) if row else None
            if receipt is None or not any(one.finds(receipt) for one in searches):
                misses += 1
            elif len(runs) == limit:
                return RunPage(runs, stop)
            else:
                runs.append(receipt)
            stop = key
        if len(keys) < most:
            return RunPage(runs, None)
    return RunPage(runs, stop)


def indexed_values(store: Store, field: str, limit: int) -> list[str]:
    """What runs have for one of the LISTED filters, in order. Tools come from the counters, which saves rows."""
    if field == "tool":
        return sorted({tool for _, _, tool, _ in counters.series(store, catalog.TOOL_CALLS)} - {OTHER})[
            :limit
        ]
    if field in ("agent", "environment"):
        pairs = map(parts_of, store.totals(Tally.RUN_VALUES, *under("agent")))
        return sorted({agent if field == "agent" else environment for _, agent, environment in pairs})[:limit]
    return [parts_of(key)[1] for key in store.totals(Tally.RUN_VALUES, *under(field), limit=limit)]


def _listings(receipt: Receipt) -> set[str]:
    detectors = {key_of("detector", finding.detector) for finding in receipt.findings}
    return {
        key_of("agent", receipt.agent, receipt.environment),
        key_of("release", receipt.release),
        *detectors,
    }


def _values(receipt: Receipt) -> set[_Value]:
    values = {(field, value) for field in _SINGLE if (value := getattr(receipt, field))}
    for step in receipt.steps:
        values |= {("tool", step.tool), ("status", step.status), (f"status {step.status}", step.tool)}
        if step.status == "error" and has_bad_arguments(step):
            values |= {("status", "bad_arguments"), ("status bad_arguments", step.tool)}
    for finding in receipt.findings:
        values.add(("detector", finding.detector))
        if finding.prevented and finding.severity != "note":
            values.add(("prevented", SET))
    if receipt.findings or receipt.crashed or receipt.unchecked:
        for cause in causes_of(receipt):
            values |= {("cause", cause.name), ("cause", cause._replace(detail="").name)}
    if receipt.crashed:
        values.add(("crashed", SET))
    return values


def _searches(wanted: RunFilter, redactor: Redactor | None) -> set[_Search]:
    """A run must satisfy one of them. There are several where a value may have been stored as its token."""
    given = {
        field.name: SET if value is True else value
        for field in FILTER_FIELDS
        if not field.is_time and (value := getattr(wanted, field.name))
    }
    if "tool" in given and "status" in given:
        status = given.pop("status")
        given[f"status {status}"] = given.pop("tool")
    readings: set[tuple[words.Phrase, ...]] = {()}
    if query := _SPAN_IN_A_RUN_ID.sub("", given.pop("q", "")).strip():
        readings = {tuple(words.phrases_of(one)) for one in _spellings(query, redactor, any_case=True)} - {()}
    choices = [
        [(name, one) for one in _spellings(value, redactor if name in ("conversation", "tenant") else None)]
        for name, value in given.items()
    ]
    return {_Search(frozenset(values), phrases) for values in product(*choices) for phrases in readings}


def _spellings(text: str, redactor: Redactor | None, *, any_case: bool = False) -> set[str]:
    """The forms in which a value may be stored: as typed, as redacted text, and as a redacted field."""
    if redactor is None:
        return {text}
    value = text.strip('"')
    cases = {value, value.lower(), value.upper(), value.title()} if any_case else {value}
    return {text, redactor.text(text), *map(redactor.token, cases)}


@lru_cache(maxsize=8192)
def _term(value: _Value) -> int:
    return crc32(key_of(*value).encode(errors="replace"))


def _packed(terms: list[int]) -> bytes:
    return struct.pack(f">{len(terms)}I", *terms)
