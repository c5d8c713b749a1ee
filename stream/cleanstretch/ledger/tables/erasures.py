"""The record of each request to erase, which is only ever added to."""

from typing import Literal

from msgspec import Struct

from cleanstretch.ledger.storage.store import Store, Table, key_of, time_key
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec

SubjectKind = Literal["tenant", "conversation"]


class Erasure(Struct):
    """The record of a request. It does not hold the value that was erased."""

    kind: SubjectKind
    fingerprint: str
    """A keyed hash of the value, by which a later request for the same one finds this."""
    owner: str
    reason: str
    at: int
    runs: int = 0
    finished: bool = False


_ERASURE = Codec(Erasure)


def note(transaction: LedgerTransaction, erasure: Erasure, runs: int, *, finished: bool = False) -> None:
    """Adds to the record of a request. One that was cut short and is made again carries its record on."""
    stored = transaction.rows.get(Table.META, pending := key_of("erasing", erasure.fingerprint))
    key = stored.decode() if stored else key_of(time_key(erasure.at), erasure.fingerprint)
    so_far = transaction.rows.get(Table.ERASURES, key)
    noted = _ERASURE.decode(so_far or _ERASURE.encode(erasure))
    noted.runs, noted.finished = noted.runs + runs, finished
    transaction.rows.put(Table.ERASURES, key, _ERASURE.encode(noted))
    transaction.rows.put(Table.META, pending, None if finished else key.encode())


def erasures(store: Store) -> list[Erasure]:
    """Oldest first."""
    return [_ERASURE.decode(row) for _, row in scan_all(store, Table.ERASURES)]
