"""Adds recorded runs to a ledger, as if they had been sent to its server."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import count, islice

from msgspec.structs import replace

from cleanstretch.grading.assembly.trace import Trace
from cleanstretch.grading.jobs import Jobs, Task
from cleanstretch.grading.offline import require_entry, weighed
from cleanstretch.grading.spool import Rows, Spool
from cleanstretch.ingest.inputs.transcripts import Transcript, transcript_events
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.revisions.ledger import regrade, trace_id_of
from cleanstretch.ledger.tables import journal
from cleanstretch.ledger.tables.receipts import stored_receipt
from cleanstretch.ledger.tables.settings import Setting, read_settings
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.errors import RefusedError
from cleanstretch.model.events import Event
from cleanstretch.model.receipt import Receipt

_TRACES_PER_COMMIT = 100
_TRANSCRIPT_SPACING = 1_000_000
"""Nanoseconds between transcripts. They have no clock, so they are dated when recorded, in input order."""


def record(
    context: LedgerContext,
    inputs: Iterable[Batch | Transcript],
    agent: str | None = None,
    environment: str | None = None,
    jobs: int | None = 1,
) -> list[Receipt]:
    """Returns the runs' receipts, in order of start time. Recording the same input again adds nothing.

    `agent` replaces the runs' own name. `environment` is for those that report none. Nothing is stored
    unless all of the input can be read. `jobs` read and redact, and this process grades as it stores.
    """
    require_entry(context.ledger.policy, agent)
    receipts = []

    def rows_of(dated: tuple[Batch | Transcript, int]) -> Rows:
        item, now = dated
        if isinstance(item, Batch):
            return Rows.of(context.intake.read(item))
        return Rows.of(context.intake.admit(transcript_events(item, now)))

    with closing(Spool()) as spool:
        clock = count(context.ledger.clock() + _TRANSCRIPT_SPACING, _TRANSCRIPT_SPACING)
        items = ((item, next(clock) if isinstance(item, Transcript) else 0) for item in inputs)
        with closing(Jobs(rows_of, jobs)) as readers:
            for dated, _, rows in readers.ahead(items, lambda dated: Task(dated, weighed(dated[0]))):
                spool.add(rows or rows_of(dated))
        traces = (one.trace() for one in spool.traces())
        while some := list(islice(traces, _TRACES_PER_COMMIT)):
            receipts += context.ledger.transact(partial(_store_all, some, agent, environment))
    if receipts and not read_settings(context.store, Setting.POLICY)[0]:
        context.publish_policy()
    return sorted(receipts, key=lambda receipt: (receipt.start_ns, receipt.run_id))


def _store_all(
    traces: list[Trace], agent: str | None, environment: str | None, transaction: LedgerTransaction
) -> list[Receipt]:
    return [receipt for trace in traces for receipt in _store(transaction, trace, agent, environment)]


def _store(
    transaction: LedgerTransaction, trace: Trace, agent: str | None, environment: str | None
) -> list[Receipt]:
    events = [
        _relabelled(event, agent, environment) for event in (*trace.spans.values(), *trace.addenda.values())
    ]
    transcript_id = next(filter(None, (event.transcript_id for event in events)), None)
    record = journal.record_for(transaction, trace.trace_id)
    holder = trace_id_of(transaction, transcript_id) if transcript_id else None
    if holder and holder != trace.trace_id and transaction.trace(holder):
        raise RefusedError(f"The ledger already holds a different transcript with the id {transcript_id!r}.")
    if transcript_id and record.chunks:
        events = []  # The same transcript, which would differ only in its date.
    news = Trace(trace.trace_id, journal.read(transaction.rows, record)[0]).add(events)
    if news:
        journal.append(transaction, record, journal.Chunk.of(trace.trace_id, news))
        transaction.save(record)
        regrade(transaction, record, backdated=True)
    return [receipt for run in record.runs.values() if (receipt := stored_receipt(transaction, run.key))]


def _relabelled(event: Event, agent: str | None, environment: str | None) -> Event:
    """Writes the agent and the environment into the event, so that a later revision gets the same ones."""
    origin = event.origin
    return replace(
        event, origin=replace(origin, environment=origin.environment or environment or "", entry=agent or "")
    )
