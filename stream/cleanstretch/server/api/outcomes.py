"""Reporting a check of the end state."""

from typing import Annotated

from msgspec import Meta, Struct

from cleanstretch.ledger.revisions.posting import Recorded, recipient_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError
from cleanstretch.server.api.operation import Caller, operation
from cleanstretch_detectors.run import Check


class OutcomeReport(Struct, forbid_unknown_fields=True, omit_defaults=True):
    run_id: str
    check: Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
    passed: bool
    detail: Annotated[str, Meta(max_length=limits.ERROR_CHARACTERS)] = ""
    tool: Annotated[str, Meta(max_length=limits.NAME_CHARACTERS)] = ""
    """The action whose effect was checked."""


@operation("POST", "/api/runs/{run_id}/outcome", "ingest")
def report_outcome(caller: Caller, report: OutcomeReport) -> Recorded:
    """Adds a check of the end state to a run, before or after it closes. The latest of each name counts."""
    redact = caller.context.intake.redactor.text
    check = Check(
        redact(report.check.strip()), report.passed, "api", redact(report.detail), redact(report.tool)
    )
    if not check.name:
        raise InputError("`check` is blank. Give the check a name, such as ticket_exists.")

    def record(transaction: LedgerTransaction) -> Recorded:
        recipient = recipient_of(transaction, report.run_id, graded=False)
        repeated = recipient.has(check)
        if not repeated:
            recipient.add_check(transaction, check)
        return recipient.answer(repeated=repeated)

    return caller.context.ledger.transact(record)
