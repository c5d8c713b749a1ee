"""Each conversation's latest turns, for runs whose model input does not show them."""

from collections.abc import Iterable

from msgspec import Struct

from cleanstretch.grading.runs.identity import conversation_key
from cleanstretch.grading.runs.turns import EarlierTurns, TurnQuery
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.storage.transaction import Transaction
from cleanstretch.model import limits
from cleanstretch.model.codec import RECEIPT, Codec
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.values import digest


class Turn(Struct, array_like=True, order=True):
    start: int
    receipt_key: str
    trace_id: str
    edition: int
    """Goes up when what a later turn would recall of it changes."""
    recalls: bool


_TURNS = Codec(list[Turn])


def key_for(receipt: Receipt) -> str:
    return conversation_key(receipt.agent, receipt.environment, receipt.tenant, receipt.conversation)


class Conversations:
    """One row holds a conversation, so two writers of its turns conflict, and neither misses the other."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def prefetch(self, queries: Iterable[TurnQuery]) -> None:
        self._transaction.prefetch(Table.CONVERSATIONS, [query.conversation_key for query in queries])

    def recall(self, query: TurnQuery) -> EarlierTurns:
        turns = self._before(query)
        if not turns:
            return EarlierTurns()
        keys = [turn.receipt_key for turn in turns]
        unwritten = self._transaction.changes.writes.get(Table.RECEIPTS, {})
        stored = dict(zip(keys, self._transaction.store.get(Table.RECEIPTS, keys), strict=True))
        rows = (unwritten.get(key, stored[key]) for key in keys)
        return EarlierTurns([RECEIPT.decode(row) for row in rows if row], _mark(turns))

    def still_true(self, recalled: dict[TurnQuery, str]) -> bool:
        return all(_mark(self._before(query)) == mark for query, mark in recalled.items())

    def add(self, receipt: Receipt, receipt_key: str, *, recalls: bool) -> None:
        turn = Turn(receipt.start_ns, receipt_key, receipt.trace_id, receipt.revision, recalls)
        self._replace(receipt, receipt_key, [turn])

    def remove(self, receipt: Receipt, receipt_key: str, *, regrade_later_turns: bool = True) -> None:
        self._replace(receipt, receipt_key, [], regrade_later_turns)

    def _replace(self, receipt: Receipt, receipt_key: str, new: list[Turn], regrade: bool = True) -> None:
        key = key_for(receipt)
        others = [turn for turn in self._turns(key) if turn.receipt_key != receipt_key]
        turns = sorted(others + new)[-limits.REMEMBERED_TURNS :]
        self._transaction.put(Table.CONVERSATIONS, key, _TURNS.encode(turns) if turns else None)
        for turn in others if regrade else ():
            if turn.recalls and turn.start > receipt.start_ns and turn.trace_id != receipt.trace_id:
                self._transaction.put(Table.STALE, turn.trace_id, b"")

    def _turns(self, key: str) -> list[Turn]:
        stored = self._transaction.get(Table.CONVERSATIONS, key)
        return _TURNS.decode(stored) if stored else []

    def _before(self, query: TurnQuery) -> list[Turn]:
        turns = self._turns(query.conversation_key)
        return [turn for turn in turns if turn.start < query.before and turn.trace_id != query.trace_id]


def _mark(turns: list[Turn]) -> str:
    return digest([(turn.receipt_key, turn.edition) for turn in turns]) if turns else ""
