"""The events of one trace, without duplicates."""

from collections.abc import Iterable

from msgspec.structs import replace

from cleanstretch.grading.assembly.merging import fill_call, fill_exchange, inherit
from cleanstretch.ingest.dialects.endings import end_with
from cleanstretch.model import limits
from cleanstretch.model.events import Event, Exchange, Kind


class Trace:
    __slots__ = ("addenda", "overflowed", "rungs", "spans", "trace_id")

    def __init__(
        self, trace_id: str, events: Iterable[Event] = (), rungs: dict[str, str] | None = None
    ) -> None:
        """`rungs` are the rungs that the trace's actions were on when it first closed."""
        self.trace_id = trace_id
        self.rungs = rungs or {}
        self.spans: dict[str, Event] = {}
        self.addenda: dict[tuple[str, str], Event] = {}
        self.overflowed = False
        self.add(events)

    def __len__(self) -> int:
        return len(self.spans) + len(self.addenda)

    def add(self, events: Iterable[Event]) -> list[Event]:
        """Adds events, and returns those that were new."""
        news: list[Event] = []
        room = limits.SPANS_PER_TRACE - len(self)
        for event in events:
            known = self.spans.get(event.span_id)
            if event.kind is Kind.ADDENDUM:
                if (event.span_id, event.record) in self.addenda:
                    continue
            elif known is not None and known.end >= event.end:
                continue  # Of two reports of one span, the one that ends later is the finished one.
            if len(news) >= room:
                self.overflowed = True
                break
            if event.kind is Kind.ADDENDUM:
                self.addenda[event.span_id, event.record] = event
            else:
                self.spans[event.span_id] = event
            news.append(event)
        return news

    def amended(self) -> tuple[dict[str, Event], list[Event]]:
        """The spans with their addenda applied, and the addenda whose span is not here."""
        if not self.addenda:
            return self.spans, []
        by_span: dict[str, list[Event]] = {}
        for addendum in sorted(self.addenda.values(), key=lambda event: (event.start, event.record)):
            by_span.setdefault(addendum.span_id, []).append(addendum)
        spans = dict(self.spans)
        loose = []
        for span_id, addenda in by_span.items():
            if span_id in spans:
                spans[span_id] = _amend(spans[span_id], addenda)
            else:
                loose += addenda
        return spans, loose


def _gave_nothing(span: Event) -> bool:
    return (
        span.kind is Kind.AGENT
        and span.exchange is not None
        and bool(span.exchange.input)
        and not span.exchange.output
    )


def _amend(span: Event, addenda: list[Event]) -> Event:
    span = replace(span, checks=[check for event in (span, *addenda) for check in event.checks])
    for addendum in addenda:
        span.context = inherit(span.context, addendum.context)
        if span.call and addendum.call:
            span.call = fill_call(span.call, addendum.call)
        if (raised := addendum.call) and raised.error and not span.paused:
            failed = span.failed or bool(span.call and span.call.failed)
            # An application's own log record only explains a failure that the span already shows.
            if raised.failed or (failed and not (span.call and " " in span.call.error)):
                end_with(span, raised.error, marked=span.failed or (raised.failed and _gave_nothing(span)))
    if logged := [addendum.exchange for addendum in addenda if addendum.exchange]:
        inputs = [exchange.input for exchange in logged if exchange.input is not None]
        outputs = [exchange.output for exchange in logged if exchange.output is not None]
        joined = replace(
            logged[-1],
            instructions=[message for exchange in logged for message in exchange.instructions],
            input=[message for part in inputs for message in part] if inputs else None,
            output=[message for part in outputs for message in part] if outputs else None,
        )
        span.exchange = fill_exchange(span.exchange or Exchange(), joined)
    return span
