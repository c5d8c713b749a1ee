"""Findings that wait to be sent, written in the commit that raises them."""

from cleanstretch import limits
from cleanstretch.config.webhook import Webhook
from cleanstretch.ledger.entry import Entry
from cleanstretch.ledger.records import RaisedFinding
from cleanstretch.ledger.work_queue import Work, WorkQueue, after, lane_to
from cleanstretch.metrics import catalog
from cleanstretch.storage.store import Table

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


def announce(entry: Entry, raised: RaisedFinding) -> None:
    webhook = entry.policy.webhook
    if webhook is None or not is_wanted(webhook, raised):
        return
    if OUTBOX.size(entry) >= limits.WAITING_WEBHOOKS:
        entry.count(catalog.WEBHOOK_MESSAGES, "overflowed")
        return
    lane = lane_to(webhook.url_for(raised.environment) or "")
    work = Work(lane, raised.trace_id, [raised.finding.id], _LEASE_SECONDS, since=raised.raised_at)
    OUTBOX.put(entry, work, after(entry, webhook.absence_wait if raised.finding.rests_on_absence else 0))
