"""Erasing a tenant's or a conversation's runs on request."""

from typing import NamedTuple

from cleanstretch.grading.engine import Update
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.retention import removal
from cleanstretch.ledger.retention.subjects import Relation, Subject
from cleanstretch.ledger.revisions.ledger import grade_stored
from cleanstretch.ledger.revisions.revision import apply_update
from cleanstretch.ledger.tables import journal, queues
from cleanstretch.ledger.tables.queues import Queue
from cleanstretch.ledger.tables.receipts import of_trace
from cleanstretch.ledger.tables.records import TraceRecord
from cleanstretch.ledger.tables.transaction import LedgerTransaction


class SearchedRun(NamedTuple):
    run_id: str
    agent: str
    relation: Relation


class SearchedTrace(NamedTuple):
    runs: list[SearchedRun]
    holds_it: bool
    """Whether the trace holds the value, in a run or only in its spans."""


def search(transaction: LedgerTransaction, record: TraceRecord, subject: Subject) -> SearchedTrace:
    receipts = of_trace(transaction, record)
    if record.open:
        receipts += grade_stored(transaction, record).receipts()
    # A conversation's id is in its receipts, so only a trace with none needs its spans read.
    events = journal.read(transaction.rows, record)[0] if subject.kind == "tenant" or not receipts else []
    runs: dict[str, SearchedRun] = {}
    for receipt in receipts:
        if not (receipt.run_id in runs and runs[receipt.run_id].relation.is_erased):
            runs[receipt.run_id] = SearchedRun(
                receipt.run_id, receipt.agent, subject.relation(receipt, events)
            )
    erased = any(run.relation.is_erased for run in runs.values())
    return SearchedTrace(list(runs.values()), erased or subject.is_in(events))


def erase_from(transaction: LedgerTransaction, record: TraceRecord, subject: Subject) -> int:
    """Returns how many runs it erased. The trace's other runs keep their receipts, and are frozen."""
    if record.open:
        # Closed as it stands, so that an erasure cannot keep a run out of the evidence.
        update = Update.final(record.trace_id, record.chunks, grade_stored(transaction, record))
        apply_update(transaction, record, update, backdated=True)
    receipts = of_trace(transaction, record)
    events = journal.read(transaction.rows, record)[0]
    others = {receipt.run_id for receipt in receipts if not subject.relation(receipt, events).is_erased}
    removal.freeze(transaction, record)
    for receipt in receipts:
        if receipt.run_id not in others:
            removal.remove_receipt(transaction, record, receipt)
    removal.strip_findings(transaction, record, removal.ERASED, but_of_runs=others)
    if others:
        if Queue.FRESH.holds(transaction, journal.arrival_key(record)):
            queues.move(transaction, record, Queue.FROZEN)
        transaction.save(record)
    else:
        queues.move(transaction, record, None)
        removal.leave_evidence(transaction, record)
    transaction.count(catalog.REMOVED_RECEIPTS, "erasure", amount=len(receipts) - len(others))
    return len(receipts) - len(others)
