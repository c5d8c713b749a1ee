"""Says what came and made no run, and why."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from cleanstretch.ingest.dialects.reader import is_of_coding_agent
from cleanstretch.ingest.dialects.values import as_name
from cleanstretch.ingest.inputs.transcripts import Transcript
from cleanstretch.ingest.otlp.records import Batch, LogRecord, Span
from cleanstretch.ledger.context import LedgerContext
from cleanstretch.ledger.tables import notices
from cleanstretch.model.events import Kind
from cleanstretch.model.plurals import counted
from cleanstretch.model.receipt import Receipt

_MOST_SOURCES = 8
_WORK = (Kind.AGENT, Kind.MODEL, Kind.TOOL)
_HEADER = (
    'Set OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20TOKEN", with a token that has the `ingest` right.'
)

_CAUSES = {
    "no_agent_work": (
        "span",
        "made no run: no agent, model or tool call was in the same trace.",
        "Turn the framework's instrumentation on. If the attributes are your own, name them under `attributes` "
        "in the policy.",
    ),
    "unused_logs": (
        "log record",
        "made no run: a record is read only if it adds messages or a check to a span.",
        "Send spans too, with OTEL_TRACES_EXPORTER=otlp.",
    ),
    "invalid_records": ("record", "had to be left out as invalid.", "Correct the sender's ids and times."),
    "unauthenticated": ("request", "came with no token, or an unknown one, and got 401.", _HEADER),
    "forbidden": ("request", "came with a token that lacks the `ingest` right, and got 403.", _HEADER),
    "undecodable": (
        "request",
        "could not be read as OTLP, and got 400.",
        "Use an OTLP exporter. For another tool's export, use `cleanstretch check --record FILE`.",
    ),
    "not_found": (
        "request",
        "went to a path that is not OTLP's, and got 404.",
        "Give OTEL_EXPORTER_OTLP_ENDPOINT with no path.",
    ),
    "method": ("request", "used a method other than POST, and got 405.", "Use an OTLP exporter."),
    "media_type": (
        "request",
        "had a content type or a compression that is not taken, and got 415.",
        "Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and use gzip or no compression.",
    ),
    "too_large": ("request", "passed a limit on size, and got 413.", "Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE."),
}
"""What is counted, what became of it, and the remedy. A refusal that exporters retry loses nothing."""


class Unused(Struct):
    cause: str
    count: int
    summary: str
    remedy: str
    sources: list[str]
    """The most frequent services, each with its instrumentation or event name; or the faults of records."""
    last_at: int = 0
    """In Unix nanoseconds. 0 for files."""


class _Tally:
    def __init__(self) -> None:
        self._sources: dict[str, Counter[str]] = {}
        self._last: dict[str, int] = {}

    def add(self, cause: str, source: str, count: int, at: int = 0) -> None:
        self._sources.setdefault(cause, Counter())[source] += count
        self._last[cause] = max(at, self._last.get(cause, 0))

    def unused(self) -> list[Unused]:
        found = []
        for cause, (noun, fate, remedy) in _CAUSES.items():
            if sources := self._sources.get(cause):
                named = [name for name, _ in sources.most_common(_MOST_SOURCES) if name]
                summary = f"{counted(sources.total(), noun)} {fate}"
                found.append(Unused(cause, sources.total(), summary, remedy, named, self._last[cause]))
        return found


def _source(service: str, kind: str) -> str:
    return (service or "no service name") + (f" ({kind})" if kind else "")


def unused_in_ledger(context: LedgerContext) -> list[Unused]:
    """From the server's notices, and from the latest traces, which are kept for a while even with no run."""
    store, tally = context.store, _Tally()
    for notice in notices.recent(store, context.ledger.clock()):
        tally.add(notice.cause, notice.detail, notice.count, notice.last_at)
    for record, events in notices.latest_without_runs(store):
        if not any(event.kind in _WORK for event in events):
            for event in events:
                cause = "unused_logs" if event.kind is Kind.ADDENDUM else "no_agent_work"
                tally.add(cause, _source(event.origin.service, event.origin.scope), 1, record.arrived_at)
    return tally.unused()


class UnusedInFiles:
    """Watches the input on its way to be graded, and the receipts on their way back."""

    def __init__(self) -> None:
        self._traces: dict[str, Counter[tuple[str, str]]] = {}

    def inputs(self, items: Iterable[Batch | Transcript]) -> Iterator[Batch | Transcript]:
        for item in items:
            if isinstance(item, Batch):
                for span in item.spans:
                    self._count("no_agent_work", span, span.source.scope)
                for log in item.logs:
                    self._count("unused_logs", log, log.name or "no event name")
            yield item

    def _count(self, cause: str, record: Span | LogRecord, kind: str) -> None:
        if is_of_coding_agent(record):
            return
        source = _source(as_name(record.source.resource.get("service.name")), as_name(kind))
        self._traces.setdefault(record.trace_id, Counter())[cause, source] += 1

    def receipts(self, receipts: Iterable[Receipt]) -> Iterator[Receipt]:
        for receipt in receipts:
            self._traces.pop(receipt.trace_id, None)
            yield receipt

    def unused(self) -> list[Unused]:
        tally = _Tally()
        for counts in self._traces.values():
            for (cause, source), count in counts.items():
                tally.add(cause, source, count)
        return tally.unused()
