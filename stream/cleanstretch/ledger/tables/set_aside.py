"""Messages that cannot be read. The ledger keeps where they are in Kafka, and not what they hold unredacted."""

from msgspec import Struct

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Store, Table
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.codec import Codec

_ROW = "set_aside"


class SetAside(Struct):
    topic: str
    partition: int
    offset: int
    reason: str


_LIST = Codec(list[SetAside])


def set_aside(transaction: LedgerTransaction, messages: list[SetAside]) -> None:
    stored = transaction.rows.get(Table.META, _ROW)
    latest = [*(_LIST.decode(stored) if stored else ()), *messages][-limits.SET_ASIDE_MESSAGES :]
    transaction.rows.put(Table.META, _ROW, _LIST.encode(latest))
    transaction.count(catalog.POISON_MESSAGES, amount=len(messages))


def latest_set_aside(store: Store) -> list[SetAside]:
    """Oldest first."""
    [stored] = store.get(Table.META, [_ROW])
    return _LIST.decode(stored) if stored else []
