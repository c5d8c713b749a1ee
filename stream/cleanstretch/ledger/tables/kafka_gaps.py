"""The latest places where Kafka no longer had what a worker was to read next."""

from typing import Literal

from msgspec import Struct

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Store, Table
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec

_ROW = "kafka_gaps"
_KEPT = 200


class KafkaGap(Struct, frozen=True):
    topic: str
    partition: int
    cause: Literal["expired", "replaced"]
    """`replaced`: the topic was created again, or the partition lost its end."""
    offset: int
    """The first offset that was not read."""
    resumed_at: int
    until_ns: int
    """Whatever was lost had been written by then."""

    def __str__(self) -> str:
        where = f"{self.topic} partition {self.partition}"
        if self.cause == "expired":
            return f"{where}: offsets {self.offset} to {self.resumed_at - 1} expired unread"
        return f"{where}: created again or cut short, with whatever was unread from offset {self.offset}"


_LIST = Codec(list[KafkaGap])


def record_gap(transaction: LedgerTransaction, gap: KafkaGap) -> None:
    stored = transaction.rows.get(Table.META, _ROW)
    latest = [*(_LIST.decode(stored) if stored else ()), gap][-_KEPT:]
    transaction.rows.put(Table.META, _ROW, _LIST.encode(latest))
    transaction.count(catalog.KAFKA_GAPS, gap.cause)
    if gap.cause == "expired":
        transaction.count(catalog.EXPIRED_MESSAGES, amount=gap.resumed_at - gap.offset)


def latest_gaps(store: Store) -> list[KafkaGap]:
    """Oldest first."""
    [stored] = store.get(Table.META, [_ROW])
    return _LIST.decode(stored) if stored else []
