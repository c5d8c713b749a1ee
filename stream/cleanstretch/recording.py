"""Adds recorded runs to a ledger, as if they had been sent to its server."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import islice

from msgspec.structs import replace

from cleanstretch.assembly.trace import Trace
from cleanstretch.errors import RefusedError
from cleanstretch.events import Event
from cleanstretch.inputs.transcripts import Transcript, transcript_events
from cleanstretch.ledger import journal
from cleanstretch.ledger.entry import Entry
from cleanstretch.ledger.ledger import regrade, trace_id_of
from cleanstretch.ledger.receipts import stored_receipt
from cleanstretch.otlp.records import Batch
from cleanstretch.receipt import Receipt
from cleanstretch.recorded import Spool, require_entry
from cleanstretch.station import POLICY_ROW, Station
from cleanstretch.storage.store import Table

_TRACES_PER_COMMIT = 100
_TRANSCRIPT_SPACING = 1_000_000
"""Nanoseconds. A transcript has no clock, so it is dated when it is recorded, in the order of the input."""


def record(
    station: Station,
    inputs: Iterable[Batch | Transcript],
    agent: str | None = None,
    environment: str | None = None,
) -> list[Receipt]:
    """Returns the runs' receipts, in order of start time. Recording the same input again adds nothing.

    `agent` replaces the runs' own name. `environment` is for those that report none. Nothing is stored
    unless all of the input can be read.
    """
    require_entry(station.ledger.policy, agent)
    receipts = []
    with closing(Spool()) as spool:
        clock = station.ledger.clock()
        for item in inputs:
            if isinstance(item, Batch):
                spool.add(station.intake.read(item))
            else:
                clock += _TRANSCRIPT_SPACING
                spool.add(station.intake.admit(transcript_events(item, clock)))
        traces = (trace for _, trace in spool.traces())
        while some := list(islice(traces, _TRACES_PER_COMMIT)):
            receipts += station.ledger.transact(partial(_store_all, some, agent, environment))
    if receipts and not station.store.get(Table.META, [POLICY_ROW])[0]:
        station.publish_policy()
    return sorted(receipts, key=lambda receipt: (receipt.start_ns, receipt.run_id))


def _store_all(
    traces: list[Trace], agent: str | None, environment: str | None, entry: Entry
) -> list[Receipt]:
    return [receipt for trace in traces for receipt in _store(entry, trace, agent, environment)]


def _store(entry: Entry, trace: Trace, agent: str | None, environment: str | None) -> list[Receipt]:
    events = [
        _relabelled(event, agent, environment) for event in (*trace.spans.values(), *trace.addenda.values())
    ]
    transcript_id = next(filter(None, (event.transcript_id for event in events)), None)
    record = journal.record_for(entry, trace.trace_id)
    holder = trace_id_of(entry, transcript_id) if transcript_id else None
    if holder and holder != trace.trace_id and entry.trace(holder):
        raise RefusedError(f"The ledger already holds a different transcript with the id {transcript_id!r}.")
    if transcript_id and record.chunks:
        events = []  # The same transcript, which would differ only in its date.
    news = Trace(trace.trace_id, journal.read(entry.transaction, record)[0]).add(events)
    if news:
        journal.append(entry, record, journal.Chunk.of(trace.trace_id, news))
        entry.save(record)
        regrade(entry, record, backdated=True)
    return [receipt for run in record.runs.values() if (receipt := stored_receipt(entry, run.key))]


def _relabelled(event: Event, agent: str | None, environment: str | None) -> Event:
    """Written into the events, so that a later revision comes to the same agent and environment."""
    origin = event.origin
    return replace(
        event, origin=replace(origin, environment=origin.environment or environment or "", entry=agent or "")
    )
