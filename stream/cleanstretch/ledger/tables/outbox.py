"""Findings, failed outcomes, holds and notifications that wait to be sent, written in the commit that records them."""

from typing import NamedTuple

from cleanstretch.ledger.evidence.actions import PRODUCTION
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.records import RaisedFinding
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.ledger.tables.work_queue import Work, WorkQueue, lane_to
from cleanstretch.model import limits
from cleanstretch.model.policy.policy import Policy
from cleanstretch.model.policy.webhook import Webhook
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.rubric import for_environment

OUTBOX = WorkQueue(Table.OUTBOX, catalog.WAITING_WEBHOOKS)
OUTCOME = "outcome"
"""The subject of a work item is a finding's id, or this and a run's id."""
HOLD = "hold"
"""Or this and a decision's number."""
NOTIFY = "notify"
"""Or this, a run's id and an action."""
ALLOWED = "allowed"
"""Or this and an `Allowance`."""
_LEASE_SECONDS = limits.WEBHOOK_SECONDS + 5


class Allowance(NamedTuple):
    """A call at `notify` that the guard allowed over HTTP. Names only, since no erasure would reach its arguments."""

    agent: str
    environment: str
    action: str
    tool: str
    id: str
    """The same whenever that question is asked."""


def is_wanted(webhook: Webhook, raised: RaisedFinding) -> bool:
    finding = raised.finding
    return (
        finding.severity in webhook.severities
        and (webhook.prevented or not finding.prevented)
        and finding.fails_path
        and not (finding.observed or raised.withdrawn_at)
        and webhook.url_for(raised.environment) is not None
    )


def will_announce(transaction: LedgerTransaction, raised: RaisedFinding) -> bool:
    return transaction.policy.webhook is not None and is_wanted(transaction.policy.webhook, raised)


def was_held_back(transaction: LedgerTransaction, raised: RaisedFinding) -> bool:
    """Whether its message still waits for its first attempt, so that nobody has heard of it."""
    webhook = transaction.policy.webhook
    return webhook is not None and OUTBOX.has(transaction, *_message(webhook, raised))


def is_hold_wanted(webhook: Webhook) -> bool:
    return webhook.holds and webhook.url_for(PRODUCTION) is not None


def announce_hold(transaction: LedgerTransaction, decision: Decision) -> None:
    webhook = transaction.policy.webhook
    if webhook is not None and is_hold_wanted(webhook):
        lane = lane_to(webhook.url_for(PRODUCTION) or "")
        work = Work(lane, "", [HOLD, str(decision.number)], _LEASE_SECONDS, since=transaction.now)
        _enqueue(transaction, work, transaction.now)


def announce(transaction: LedgerTransaction, raised: RaisedFinding) -> None:
    webhook = transaction.policy.webhook
    if webhook is not None and is_wanted(webhook, raised):
        _enqueue(transaction, *_message(webhook, raised))


def is_outcome_wanted(policy: Policy, run: Receipt) -> bool:
    webhook = policy.webhook
    return (
        run.outcome == "fail"
        and webhook is not None
        and webhook.failed_outcomes
        and webhook.url_for(run.environment) is not None
        and for_environment(policy.for_agent(run.agent)[1].mode, run.environment) != "observe"
    )


def announce_outcome(transaction: LedgerTransaction, run: Receipt) -> None:
    webhook = transaction.policy.webhook
    if webhook is not None and is_outcome_wanted(transaction.policy, run):
        lane = lane_to(webhook.url_for(run.environment) or "")
        work = Work(lane, run.trace_id, [OUTCOME, run.run_id], _LEASE_SECONDS, since=transaction.now)
        _enqueue(transaction, work, transaction.now)


def calls_to_notify(webhook: Webhook, run: Receipt) -> list[ReceiptStep]:
    """The calls that ran at `notify` with nobody asked."""
    if webhook.notify == "none" or (webhook.notify == "guarded" and not run.guard):
        return []
    calls = [
        one for one in run.steps if one.rung == "notify" and not (one.draft or one.stopped or one.approval)
    ]
    return calls if calls and webhook.url_for(run.environment) is not None else []


def announce_calls(transaction: LedgerTransaction, old: Receipt | None, new: Receipt) -> None:
    """One message for each action of a run. `old` is the receipt that `new` replaces."""
    if (webhook := transaction.policy.webhook) is None:
        return
    told = {call.action for call in calls_to_notify(webhook, old)} if old else set()
    for action in sorted({call.action for call in calls_to_notify(webhook, new)} - told):
        lane = lane_to(webhook.url_for(new.environment) or "")
        work = Work(lane, new.trace_id, [NOTIFY, new.run_id, action], _LEASE_SECONDS, since=transaction.now)
        _enqueue(transaction, work, transaction.now)


def is_allowance_wanted(webhook: Webhook | None, environment: str) -> bool:
    """Under `all`, the call's own run tells of it."""
    return webhook is not None and webhook.notify == "guarded" and webhook.url_for(environment) is not None


def announce_allowed(transaction: LedgerTransaction, calls: list[Allowance]) -> None:
    webhook = transaction.policy.webhook
    for call in calls:
        if webhook is not None and is_allowance_wanted(webhook, call.environment):
            lane = lane_to(webhook.url_for(call.environment) or "")
            work = Work(lane, "", [ALLOWED, *call], _LEASE_SECONDS, since=transaction.now)
            _enqueue(transaction, work, transaction.now)


def _enqueue(transaction: LedgerTransaction, work: Work, due: int) -> None:
    if OUTBOX.size(transaction) >= limits.WAITING_WEBHOOKS:
        transaction.count(catalog.WEBHOOK_MESSAGES, "overflowed")
    else:
        OUTBOX.put(transaction, work, due)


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
