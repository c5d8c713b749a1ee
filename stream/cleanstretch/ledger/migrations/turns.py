"""Format 1 kept only a conversation's last 200 turns. Format 2 files them all."""

from cleanstretch.ledger.tables.conversations import Conversations
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import RECEIPT


def file_turn(transaction: LedgerTransaction, key: str, row: bytes) -> None:
    receipt, conversations = RECEIPT.decode(row), Conversations(transaction.rows)
    if receipt.conversation and not conversations.has(receipt, key):
        conversations.add(receipt, key, recalls=True, regrade_later_turns=False)
