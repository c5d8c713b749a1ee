"""Home-made attributes, as the policy's mapping names them. They come before any convention's."""

from typing import Any

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.calls import mark_failed, set_arguments, set_result
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.turns import loose_messages
from cleanstretch.ingest.dialects.values import as_name, as_word, is_true
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Event, Exchange, Kind
from cleanstretch.model.policy.mapping import AttributeMapping

_NO_ERROR = ("false", "0", "no", "none", "null", "ok", "success")


def read(mapping: AttributeMapping, span: Span, event: Event, memo: Memo) -> None:
    def get(key: str | None) -> Any:
        return span.attributes.get(key) if key else None

    if tool := as_name(get(mapping.tool)):
        event.kind, event.name, event.exchange = Kind.TOOL, "", None
        event.call = event.call or genai.read_call(span)
        event.call.name = tool
    error = get(mapping.error)
    failed = bool(error) and as_word(error) not in _NO_ERROR
    event.failed |= failed
    if call := event.call:
        set_arguments(call, get(mapping.arguments))
        if (result := get(mapping.result)) is not None:
            set_result(call, result)
        if failed:
            mark_failed(call, None if is_true(error) else error)
        return
    if (agent := as_name(get(mapping.agent))) and event.kind in (Kind.OTHER, Kind.AGENT, Kind.WORKFLOW):
        event.kind, event.name = Kind.AGENT, agent
    request = loose_messages(get(mapping.request), "user", memo)
    answer = loose_messages(get(mapping.answer), "assistant", memo)
    if request or answer:
        event.kind = event.kind or Kind.WORKFLOW
        event.exchange = exchange = event.exchange or Exchange()
        exchange.input, exchange.output = request or exchange.input, answer or exchange.output
