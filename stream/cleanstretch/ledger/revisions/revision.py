"""The one mechanism behind closing, late spans, late outcomes and regrading: a trace's state is replaced."""

from itertools import chain

from msgspec.structs import replace

from cleanstretch.grading.engine import Update
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.revisions.releases import name_release
from cleanstretch.ledger.revisions.tasks import set_link
from cleanstretch.ledger.tables import findings, journal, locations, outbox, receipts, responses
from cleanstretch.ledger.tables.probes import file_outcome
from cleanstretch.ledger.tables.records import OpenRunRow, StoredRun, TraceRecord
from cleanstretch.ledger.tables.run_counts import count_first_close
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.events import Event, Kind
from cleanstretch.model.receipt import Receipt
from cleanstretch.model.responses import is_waiting_trace, waiting_traces

_BY_THE_CLOCK = ("call_budget", "unfinished_write")
_PAGING_WINDOW = 20 * 60 * 10**9
"""The shipped alerts page for a crossing of the last 15 minutes, so a backdated one must be older."""


def apply_update(
    transaction: LedgerTransaction, record: TraceRecord, update: Update, *, backdated: bool = False
) -> None:
    """Stores a trace's new state.

    With `backdated`, new findings are dated when their run ended, so nobody is paged.
    """
    successors = _successors(record, update)
    if update.closed is not None:
        journal.replace_excerpts(transaction, record, update.excerpts)
    _settle_findings(transaction, record, update, successors, backdated)
    if update.closed is not None:
        _replace_receipts(transaction, record, update, successors, backdated)
        responses.register(transaction, record, waiting_traces(chain.from_iterable(update.members.values())))
        if is_waiting_trace(record.trace_id):
            responses.forward(transaction, record)
    if update.open:
        rows = [
            OpenRunRow(
                run.run_id,
                run.agent,
                run.environment,
                run.start_ns,
                run.calls,
                run.last_tool,
                len(run.raised),
                transaction.now,
            )
            for run in update.open
        ]
        journal.show_open_runs(transaction, record, rows)
    else:
        journal.mark_closed(transaction, record)
        if not record.runs:
            journal.mark_workless(transaction, record)
    transaction.save(record)


def revise_run(transaction: LedgerTransaction, record: TraceRecord, old: Receipt, graded: Receipt) -> None:
    """Revises one closed run whose checks have changed, and leaves its trace's other runs as they are."""
    _record_findings(transaction, record, graded, backdated=False)
    for finding_id in {one.id for one in old.findings} - {one.id for one in graded.findings}:
        if (raised := record.findings.get(finding_id)) and not raised.withdrawn_at:
            findings.withdraw(transaction, record, raised)
    receipt = replace(receipts.with_history(graded, record), release=old.release)
    file_outcome(transaction, old, receipt, backdated=False)
    receipts.revise(transaction, old, receipt, record.runs[old.run_id].key)


def _record_findings(
    transaction: LedgerTransaction, record: TraceRecord, receipt: Receipt, backdated: bool
) -> None:
    for finding in receipt.findings:
        at = min(transaction.now - _PAGING_WINDOW, receipt.end_ns) if backdated else transaction.now
        who = transaction.who(receipt.agent, receipt.environment)
        findings.record_finding(transaction, record, finding, receipt.run_id, who, at, backdated=backdated)
        if receipt.complete:
            outbox.hasten(transaction, record.findings[finding.id])


def _successors(record: TraceRecord, update: Update) -> dict[str, str | None]:
    """For each stored run that the trace no longer has, the run that now holds its spans, if any."""
    gone = [run_id for run_id in record.runs if run_id not in update.members]
    if not gone or update.closed is None:
        return {}
    owners = {span.span_id: run_id for run_id, spans in update.members.items() for span in spans}
    return {run_id: owners.get(record.runs[run_id].anchor) for run_id in gone}


