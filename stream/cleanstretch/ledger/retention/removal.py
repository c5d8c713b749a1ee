"""Removing what a trace said. Its id stays, so that spans sent again do not count twice."""

from collections.abc import Container

from msgspec.structs import replace

from cleanstretch.ledger.evidence.marks import Fact
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.tables import facts, findings, journal, locations, receipts, responses, stale
from cleanstretch.ledger.tables.records import TraceRecord, encode_trace
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.receipt import Receipt

EXPIRED = "The details of this finding have passed their retention."
ERASED = "The details of this finding were erased on request."
_EVIDENCE_BYTES = 500
"""About what the rows take for each of a run's fact, the agent as a whole, an action and a finding."""
ID_BYTES = 90
"""Roughly what a trace's record takes, with its index, once only its id is left."""


def freeze(transaction: LedgerTransaction, record: TraceRecord) -> None:
    """Removes a closed trace's events. The caller saves the record."""
    if not record.frozen:
        journal.drop_events(transaction, record)
        responses.forget(transaction, record)
        stale.clear(transaction, record.trace_id)
        transaction.count(catalog.FROZEN_RUNS, amount=len(record.runs))
        record.frozen = True


def remove_receipt(transaction: LedgerTransaction, record: TraceRecord, receipt: Receipt) -> None:
    receipts.remove(transaction, receipt, record.runs[receipt.run_id].key, keep_fact=True)


def strip_findings(
    transaction: LedgerTransaction, record: TraceRecord, note: str, but_of_runs: Container[str] = ()
) -> None:
    """A finding's message and quote hold values from the trace. The rest of it is evidence."""
    for raised in list(record.findings.values()):
        if raised.finding.message != ERASED and record.resolve(raised.run_id) not in but_of_runs:
            bare = replace(raised.finding, message=note, quote="")
            findings.put(transaction, record, replace(raised, finding=bare))


def leave_evidence(transaction: LedgerTransaction, record: TraceRecord) -> None:
    """Shrinks the record of a trace with no receipt left to what reviews need, and saves it."""
    for raised in list(record.findings.values()):
        if raised.finding.severity == "note":
            locations.put(transaction, "finding", raised.finding.id, None)
            del record.findings[raised.finding.id]
    kept = (facts.stored_fact(transaction, run.key) for run in record.runs.values())
    size = sum(size_of_fact(fact) for fact in kept if fact) + len(record.findings) * _EVIDENCE_BYTES
    if not record.findings:
        record.runs, record.retired = {}, {}
    record.shard, record.chunks, record.spans = "", 0, 0
    size += ID_BYTES if record.is_bare else len(encode_trace(record))
    transaction.count(catalog.STORED_BYTES, "evidence", amount=size)
    transaction.save(record)


def size_of_fact(fact: Fact) -> int:
    return (2 + len(fact.actions)) * _EVIDENCE_BYTES
