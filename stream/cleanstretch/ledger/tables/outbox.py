"""Findings that wait to be sent, written in the commit that raises them."""

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables.records import RaisedFinding
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.ledger.tables.work_queue import Work, WorkQueue, after, lane_to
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
    lane = lane_to(webhook.url_for(raised.environment) or "")
    work = Work(lane, raised.trace_id, [raised.finding.id], _LEASE_SECONDS, since=raised.raised_at)
    OUTBOX.put(
        transaction, work, after(transaction, webhook.absence_wait if raised.finding.rests_on_absence else 0)
    )