def _settle_findings(
    transaction: LedgerTransaction,
    record: TraceRecord,
    update: Update,
    successors: dict[str, str | None],
    backdated: bool,
) -> None:
    standing: set[str] = set()
    for receipt in update.closed or ():
        _record_findings(transaction, record, receipt, backdated)
        standing.update(finding.id for finding in receipt.findings)
    for run in update.open:
        standing.update(run.waiting)
        for finding in run.raised:
            findings.record_finding(
                transaction,
                record,
                finding,
                run.run_id,
                transaction.who(run.agent, run.environment),
                transaction.now,
            )
            standing.add(finding.id)
    if update.closed is None:
        return  # Only a rebuild can clear a finding.
    reopened = {run.run_id for run in update.open}
    retimed = {run.run_id for run in update.open if run.clock_restarted}
    for raised in list(record.findings.values()):
        if raised.finding.id in standing or raised.withdrawn_at:
            continue
        if raised.run_id in retimed and raised.finding.detector in _BY_THE_CLOCK:
            continue
        # A finding on a stored receipt goes when that receipt is revised, and not before.
        if raised.run_id not in record.runs or successors.get(raised.run_id, raised.run_id) not in reopened:
            findings.withdraw(transaction, record, raised)


def _replace_receipts(
    transaction: LedgerTransaction,
    record: TraceRecord,
    update: Update,
    successors: dict[str, str | None],
    backdated: bool,
) -> None:
    reopened = {run.run_id for run in update.open}
    predecessors = {
        new: receipts.stored_receipt(transaction, record.runs[old].key) for old, new in successors.items()
    }
    inherited_revision: dict[str, int] = {}
    for run_id, successor in successors.items():
        if successor not in reopened:
            revision = _retire(transaction, record, run_id, successor)
            if successor:
                inherited_revision[successor] = max(revision, inherited_revision.get(successor, 0))

    former = {run_id: stored.key for run_id, stored in record.runs.items()}
    for graded in update.closed or ():
        resumed_by = record.runs[graded.run_id].resumed_by if graded.run_id in former else ()
        anchor = _anchor(update.members[graded.run_id])
        record.runs[graded.run_id] = StoredRun(receipts.key_for(graded), anchor, resumed_by)
        if graded.complete:
            record.rungs = {step.action: step.rung for step in graded.steps if step.action} | record.rungs
    recalled_at = {question.before for question in update.recalled}
    for graded in update.closed or ():
        receipt = receipts.with_history(graded, record)
        key, recalls = record.runs[receipt.run_id].key, receipt.start_ns in recalled_at
        former_key = former.get(receipt.run_id)
        old = receipts.stored_receipt(transaction, former_key) if former_key else None
        if receipt.run_id in update.prompts:
            name_release(transaction, record, receipt, old, update.prompts[receipt.run_id])
        file_outcome(transaction, old or predecessors.get(receipt.run_id), receipt, backdated=backdated)
        if not backdated:
            outbox.announce_calls(transaction, old or predecessors.get(receipt.run_id), receipt)
        if old and former_key and (former_key, old.resumes) != (key, receipt.resumes):
            set_link(transaction, record, old, former_key, linked=False)
        if old and former_key == key:
            receipts.revise(transaction, old, receipt, key, recalls=recalls)
        else:
            if old and former_key:
                receipts.remove(transaction, old, former_key, keep_fact=False)  # A late span moved its start.
            revision = old.revision if old else inherited_revision.get(receipt.run_id, 0)
            _store_new(transaction, receipt, key, revision, recalls)
        set_link(transaction, record, receipt, key, linked=True)


def _store_new(
    transaction: LedgerTransaction, receipt: Receipt, key: str, previous_revision: int, recalls: bool
) -> None:
    receipt.revision = previous_revision + 1
    if previous_revision:
        transaction.count(catalog.REVISIONS)
    else:
        count_first_close(transaction, receipt)
    if not receipt.run_id.startswith(receipt.trace_id):
        locations.put(transaction, "run", receipt.run_id, receipt.trace_id)
    receipts.insert(transaction, receipt, key, recalls=recalls)


def _retire(transaction: LedgerTransaction, record: TraceRecord, run_id: str, successor: str | None) -> int:
    """Returns the revision that the run had reached."""
    key = record.runs.pop(run_id).key
    if successor:
        record.retired = {old: successor if new == run_id else new for old, new in record.retired.items()}
        record.retired[run_id] = successor
    receipt = receipts.stored_receipt(transaction, key)
    if receipt:
        set_link(transaction, record, receipt, key, linked=False)
        receipts.remove(transaction, receipt, key, keep_fact=False)
    return receipt.revision if receipt else 1


def _anchor(spans: list[Event]) -> str:
    return next((span for span in spans if span.kind in (Kind.MODEL, Kind.TOOL)), spans[0]).span_id
