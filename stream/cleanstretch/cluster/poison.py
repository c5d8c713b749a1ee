"""Messages that cannot be read. The ledger keeps where they are in Kafka, and not what they hold unredacted."""

from msgspec import Struct

from cleanstretch import limits
from cleanstretch.ledger.entry import Entry
from cleanstretch.metrics import catalog
from cleanstretch.storage.codec import Codec
from cleanstretch.storage.store import Store, Table

_ROW = "set_aside"


class SetAside(Struct):
    topic: str
    partition: int
    offset: int
    reason: str


_LIST = Codec(list[SetAside])


def set_aside(entry: Entry, messages: list[SetAside]) -> None:
    stored = entry.transaction.get(Table.META, _ROW)
    latest = [*(_LIST.decode(stored) if stored else ()), *messages][-limits.SET_ASIDE_MESSAGES :]
    entry.transaction.put(Table.META, _ROW, _LIST.encode(latest))
    entry.count(catalog.POISON_MESSAGES, amount=len(messages))


def latest_set_aside(store: Store) -> list[SetAside]:
    """Oldest first."""
    [stored] = store.get(Table.META, [_ROW])
    return _LIST.decode(stored) if stored else []
