"""Log records that add to a span: its messages, its exception, a check of its outcome, or an approval."""

from hashlib import blake2b

import msgspec

from cleanstretch.ingest.dialects import genai, genai_events
from cleanstretch.ingest.dialects.candidates import first_candidate
from cleanstretch.ingest.dialects.checks import EVALUATION, read_check
from cleanstretch.ingest.dialects.endings import exception_in
from cleanstretch.ingest.dialects.memo import Memo, captured
from cleanstretch.ingest.dialects.values import as_object
from cleanstretch.ingest.otlp.records import LogRecord
from cleanstretch.model.events import Call, Event, Exchange


def read(record: LogRecord, event: Event, memo: Memo) -> None:
    if "exception.type" in record.attributes or "exception.message" in record.attributes:
        # An application also logs exceptions that it got over. Only an instrumentation names the event.
        event.call = Call(failed=record.name.endswith("exception"), error=exception_in(record.attributes))
    if not record.name.startswith("gen_ai."):
        return
    fields = record.attributes | as_object(record.body)
    exchange = Exchange()
    if record.name == EVALUATION:
        if check := read_check(fields, record.time):
            event.checks = [check]
    elif record.name in genai_events.MESSAGE_ROLES:
        if record.name == genai_events.CHOICE and genai_events.is_alternative(fields):
            return
        if type(record.body) is str and not as_object(record.body):
            fields["content"] = record.body
        messages = captured(genai_events.read_message_event(record.name, fields))
        if record.name == genai_events.CHOICE:
            exchange.output = messages
            exchange.asked_for_tools = genai_events.asks_for_tools(fields.get("finish_reason"))
        else:
            exchange.input = messages
    else:
        genai_events.read_messages_attributes(fields, exchange, memo)
        if exchange.output and len(exchange.output) > 1:
            exchange.output = first_candidate(exchange.output, fields)
        genai.read_usage(fields, exchange)
        genai.set_tools(exchange, fields.get("gen_ai.tool.definitions"), memo)
    if exchange.input is not None or exchange.output is not None or exchange.instructions:
        event.exchange = exchange


def identify(event: Event) -> str:
    content = (event.start, event.exchange, event.checks, event.context, *filter(None, [event.call]))
    return blake2b(msgspec.msgpack.encode(content, order="deterministic"), digest_size=8).hexdigest()
