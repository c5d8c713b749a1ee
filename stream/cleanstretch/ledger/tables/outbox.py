"""Findings that wait to be sent, written in the commit that raises them."""

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables.records import RaisedFinding
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.ledger.tables.work_queue import Work, WorkQueue, lane_to
from cleanstretch.model import limits
from cleanstretch.model.policy.webhook import Webhook

OUTBOX = WorkQueue(Table.OUTBOX, catalog.WAITING_WEBHOOKS)
_LEASE_SECONDS = limits.WEBHOOK_SECONDS + 5


def is_wanted(webhook: Webhook, raised: RaisedFinding) -> bool:
    finding = raised.finding
    return (
        finding.severity in webhook.severities
        and finding.fails_path
        and not (finding.observed or raised.withdrawn_at)
        and webhook.url_for(raised.environment) is not None
    )


def announce(transaction: LedgerTransaction, raised: RaisedFinding) -> None:
    webhook = transaction.policy.webhook
    if webhook is None or not is_wanted(webhook, raised):
        return
    if OUTBOX.size(transaction) >= limits.WAITING_WEBHOOKS:
        transaction.count(catalog.WEBHOOK_MESSAGES, "overflowed")
        return
    OUTBOX.put(transaction, *_message(webhook, raised))


def hasten(transaction: LedgerTransaction, raised: RaisedFinding) -> None:
    """Ends the wait of a finding that rests on an absence, now that its run is closed and whole."""
    webhook = transaction.policy.webhook
    if webhook is not None and raised.finding.rests_on_absence and is_wanted(webhook, raised):
        OUTBOX.bring_forward(transaction, *_message(webhook, raised))


def _message(webhook: Webhook, raised: RaisedFinding) -> tuple[Work, int]:
    """The work, and when it is due."""
    lane = lane_to(webhook.url_for(raised.environment) or "")
    wait = webhook.absence_wait if raised.finding.rests_on_absence else 0
    work = Work(lane, raised.trace_id, [raised.finding.id], _LEASE_SECONDS, since=raised.raised_at)
    return work, raised.raised_at + int(wait * 1e9)
