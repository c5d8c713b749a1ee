"""Confirming and dismissing findings."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from cleanstretch.ledger.revisions.ledger import trace_id_of
from cleanstretch.ledger.tables import facts, findings, history, locations, receipts
from cleanstretch.ledger.tables.history import Decision
from cleanstretch.ledger.tables.records import RaisedFinding, TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import NotFoundError, RefusedError
from cleanstretch_detectors.finding import Review
from cleanstretch_detectors.values import clip

ReviewState = Literal["unreviewed", "confirmed", "dismissed"]
_REASON_QUOTED = 200


class CrossingFilter(NamedTuple):
    """Selects crossings. An empty field matches any."""

    agent: str = ""
    environment: str = ""
    detector: str = ""

    def allows(self, *found: str) -> bool:
        return all(wanted in ("", value) for wanted, value in zip(self, found, strict=True))

    def matches(self, raised: RaisedFinding) -> bool:
        return self.allows(raised.agent, raised.environment, raised.finding.detector)


def unreviewed_in_run(transaction: LedgerTransaction, run_id: str) -> list[str]:
    """The ids of its lines and faults. A trace's id stands for all of its runs."""
    trace_id = trace_id_of(transaction, run_id)
    record = transaction.trace(trace_id) if trace_id else None
    if record is None:
        raise NotFoundError(f"There is no run {run_id!r}.")
    names = {run_id, run_id.lower(), record.resolve(run_id), record.resolve(run_id.lower())}
    return [
        finding_id
        for finding_id, raised in record.findings.items()
        if names & {raised.run_id, record.trace_id}
        and raised.finding.severity != "note"
        and not (raised.withdrawn_at or raised.finding.review)
    ]


def review(
    transaction: LedgerTransaction,
    finding_ids: list[str],
    verdict: Review,
    *,
    named: bool,
    expected: ReviewState | None = None,
) -> list[Decision]:
    """Findings that were not `named` one by one are passed over if they have since been reviewed or cleared.

    With `expected`, all is refused if another review has put one of them in another state.
    """
    verdict = replace(verdict, at=transaction.now)
    by_trace: dict[str, list[str]] = {}
    for finding_id in dict.fromkeys(finding_ids):
        by_trace.setdefault(locations.trace_of(transaction, "finding", finding_id), []).append(finding_id)
    decisions = []
    for trace_id, ids in by_trace.items():
        record = transaction.trace(trace_id) or TraceRecord(trace_id, 0)
        chosen = [raised for one in ids if (raised := _reviewable(record, one, verdict, named))]
        for raised in chosen:
            if expected:
                _require_state(raised, expected, among_others=len(finding_ids) > 1)
            findings.set_review(transaction, record, raised, verdict)
            decisions.append(history.append(transaction, _decision(raised, verdict)))
        for run_id in {record.resolve(raised.run_id) for raised in chosen}:
            if run_id:  # An open run takes its reviews up when it closes.
                _show_reviews(transaction, record, record.runs[run_id].key)
        if chosen:
            transaction.save(record)
    return decisions


def _reviewable(record: TraceRecord, finding_id: str, verdict: Review, named: bool) -> RaisedFinding | None:
    raised = record.findings.get(finding_id)
    if not named:
        return raised if raised and not (raised.withdrawn_at or raised.finding.review) else None
    if raised is None:
        raise NotFoundError(f"There is no finding {finding_id!r}. Nothing was recorded.")
    if raised.withdrawn_at:
        raise RefusedError(
            f"The finding {finding_id} was withdrawn, and needs no review. Nothing was recorded."
        )
    earlier = raised.finding.review
    return None if earlier and replace(earlier, at=verdict.at) == verdict else raised


def _require_state(raised: RaisedFinding, expected: ReviewState, *, among_others: bool) -> None:
    earlier = raised.finding.review
    if earlier and earlier.decision != expected:
        what = "one of these" if among_others else "this"
        raise RefusedError(
            f"There is a conflict: {earlier.by} has already {earlier.decision} {what} "
            f'("{clip(earlier.reason, _REASON_QUOTED)}"). That stands, and can be changed on the run\'s page.'
        )


def _decision(raised: RaisedFinding, verdict: Review) -> Decision:
    earlier = raised.finding.review
    return Decision(
        kind=verdict.decision,
        owner=verdict.by,
        reason=verdict.reason,
        agent=raised.agent,
        finding=raised.finding.id,
        detector=raised.finding.detector,
        environment=raised.environment,
        run_id=raised.run_id,
        overruled=earlier.by if earlier and earlier.decision != verdict.decision else "",
    )


def _show_reviews(transaction: LedgerTransaction, record: TraceRecord, key: str) -> None:
    if receipt := receipts.stored_receipt(transaction, key):
        receipts.revise(transaction, receipt, receipts.with_history(receipt, record), key)
    elif fact := facts.stored_fact(transaction, key):
        dismissed = [
            finding_id
            for finding_id in (*fact.lines, *fact.faults)
            if (raised := record.findings.get(finding_id)) and not raised.finding.fails_path
        ]
        facts.replace_fact(transaction, key, fact, replace(fact, dismissed=sorted(dismissed)))
