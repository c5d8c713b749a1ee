"""Links a paused run to the run that resumes it, in their receipts and in the evidence."""

from msgspec.structs import replace

from cleanstretch.ledger.tables import facts, locations, receipts
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.receipt import Receipt


def set_link(
    transaction: LedgerTransaction, record: TraceRecord, later: Receipt, key: str, *, linked: bool
) -> None:
    """`record` and `key` are those of the later run. The caller saves that record."""
    if not later.resumes:
        return
    trace_id = locations.trace_of(transaction, "run", later.resumes) or later.resumes.partition("-")[0]
    holder = record if trace_id == record.trace_id else transaction.trace(trace_id)
    paused = holder.runs.get(later.resumes) if holder else None
    if holder is None or paused is None:
        return
    facts.set_resumed(transaction, paused.key, key, linked=linked)
    if (later.run_id in paused.resumed_by) == linked:
        return
    paused.resumed_by = tuple(sorted({*paused.resumed_by} ^ {later.run_id}))
    if receipt := receipts.stored_receipt(transaction, paused.key):
        receipts.revise(
            transaction, receipt, replace(receipt, resumed_by=list(paused.resumed_by)), paused.key
        )
    if holder is not record:
        transaction.save(holder)
