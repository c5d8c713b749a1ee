"""Regrades stored runs under an edited policy, a few at a time, so that their evidence keeps counting."""

import logging
from functools import partial

from cleanstretch.ledger.revisions.ledger import Ledger
from cleanstretch.ledger.revisions.regrading import regrade_traces
from cleanstretch.ledger.tables import queues, receipts, regrades
from cleanstretch.ledger.tables.queues import Queue
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import StorageError

SETTLING_SECONDS = 2
"""How long until every process has the new policy. Before then, one may still close a run under the old one."""
_TRACES_PER_COMMIT = 20
_log = logging.getLogger("cleanstretch")


def regrade_next(ledger: Ledger) -> bool:
    """Returns whether it did any work. Any number of processes may call it at once."""
    try:
        return ledger.transact(partial(_advance, limit=_TRACES_PER_COMMIT))
    except StorageError:
        raise
    except Exception:
        return _regrade_one(ledger)


def _regrade_one(ledger: Ledger) -> bool:
    """A trace that cannot be graded is passed over, or it would hold back all the others for good."""
    try:
        return ledger.transact(partial(_advance, limit=1))
    except StorageError:
        raise
    except Exception:
        _log.exception(
            "A stored trace could not be graded again, and keeps its receipts. Please report this."
        )
        return ledger.transact(partial(_advance, limit=1, skip=True))


def _advance(transaction: LedgerTransaction, *, limit: int, skip: bool = False) -> bool:
    regrade = regrades.due(transaction)
    if regrade is None or 0 <= transaction.now - regrade.since_ns < SETTLING_SECONDS * 10**9:
        return False
    store, with_spans = transaction.rows.store, (Queue.FRESH, Queue.FLAGGED)
    positions, regrade.cursor = queues.walk(store, regrade.cursor or "", with_spans, limit)
    if not skip:
        transaction.prefetch_traces(map(queues.trace_at, positions))
        outdated = [one for one in positions if _is_outdated(transaction, queues.trace_at(one))]
        regrade_traces(transaction, outdated, keep=True)
    regrades.save(transaction, regrade)
    return True


def _is_outdated(transaction: LedgerTransaction, trace_id: str) -> bool:
    """The runs of agents that the edit did not touch keep their verdicts, even from an earlier cleanstretch."""
    policy, record = transaction.policy, transaction.trace(trace_id)
    return record is not None and any(
        run.rubric_hash != policy.for_agent(run.agent, run.service)[1].rubric_hash
        or run.environment != policy.environment(run.environment)
        for run in receipts.of_trace(transaction, record)
    )
