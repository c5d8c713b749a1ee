"""Format 2 counts a crash as a failure, tallies checked runs, and may give a release a longer name."""

from cleanstretch.ledger.evidence.actions import PRODUCTION
from cleanstretch.ledger.evidence.marks import ActionFact, Fact, Mark
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables import facts, receipts
from cleanstretch.ledger.tables.evidence.projection import count_in_release, project
from cleanstretch.ledger.tables.queues import arrival_of
from cleanstretch.ledger.tables.release_names import Upgrade, save_upgrade, upgrade_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.codec import Codec


class _Format1Fact(Fact):
    """Marks as format 1 did, so that what it added to the evidence can be taken back."""

    @property
    def marked_actions(self) -> list[ActionFact]:
        return [self.whole, *self.actions]

    def mark(self, action: ActionFact) -> Mark:
        mark = super().mark(action)
        return mark if mark != "crashed" else "unknown" if self.unchecked else "neutral"

    def is_checked(self, action: ActionFact) -> bool:
        return False


_FORMAT_1 = Codec(_Format1Fact)


def mark_again(transaction: LedgerTransaction, key: str, row: bytes) -> None:
    old, new = _FORMAT_1.decode(row), facts.FACT.decode(row)
    count_in_release(transaction.rows, old, 1)
    # Only the receipt says who approved. Without it, the run stays in the stretch, but is not a checked one.
    if new.actions and (receipt := receipts.stored_receipt(transaction, key)):
        for action in new.actions:
            action.decided = facts.was_decided(receipt, action.name)
    if new.crashed:
        new.failed_ns = new.failed_ns or new.closed_ns
    if new.crashed or any(map(new.is_checked, new.marked_actions)):
        project(transaction.rows, key, old, present=False)
        facts.put_fact(transaction, key, new)
        project(transaction.rows, key, new, present=True)


def note_release(transaction: LedgerTransaction, key: str, row: bytes) -> None:
    """Facts come in order of start time, so each agent is left with its latest release."""
    fact = facts.FACT.decode(row)
    if fact.environment != PRODUCTION or fact.incomplete or fact.crashed:
        return
    noted = upgrade_of(transaction, fact.agent)
    if noted is None or noted.release != fact.release:
        newest = transaction.rows.store.scan(Table.ARRIVALS, limit=1, reverse=True)
        save_upgrade(
            transaction, fact.agent, Upgrade(fact.release, arrival_of(newest[0][0]) if newest else 0)
        )
