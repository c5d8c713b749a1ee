"""Drafting eval cases from stored runs."""

from msgspec import Struct

from cleanstretch.evals.cases.case import Kind, checked_name
from cleanstretch.evals.cases.drafting import default_name, draft_case
from cleanstretch.evals.cases.halves import whole_task
from cleanstretch.ledger.tables import locations
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import InputError, NotFoundError
from cleanstretch.server.api.operation import Caller, operation


class CaseQuery(Struct, forbid_unknown_fields=True):
    source: str
    """The id of a run or of a finding."""
    name: str = ""
    kind: Kind = "real"


class DraftedCase(Struct):
    name: str
    yaml: str


@operation("GET", "/api/cases/{source}", "read")
def get_case(caller: Caller, query: CaseQuery) -> DraftedCase:
    """An eval case drafted from a run or a finding. Nothing is stored."""
    ledger = caller.context.ledger
    try:
        receipt = ledger.run(ledger.transact(lambda transaction: _run_of(transaction, query.source)))
    except NotFoundError as error:
        raise NotFoundError(str(error).replace("no run ", "no run or finding ")) from None
    receipt = whole_task(receipt, ledger.run)
    finding = next((one for one in (*receipt.findings, *receipt.withdrawn) if one.id == query.source), None)
    try:
        name = checked_name(query.name or default_name(receipt, finding))
    except ValueError as error:
        raise InputError(f"{error}.") from None
    _, entry = ledger.policy.for_agent(receipt.agent)
    return DraftedCase(name, draft_case(receipt, finding, entry, name, query.kind))


def _run_of(transaction: LedgerTransaction, source: str) -> str:
    trace_id = locations.trace_of(transaction, "finding", source)
    record = transaction.trace(trace_id) if trace_id else None
    return record.findings[source].run_id if record and source in record.findings else source
