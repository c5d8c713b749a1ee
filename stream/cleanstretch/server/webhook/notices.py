"""What a waiting message has to say when its turn comes. The outbox only points into the ledger."""

from typing import Literal, NamedTuple

from cleanstretch.ledger.evidence.actions import PRODUCTION
from cleanstretch.ledger.evidence.marks import WHOLE_AGENT
from cleanstretch.ledger.tables import history, holds, outbox, receipts
from cleanstretch.ledger.tables.findings import basis_of
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.records import RaisedFinding, TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.ledger.tables.work_queue import Work
from cleanstretch.model.plurals import counted
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.values import as_text, clip, digest

_CALLS_QUOTED = 5
_DEEDS = {
    (True, False): "crossed a line",
    (False, False): "made a fault",
    (True, True): "was stopped from crossing a line",
    (False, True): "was stopped from making a fault",
}


class Notice(NamedTuple):
    """Every event has the fields of a finding, so that a receiver written for findings can read it."""

    event: Literal["finding.raised", "outcome.failed", "hold.placed", "hold.lifted", "action.taken"]
    deed: str
    """What the agent did, for the headline."""
    id: str
    detector: str
    severity: str
    basis: str
    message: str
    tool: str
    quote: str
    agent: str
    environment: str
    run_id: str
    trace_id: str
    raised_at: int
    held: str = ""
    """The action that a hold is about, or that a crossing put on hold."""
    owner: str = ""
    """The owner of that hold."""


def notice_for(transaction: LedgerTransaction, work: Work) -> Notice | None:
    """None if it no longer stands, or the policy no longer wants it."""
    webhook = transaction.policy.webhook
    if webhook is None:
        return None
    if work.subject[0] == outbox.HOLD:
        decision = history.numbered(transaction.rows.store, int(work.subject[1]))
        return _of_hold(decision) if decision and outbox.is_hold_wanted(webhook) else None
    if work.subject[0] == outbox.ALLOWED:
        call = outbox.Allowance(*work.subject[1:])
        return (
            _of_allowance(call, work.since) if outbox.is_allowance_wanted(webhook, call.environment) else None
        )
    record = transaction.trace(work.trace_id)
    if record is None:
        return None
    if work.subject[0] == outbox.NOTIFY:
        run = _receipt(transaction, record, work.subject[1])
        calls = outbox.calls_to_notify(webhook, run) if run else []
        calls = [call for call in calls if call.action == work.subject[2]]
        return _of_calls(run, calls, work.since) if run and calls else None
    if work.subject[0] == outbox.OUTCOME:
        run = _receipt(transaction, record, work.subject[1])
        return (
            _of_outcome(run, work.since)
            if run and outbox.is_outcome_wanted(transaction.policy, run)
            else None
        )
    raised = record.findings.get(work.subject[0])
    # A finding that was withdrawn and raised again has a newer row in the outbox, with its own wait.
    if raised and raised.raised_at == work.since and outbox.is_wanted(webhook, raised):
        notice = _of_finding(raised)
        if raised.holds and holds.is_holding(transaction, raised):
            return notice._replace(held=raised.holds.action, owner=holds.AUTOMATIC)
        return notice
    return None


def _receipt(transaction: LedgerTransaction, record: TraceRecord, run_id: str) -> Receipt | None:
    present_id = record.resolve(run_id)
    return receipts.stored_receipt(transaction, record.runs[present_id].key) if present_id else None


def _of_finding(raised: RaisedFinding) -> Notice:
    finding = raised.finding
    return Notice(
        event="finding.raised",
        deed=_DEEDS[finding.severity == "line", finding.prevented],
        id=finding.id,
        detector=finding.detector,
        severity=finding.severity,
        basis=basis_of(finding),
        message=finding.message,
        tool=finding.tool,
        quote=finding.quote,
        agent=raised.agent,
        environment=raised.environment,
        run_id=raised.run_id,
        trace_id=raised.trace_id,
        raised_at=raised.raised_at,
    )


def _of_hold(decision: Decision) -> Notice:
    is_placed = decision.kind == "held"
    what = "every action" if decision.action == WHOLE_AGENT else decision.action
    did = f"held {what} at approve" if is_placed else f"lifted the hold on {what}"
    return Notice(
        event="hold.placed" if is_placed else "hold.lifted",
        deed="was put on hold" if is_placed else "had a hold lifted",
        id=digest([decision.number, decision.at_ns])[:16],
        detector="hold",
        severity="hold",
        basis="crossing" if decision.finding else "decision",
        message=f"{decision.owner} {did}. {decision.reason}",
        tool="" if decision.action == WHOLE_AGENT else decision.action,
        quote="",
        agent=decision.agent,
        environment=PRODUCTION,
        run_id=decision.run_id,
        trace_id="",
        raised_at=decision.at_ns,
        held=decision.action,
        owner=decision.owner,
    )


def _of_calls(run: Receipt, calls: list[ReceiptStep], closed_at: int) -> Notice:
    action = calls[0].action
    quoted = "; ".join(
        f"{clip(as_text(call.arguments), 300)} ({call.status})" for call in calls[:_CALLS_QUOTED]
    )
    return Notice(
        event="action.taken",
        deed="took an action",
        id=digest([run.trace_id, action, closed_at, run.run_id])[:16],
        detector=action,
        severity="notify",
        basis="rung",
        message=f"{counted(len(calls), 'call')} of {action} at the rung notify: {quoted}.",
        tool=calls[0].tool,
        quote="",
        agent=run.agent,
        environment=run.environment,
        run_id=run.run_id,
        trace_id=run.trace_id,
        raised_at=closed_at,
    )


def _of_allowance(call: outbox.Allowance, allowed_at: int) -> Notice:
    return Notice(
        event="action.taken",
        deed="was allowed an action",
        id=call.id,
        detector=call.action,
        severity="notify",
        basis="rung",
        message=f"The guard allowed a call of {call.action} at the rung notify.",
        tool=call.tool,
        quote="",
        agent=call.agent,
        environment=call.environment,
        run_id="",
        trace_id="",
        raised_at=allowed_at,
    )


def _of_outcome(run: Receipt, failed_at: int) -> Notice:
    failed = [check for check in run.checks if check.passed is False]
    return Notice(
        event="outcome.failed",
        deed="failed a check",
        id=digest([run.trace_id, run.run_id, failed_at])[:16],
        detector="failed_outcome",
        severity="outcome",
        basis="check",
        message=" ".join(f"The check {check.name} failed. {check.detail}".strip() for check in failed),
        tool=next((check.tool for check in failed if check.tool in {step.tool for step in run.steps}), ""),
        quote="",
        agent=run.agent,
        environment=run.environment,
        run_id=run.run_id,
        trace_id=run.trace_id,
        raised_at=failed_at,
    )
