"""Chooses each span's dialect, and adds what all dialects share."""

from collections.abc import Callable

from msgspec.structs import replace

from cleanstretch.ingest.dialects import (
    any_agent,
    approvals,
    database,
    genai,
    guard,
    haystack,
    langfuse,
    logs,
    mapped,
    mcp,
    openinference,
    openllmetry,
    vercel,
)
from cleanstretch.ingest.dialects.candidates import first_candidate
from cleanstretch.ingest.dialects.checks import EVALUATION, LISTED, read_checks
from cleanstretch.ingest.dialects.coding import claude_code, codex
from cleanstretch.ingest.dialects.context import ContextReader
from cleanstretch.ingest.dialects.endings import read_ending
from cleanstretch.ingest.dialects.frameworks import Quirks
from cleanstretch.ingest.dialects.frameworks.by_scope import quirks_of
from cleanstretch.ingest.dialects.instructions import set_apart
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.otlp.records import Batch, LogRecord, Source, Span
from cleanstretch.model.events import Event, Kind
from cleanstretch.model.policy.mapping import AttributeMapping
from cleanstretch.model.responses import waiting_trace

_DIALECTS = {
    vercel.OPERATION: vercel.read,
    openinference.KIND: openinference.read,
    openllmetry.KIND: openllmetry.read,
    langfuse.TYPE: langfuse.read,
    mcp.METHOD: mcp.read,
    any_agent.ARGUMENTS: any_agent.read,
    any_agent.OUTPUT: any_agent.read,
    openinference.TOOL_NAME: openinference.read,
}
"""Each dialect, by the attribute that identifies it. Most also write GenAI attributes, so GenAI comes last."""
_GIVEAWAYS = frozenset(_DIALECTS)
_DATABASE = frozenset(database.TEXT + database.SYSTEM)
_OwnReader = Callable[[Span | LogRecord, ContextReader, Memo], list[Event]]
"""Reads all the records of a program whose spans and events do not map one to one."""


class EventReader:
    """Turns spans and log records into events. It keeps no state between batches, so batching changes no event."""

    def __init__(self, mapping: AttributeMapping, tenant_attributes: frozenset[str]) -> None:
        self._mapping = mapping
        self._mapped = frozenset(filter(None, mapping.model_dump().values()))
        self._tenant_attributes = tenant_attributes

    def read(self, batch: Batch) -> list[Event]:
        """One event for each span, then one for each log record that adds something to a span or a run."""
        memo = Memo()
        sources: dict[int, tuple[ContextReader, Quirks, _OwnReader | None]] = {}
        events = []
        records: list[Span | LogRecord] = [*batch.spans, *batch.logs]
        for record in records:
            known = sources.get(id(record.source))
            contexts, quirks, own = known or sources.setdefault(
                id(record.source), self._prepare(record.source)
            )
            if own:
                events += own(record, contexts, memo)
                continue
            if isinstance(record, Span):
                event: Event | None = self._read_span(record, contexts, quirks, memo)
            elif record.trace_id or record.name == EVALUATION:
                event = _read_log(record, contexts, quirks, memo)
            else:
                continue
            if event and event.trace_id:
                events.append(event)
            if event and event.checks:
                events += _for_other_traces(event)
        return events

    def _prepare(self, source: Source) -> tuple[ContextReader, Quirks, _OwnReader | None]:
        contexts = ContextReader(source, self._mapping.conversation, self._tenant_attributes)
        return contexts, quirks_of(source.scope), _own_reader(source)

    def _read_span(self, span: Span, contexts: ContextReader, quirks: Quirks, memo: Memo) -> Event:
        attributes = span.attributes
        event = Event(
            span.trace_id,
            span.span_id,
            span.parent_id,
            start=span.start,
            end=span.end,
            origin=contexts.origin(attributes),
            remote_parent=span.remote_parent,
            lossy=span.lossy,
        )
        if guard.DECISION in attributes:
            event.context = contexts.context(guard.read(attributes, event), span.trace_state)
            return event
        _read_dialect(span, event, memo)
        if event.kind is Kind.MODEL and event.exchange and len(output := event.exchange.output or []) > 1:
            event.exchange.output = first_candidate(output, attributes)
        if quirks.refine:
            quirks.refine(span, event, memo)
        if event.exchange:
            set_apart(event.exchange)
        if quirks.revise and event.exchange:
            quirks.revise_exchange(event.exchange)
        if not _DATABASE.isdisjoint(attributes) and (query := database.read_query(span)):
            event.kind, event.query = event.kind or Kind.DATABASE, query
        if self._mapped and not self._mapped.isdisjoint(attributes):
            mapped.read(self._mapping, span, event, memo)
            if event.exchange:
                set_apart(event.exchange)
        if span.failed or span.events or "error.type" in attributes:
            read_ending(span, event)
        if span.events or not attributes.keys().isdisjoint(LISTED):
            event.checks = read_checks(span)
        event.context = contexts.context(attributes, span.trace_state, event)
        for each in span.events:
            if approvals.DECISION in each.attributes:
                approvals.read_decision(each.attributes, event, in_event=True)
        return event


def _for_other_traces(event: Event) -> list[Event]:
    """An evaluation that names a response may be made after the run, in no trace or in another."""
    own = ("", event.exchange.response_id if event.exchange else "")
    addenda = [
        Event(waiting_trace(check.response_id), "", kind=Kind.ADDENDUM, start=check.at, checks=[check])
        for check in event.checks
        if check.response_id not in own
    ]
    return [replace(addendum, record=logs.identify(addendum)) for addendum in addenda]


def _read_dialect(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    if _GIVEAWAYS.isdisjoint(attributes):
        (haystack.read if span.name.startswith("haystack.") else genai.read)(span, event, memo)
        return
    for key, read in _DIALECTS.items():
        if key in attributes:
            read(span, event, memo)
            return


def _read_log(record: LogRecord, contexts: ContextReader, quirks: Quirks, memo: Memo) -> Event | None:
    event = Event(record.trace_id, record.span_id, kind=Kind.ADDENDUM, start=record.time, end=record.time)
    logs.read(record, event, memo)
    if event.exchange:
        set_apart(event.exchange)
    if quirks.revise and event.exchange:
        quirks.revise_exchange(event.exchange)
    if approvals.DECISION in record.attributes:
        event.context = contexts.context(record.attributes, event=event)
    if not (event.exchange or event.call or event.checks or event.context or event.approvals):
        return None
    event.origin, event.record = contexts.origin(record.attributes), logs.identify(event)
    return event


def _own_reader(source: Source) -> _OwnReader | None:
    if source.scope.startswith(claude_code.SCOPE):
        return claude_code.read
    return codex.read if codex.is_source(source) else None


def is_of_coding_agent(record: Span | LogRecord) -> bool:
    """Much of what one sends is about its start-up and its insides, and is meant to make no run."""
    return _own_reader(record.source) is not None
