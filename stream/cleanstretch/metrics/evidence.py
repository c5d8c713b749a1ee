"""The ladder's metrics."""

from collections.abc import Iterator

from cleanstretch.ledger.ledger import Ledger
from cleanstretch.metrics.catalog import Metric


def samples(ledger: Ledger) -> Iterator[tuple[Metric, tuple[str, ...], float]]:
    yield from ()
