"""Daily totals by agent, environment and release, from which the overview is made.

The totals follow every revision. They hold no value from a run, so they are kept after its receipt expires.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from cleanstretch.ledger.storage.store import Store, Tally, key_of, parts_of
from cleanstretch.ledger.tables.causes import UNKNOWN, causes_of
from cleanstretch.ledger.tables.transaction import OTHER, LedgerTransaction
from cleanstretch.model.receipt import Receipt

DAY_NS = 86_400 * 10**9
_MOST = 10**9
"""A cap on one run's tokens or milliseconds, so that a wild figure in a span cannot swamp a sum for good."""
TIMED, METERED, CRASHED = "t", "m", "c"


class Measure(StrEnum):
    """Each is followed in its key by the parts named here. All amounts are whole, so that they subtract exactly."""

    RUNS = "runs"
    """Path, outcome, and which of TIMED, METERED and CRASHED they are."""
    MILLISECONDS = "ms"
    MILLISECONDS_SQUARED = "ms2"
    TOKENS = "tokens"
    """Model, and `input` or `output`."""
    TOKENS_SQUARED = "tokens2"
    CAUSE = "cause"
    """A `Cause`, and its severity."""


class DailyTotal(NamedTuple):
    day: int
    """Days since 1970, in UTC."""
    agent: str
    environment: str
    release: str
    measure: str
    parts: list[str]
    amount: float


def count(transaction: LedgerTransaction, receipt: Receipt, sign: int) -> None:
    """Adds a run with a `sign` of 1, and takes it back with -1."""
    start = key_of(
        _day_key(receipt.start_ns // DAY_NS), receipt.agent, receipt.environment, receipt.release, ""
    )

    def add(amount: int, *parts: str) -> None:
        transaction.rows.add(Tally.DAILY, start + key_of(*parts), sign * float(amount))

    # A recorded transcript lasts only an instant, and a run that never ended as long as it was waited for.
    took = _bounded((receipt.end_ns - receipt.start_ns) // 10**6)
    timed = took > 0 and not receipt.silent_since_ns
    flags = TIMED * timed + METERED * bool(receipt.tokens_by_model) + CRASHED * receipt.crashed
    add(1, Measure.RUNS, receipt.path, receipt.outcome, flags)
    if timed:
        add(took, Measure.MILLISECONDS)
        add(took**2, Measure.MILLISECONDS_SQUARED)
    if receipt.tokens_by_model:
        tokens = 0
        for model, used in receipt.tokens_by_model.items():
            add(taken := _bounded(used.input), Measure.TOKENS, model, "input")
            add(given := _bounded(used.output), Measure.TOKENS, model, "output")
            tokens += taken + given
        add(tokens**2, Measure.TOKENS_SQUARED)
    if receipt.findings or receipt.crashed or receipt.unchecked:
        folded = {}
        for cause, severity in causes_of(receipt).items():
            # A rule of one's own may word every message differently.
            named = cause.kind == UNKNOWN or not cause.detail
            if not named and transaction.label(f"kinds of {cause.kind}", cause.name, ()) == OTHER:
                cause = cause._replace(detail="")
            folded[cause] = severity
        for cause, severity in folded.items():
            add(1, Measure.CAUSE, *cause, severity)


def totals(store: Store, first_day: int, last_day: int) -> Iterator[DailyTotal]:
    for key, amount in store.totals(Tally.DAILY, _day_key(first_day), _day_key(last_day + 1)).items():
        day, agent, environment, release, measure, *parts = parts_of(key)
        yield DailyTotal(int(day), agent, environment, release, measure, parts, amount)


def _day_key(day: int) -> str:
    return f"{max(day, 0):07}"


def _bounded(amount: int) -> int:
    return min(max(amount, 0), _MOST)
