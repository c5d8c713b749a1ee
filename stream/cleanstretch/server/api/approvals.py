"""Recording what an approver decided about a call."""

from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.grading.runs.run import RunGrading
from cleanstretch.ledger.revisions.posting import Recorded, recipient_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, NotFoundError
from cleanstretch.model.events import CallDecision
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch_detectors.run import Approval, Decision

_Name = Annotated[str, Meta(max_length=limits.NAME_CHARACTERS)]


class ApprovalReport(Struct, forbid_unknown_fields=True, omit_defaults=True):
    run_id: str
    tool: _Name
    decision: Decision
    by: _Name = ""
    """Who decided. By default the token's name."""
    call_id: _Name = ""
    occurrence: Annotated[int, Meta(ge=1, le=limits.STEPS_PER_RUN)] | None = None
    """Which of the run's calls of that tool, where there is no `call_id`. By default the first."""


@operation("POST", "/api/runs/{run_id}/approval", "ingest")
def report_approval(caller: Caller, report: ApprovalReport) -> Recorded:
    """Records that one call was approved, edited or rejected, before or after its run closes."""
    if not report.tool.strip():
        raise InputError("`tool` is blank. Name the tool whose call was decided on.")
    if report.call_id and report.occurrence:
        raise InputError("Give `call_id` or `occurrence`, not both.")
    approval = Approval(
        report.decision, caller.context.intake.redactor.text(report.by.strip() or caller.name)
    )
    posted = CallDecision(report.tool.strip(), approval, report.call_id.strip(), report.occurrence or 1)

    def record(transaction: LedgerTransaction) -> Recorded:
        recipient = recipient_of(transaction, report.run_id)
        if recipient.run:
            _require_call(recipient.run, posted)
        known = [one for addendum in recipient.addenda for one in addendum.approvals]
        repeated = known[-1:] == [posted]
        if not repeated:
            recipient.add(transaction, approvals=[posted])
        return recipient.answer(repeated=repeated)

    return caller.context.ledger.transact(record)


def _require_call(run: RunGrading, posted: CallDecision) -> None:
    """Refuses a decision that matches no call. A mistyped name would otherwise be accepted, and change nothing."""
    receipt = run.finish()
    name, tool = run.identity.entry.find_tool(posted.tool)
    calls = [step for step in (*receipt.steps, *receipt.proposals) if step.tool == name]
    ids = [call.call_id for call in calls]
    found = posted.call_id in ids if posted.call_id else len(calls) >= posted.occurrence
    overrules = posted.approval is not None and posted.approval.decision != "approved"
    left_no_span = overrules and (tool is not None or bool(calls))
    if receipt.complete and not (found or left_no_span):
        which = f"with the id {posted.call_id!r}" if posted.call_id else f"number {posted.occurrence}"
        raise NotFoundError(f"Run {receipt.run_id} has no call of {posted.tool!r} {which}.")
