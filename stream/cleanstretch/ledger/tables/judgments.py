"""What judges said of runs. A run has one row for them all, which goes when its receipt does."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Store, Table, key_of
from cleanstretch.ledger.storage.transaction import scan_all
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec

Answer = Literal["yes", "no", "unknown"]


class JudgedStep(Struct):
    step: int
    tool: str
    call: str
    """As in a reviewer's label."""
    answers: dict[str, Answer] = {}
    """By question. Empty when the judge's reply was unusable."""
    reason: str = ""


class Judgment(Struct, kw_only=True):
    run_id: str
    trace_id: str
    model: str
    prompt_version: str
    revision: int
    """Of the receipt that was judged."""
    digest: str
    """A digest of what the judge was shown."""
    at_ns: int
    unusable: str = ""
    """Why the reply could not be used, if so."""
    steps: list[JudgedStep]
    format: int = 1

    @property
    def judge(self) -> tuple[str, str]:
        return self.model, self.prompt_version


_ROW = Codec(list[Judgment], compressed=True)


def put(transaction: LedgerTransaction, judgment: Judgment) -> None:
    """Replaces what the same judge said of the run before."""
    key = key_of(judgment.trace_id, judgment.run_id)
    stored = transaction.rows.get(Table.JUDGMENTS, key)
    others = [one for one in (_ROW.decode(stored) if stored else []) if one.judge != judgment.judge]
    _replace(transaction, key, _ROW.encode([*others, judgment]))


def drop(transaction: LedgerTransaction, trace_id: str, run_id: str) -> None:
    _replace(transaction, key_of(trace_id, run_id), None)


def _replace(transaction: LedgerTransaction, key: str, row: bytes | None) -> None:
    # Read even when absent, so that a judgment stored during an erasure makes it start over.
    stored = transaction.rows.get(Table.JUDGMENTS, key)
    if stored or row:
        transaction.count(catalog.STORED_BYTES, "runs", amount=len(row or b"") - len(stored or b""))
        transaction.rows.put(Table.JUDGMENTS, key, row)


def of_run(store: Store, trace_id: str, run_id: str) -> list[Judgment]:
    [stored] = store.get(Table.JUDGMENTS, [key_of(trace_id, run_id)])
    return _ROW.decode(stored) if stored else []


def by_run(store: Store) -> Iterator[list[Judgment]]:
    return (_ROW.decode(row) for _, row in scan_all(store, Table.JUDGMENTS))
