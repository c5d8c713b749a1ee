"""Keeps what expired runs leave behind from growing with their number."""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import islice

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.retention import removal
from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.storage import Store
from cleanstretch.ledger.tables import clock, counters, expired, queues
from cleanstretch.ledger.tables.evidence import folding
from cleanstretch.ledger.tables.evidence.reading import known_actions
from cleanstretch.ledger.tables.queues import Queue
from cleanstretch.ledger.tables.transaction import LedgerTransaction

_ROWS_PER_COMMIT = 200
_REREADS_PER_RUN = 8
"""A pass reads again what the last one left, so it waits until an eighth as many runs have expired."""
_IDS_KEPT_SECONDS = 365 * 86_400
_LARGEST_SHARE = 0.5
"""The share of `retention.size` that evidence may take before old trace ids are forgotten."""


def fold_expired(ledger: Ledger) -> Iterator[bool]:
    """Makes a pass if one is due, and yields after each step. One that is cut short begins again."""
    removed, last = (
        int(counters.total(ledger.store, catalog.REMOVED_RECEIPTS)),
        expired.last_folding(ledger.store),
    )
    if (removed - last.removed_receipts) * _REREADS_PER_RUN <= last.rows_left:
        return
    left = 0
    for agent, environments in known_actions(ledger.store).items():
        for environment in environments:
            left += yield from _fold_runs(ledger, agent, environment)
    if (
        counters.total(ledger.store, catalog.STORED_BYTES, "evidence")
        > ledger.policy.retention.size * _LARGEST_SHARE
    ):
        left += yield from _forget_old_ids(ledger)
    ledger.transact(partial(expired.note_folding, folding=expired.LastFolding(removed, left)))


def _fold_runs(ledger: Ledger, agent: str, environment: str) -> Generator[bool, None, int]:
    planner, left = folding.FoldPlanner(ledger.store, agent, environment), 0
    positions = folding.positions(ledger.store, agent, environment, _oldest_unexpired(ledger.store))
    while page := list(islice(positions, _ROWS_PER_COMMIT)):
        if folds := planner.plan(page):
            ledger.transact(partial(_fold, folds))
        left += len(page) - len(folds)
        yield True
    return left


def _oldest_unexpired(store: Store) -> int | None:
    """When the oldest unexpired trace arrived.

    Runs that began later have not expired either, so they are not read.
    """
    heads = [head for queue in (Queue.FRESH, Queue.FROZEN) for head in queue.after(store, "", limit=1)]
    return min(map(queues.arrival_of, heads), default=None)


def _fold(folds: list[folding.Fold], transaction: LedgerTransaction) -> None:
    freed = sum(map(removal.size_of_fact, folding.fold(transaction, folds)))
    transaction.count(catalog.STORED_BYTES, "evidence", amount=-freed)


def _forget_old_ids(ledger: Ledger) -> Generator[bool, None, int]:
    cutoff, after, left = ledger.transact(clock.timeline).cutoff(_IDS_KEPT_SECONDS), "", 0
    while page := expired.trace_ids(ledger.store, after, cutoff, _ROWS_PER_COMMIT):
        old_ids = [trace_id for trace_id, is_old in page.items() if is_old]
        ledger.transact(partial(_forget, old_ids))
        after, left = max(page), left + len(page) - len(old_ids)
        yield True
    return left


def _forget(old_ids: list[str], transaction: LedgerTransaction) -> None:
    freed = expired.forget(transaction, old_ids) * removal.ID_BYTES
    transaction.count(catalog.STORED_BYTES, "evidence", amount=-freed)
