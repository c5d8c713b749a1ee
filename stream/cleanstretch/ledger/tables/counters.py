"""Reading the metrics that the ledger keeps. `LedgerTransaction.count` adds to them."""

from collections.abc import Iterator

from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.storage.store import Store, Tally, key_of, parts_of, under
from cleanstretch.ledger.tables.transaction import LedgerTransaction

Labels = tuple[str, ...]


def series(store: Store, metric: Metric, *first_labels: str) -> dict[Labels, float]:
    """A metric's values, by labels. A histogram's last label is a bucket's bound, or `sum`."""
    start = key_of(metric.name, *first_labels)
    totals = store.totals(Tally.COUNTERS, start, under(metric.name, *first_labels)[1])
    return {tuple(parts_of(key)[1:]): value for key, value in totals.items()}


def total(store: Store, metric: Metric, *first_labels: str) -> float:
    return sum(series(store, metric, *first_labels).values())


def every_series(store: Store) -> Iterator[tuple[str, Labels, float]]:
    """Each with its metric's name."""
    for key, value in store.totals(Tally.COUNTERS).items():
        name, *labels = parts_of(key)
        yield name, tuple(labels), value


def uncommitted(transaction: LedgerTransaction, metric: Metric, *labels: str) -> float:
    """What this transaction has added so far."""
    return transaction.rows.changes.additions.get(Tally.COUNTERS, {}).get(key_of(metric.name, *labels), 0)
