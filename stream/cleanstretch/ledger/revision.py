"""The one mechanism behind closing, late spans, late outcomes and regrading: a trace's state is replaced."""

from cleanstretch.engine import Update
from cleanstretch.events import Event, Kind
from cleanstretch.ledger import findings, journal, receipts
from cleanstretch.ledger.conversations import Conversations
from cleanstretch.ledger.entry import Entry
from cleanstretch.ledger.records import OPEN_RUNS, OpenRunRow, StoredRun, TraceRecord
from cleanstretch.ledger.run_counts import count_first_close
from cleanstretch.metrics import catalog
from cleanstretch.outcomes.filing import file_outcome
from cleanstretch.receipt import Receipt
from cleanstretch.storage.store import Table, key_of

_PAGING_WINDOW = 20 * 60 * 10**9
"""The shipped alerts page for a crossing of the last 15 minutes, so a backdated one must be older."""


def transcript_location_key(run_id: str) -> str:
    return key_of("run", run_id)


def is_current(entry: Entry, record: TraceRecord, update: Update) -> bool:
    return record.chunks == update.chunks and Conversations(entry.transaction).still_true(update.recalled)


def apply_update(entry: Entry, record: TraceRecord, update: Update, *, backdated: bool = False) -> None:
    """With `backdated`, new findings count as raised when their run ended, so that a regrade pages nobody."""
    successors = _successors(record, update)
    _settle_findings(entry, record, update, successors, backdated)
    if update.closed is not None:
        _replace_receipts(entry, record, update, successors, backdated)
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
                entry.now,
            )
            for run in update.open
        ]
        if record.open:
            entry.transaction.put(Table.OPEN, journal.open_key(record), OPEN_RUNS.encode(rows))
    else:
        journal.mark_closed(entry, record)
        if not record.runs:
            journal.mark_workless(entry, record)
    entry.save(record)


def _successors(record: TraceRecord, update: Update) -> dict[str, str | None]:
    """For each stored run that the trace no longer has, the run that now holds its spans, if any."""
    gone = [run_id for run_id in record.runs if run_id not in update.members]
    if not gone or update.closed is None:
        return {}
    owners = {span.span_id: run_id for run_id, spans in update.members.items() for span in spans}
    return {run_id: owners.get(record.runs[run_id].anchor) for run_id in gone}


def _settle_findings(
    entry: Entry, record: TraceRecord, update: Update, successors: dict[str, str | None], backdated: bool
) -> None:
    standing = set()
    for receipt in update.closed or ():
        for finding in receipt.findings:
            at = min(entry.now - _PAGING_WINDOW, receipt.end_ns) if backdated else entry.now
            findings.stand(
                entry,
                record,
                finding,
                receipt.run_id,
                entry.who(receipt.agent, receipt.environment),
                at,
                backdated=backdated,
            )
            standing.add(finding.id)
    for run in update.open:
        standing.update(run.waiting)
        for finding in run.raised:
            findings.stand(
                entry, record, finding, run.run_id, entry.who(run.agent, run.environment), entry.now
            )
            standing.add(finding.id)
    if update.closed is None:
        return  # Only a rebuild can clear a finding.
    reopened = {run.run_id for run in update.open}
    for raised in list(record.findings.values()):
        if raised.finding.id in standing or raised.withdrawn_at:
            continue
        # A finding on a stored receipt goes when that receipt is revised, and not before.
        if raised.run_id not in record.runs or successors.get(raised.run_id, raised.run_id) not in reopened:
            findings.withdraw(entry, record, raised)


def _replace_receipts(
    entry: Entry, record: TraceRecord, update: Update, successors: dict[str, str | None], backdated: bool
) -> None:
    reopened = {run.run_id for run in update.open}
    predecessors = {
        new: receipts.stored_receipt(entry, record.runs[old].key) for old, new in successors.items()
    }
    inherited_revision: dict[str, int] = {}
    for run_id, successor in successors.items():
        if successor not in reopened:
            revision = _retire(entry, record, run_id, successor)
            if successor:
                inherited_revision[successor] = max(revision, inherited_revision.get(successor, 0))

    former = {run_id: stored.key for run_id, stored in record.runs.items()}
    for graded in update.closed or ():
        record.runs[graded.run_id] = StoredRun(
            receipts.key_for(graded), _anchor(update.members[graded.run_id])
        )
        if graded.complete:
            record.rungs = {step.action: step.rung for step in graded.steps if step.action} | record.rungs
    recalled_at = {question.before for question in update.recalled}
    for graded in update.closed or ():
        receipt = receipts.with_history(graded, record)
        key, recalls = record.runs[receipt.run_id].key, receipt.start_ns in recalled_at
        former_key = former.get(receipt.run_id)
        old = receipts.stored_receipt(entry, former_key) if former_key else None
        file_outcome(entry, old or predecessors.get(receipt.run_id), receipt, backdated=backdated)
        if old and former_key == key:
            receipts.revise(entry, old, receipt, key, recalls=recalls)
            continue
        if old and former_key:
            receipts.remove(entry, old, former_key, keep_fact=False)  # A late span moved its start.
        _store_new(
            entry, receipt, key, old.revision if old else inherited_revision.get(receipt.run_id, 0), recalls
        )


def _store_new(entry: Entry, receipt: Receipt, key: str, previous_revision: int, recalls: bool) -> None:
    receipt.revision = previous_revision + 1
    if previous_revision:
        entry.count(catalog.REVISIONS)
    else:
        count_first_close(entry, receipt)
    if not receipt.run_id.startswith(receipt.trace_id):
        entry.transaction.put(
            Table.LOCATIONS, transcript_location_key(receipt.run_id), receipt.trace_id.encode()
        )
    receipts.insert(entry, receipt, key, recalls=recalls)


def _retire(entry: Entry, record: TraceRecord, run_id: str, successor: str | None) -> int:
    """Returns the revision that the run had reached."""
    key = record.runs.pop(run_id).key
    if successor:
        record.retired = {old: successor if new == run_id else new for old, new in record.retired.items()}
        record.retired[run_id] = successor
    receipt = receipts.stored_receipt(entry, key)
    if receipt:
        receipts.remove(entry, receipt, key, keep_fact=False)
    return receipt.revision if receipt else 1


def _anchor(spans: list[Event]) -> str:
    return next((span for span in spans if span.kind in (Kind.MODEL, Kind.TOOL)), spans[0]).span_id
