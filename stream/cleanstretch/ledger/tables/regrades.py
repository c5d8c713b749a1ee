"""The regrade that a policy edit starts, and how far it has come."""

from msgspec import Struct

from cleanstretch.ledger.storage.store import Store, Table
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec
from cleanstretch.model.policy.policy import Policy
from cleanstretch_detectors.values import digest

_ROW = "regrade"


class Regrade(Struct):
    rubrics: str
    """The `rubrics_digest` of the policy that it grades by."""
    since_ns: int
    cursor: str | None = ""
    """For `queues.walk`. None when it has finished."""


_REGRADE = Codec(Regrade)


def rubrics_digest(policy: Policy) -> str:
    """Changes with whatever decides which evidence a run belongs to."""
    hashes = {name: entry.rubric_hash for name, entry in policy.agents.items()}
    return digest([hashes, policy.environment_names])


def latest(store: Store) -> Regrade | None:
    [stored] = store.get(Table.META, [_ROW])
    return _REGRADE.decode(stored) if stored else None


def due(transaction: LedgerTransaction) -> Regrade | None:
    """The regrade that is under way, if it is for this transaction's policy."""
    stored = transaction.rows.get(Table.META, _ROW)
    regrade = _REGRADE.decode(stored) if stored else None
    is_due = regrade and regrade.cursor is not None and regrade.rubrics == rubrics_digest(transaction.policy)
    return regrade if is_due else None


def start(transaction: LedgerTransaction) -> None:
    """Starts a regrade from the oldest trace, in place of any that is under way."""
    if transaction.rows.store.scan(Table.TRACES, limit=1):
        save(transaction, Regrade(rubrics_digest(transaction.policy), transaction.now))


def save(transaction: LedgerTransaction, regrade: Regrade) -> None:
    transaction.rows.put(Table.META, _ROW, _REGRADE.encode(regrade))


def finish(transaction: LedgerTransaction) -> None:
    if regrade := due(transaction):
        regrade.cursor = None
        save(transaction, regrade)
