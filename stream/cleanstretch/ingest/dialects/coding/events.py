"""Makes events whose ids follow from the agent's own, so that every report of a call meets in one step."""

from hashlib import blake2b

from cleanstretch.ingest.dialects import logs
from cleanstretch.ingest.dialects.context import ContextReader
from cleanstretch.ingest.dialects.values import as_count, as_name, bounded, is_placeholder
from cleanstretch.ingest.otlp.records import LogRecord, Span
from cleanstretch.model.events import Call, Context, Event, Exchange, Kind, Message
from cleanstretch_detectors.run import Approval

_MILLISECOND = 1_000_000


def trace_id_for(key: str) -> str:
    return blake2b(key.encode(errors="replace"), digest_size=16).hexdigest()


def span_id_for(key: str) -> str:
    return blake2b(key.encode(errors="replace"), digest_size=8).hexdigest()


TURN_SPAN = span_id_for("turn")


def said(role: str, text: object, *, truncated: bool = False) -> list[Message] | None:
    """The text as a message, or None if capture is switched off."""
    if type(text) is not str or is_placeholder(text) or text in ("<REDACTED>", "[REDACTED]"):
        return None
    kept, cut = bounded(text)
    return [Message("user" if role == "user" else "assistant", kept, truncated=cut or truncated)]


class Report:
    """One span or log event, and where in its trace the events that it gives belong."""

    def __init__(
        self, record: Span | LogRecord, contexts: ContextReader, agent: str, session: object
    ) -> None:
        self.get = record.attributes.get
        self.trace_id, self.parent_id = record.trace_id, ""
        if isinstance(record, Span):
            self.start, self.end = record.start, record.end
        else:
            self.end = record.time
            self.start = max(record.time - (as_count(self.get("duration_ms")) or 0) * _MILLISECOND, 1)
        self._agent = agent
        self._origin = contexts.origin(record.attributes)
        named = {"gen_ai.agent.name": agent, "gen_ai.conversation.id": as_name(session)}
        self._context = contexts.context(record.attributes | named)

    def span(self, span_id: str, kind: Kind = Kind.OTHER) -> Event:
        event = Event(self.trace_id, span_id, self.parent_id, kind, self.start, self.end, self._origin)
        event.context = self._context
        return event

    def turn(self, span_id: str, prompt: object = None) -> Event:
        event = self.span(span_id, Kind.AGENT)
        event.name, event.exchange = self._agent, Exchange(said("user", prompt))
        return event

    def model(self, exchange: Exchange, span_id: str = "") -> Event:
        key = f"model {self.start} {self.end} {self.get('event.sequence')} {exchange.output is None}"
        event = self.span(span_id or span_id_for(key), Kind.MODEL)
        event.exchange = exchange
        return event

    def reply(self, text: object, tokens: int | None, *, truncated: bool) -> list[Event]:
        """A reply, as a model call of its own, since nothing ties it to its request.

        `tokens` is 0 if requests count them.
        """
        output = said("assistant", text, truncated=truncated)
        exchange = Exchange(
            None, output, model=as_name(self.get("model")), input_tokens=tokens, output_tokens=tokens
        )
        return [self.model(exchange)] if output else []

    def step(self, call: Call) -> list[Event]:
        """A tool call.

        Only one report of a span is kept, so the content goes in an addendum, and those are merged.
        """
        event = self.span(span_id_for(call.id), Kind.TOOL)
        event.call = Call(call.name, call.id)
        return [event, self.about_call(call)]

    def about_call(self, call: Call, approval: Approval | None = None) -> Event:
        return self.addendum(span_id_for(call.id), call, Context(approval=approval) if approval else None)

    def addendum(
        self,
        span_id: str,
        call: Call | None = None,
        context: Context | None = None,
        exchange: Exchange | None = None,
    ) -> Event:
        event = Event(self.trace_id, span_id, "", Kind.ADDENDUM, self.end, self.end, self._origin)
        event.call, event.context, event.exchange = call, context, exchange
        event.record = logs.identify(event)
        return event
