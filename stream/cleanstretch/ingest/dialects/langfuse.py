"""The `langfuse.observation.*` attributes of Langfuse's SDKs."""

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.calls import mark_failed, name_arguments
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.turns import declare, loose_messages, set_turn
from cleanstretch.ingest.dialects.values import as_object, as_word, first
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Event, Kind

TYPE = "langfuse.observation.type"


def read(span: Span, event: Event, memo: Memo) -> None:
    get = span.attributes.get
    kind, request, response = (
        as_word(get(TYPE)),
        get("langfuse.observation.input"),
        get("langfuse.observation.output"),
    )
    event.failed = as_word(get("langfuse.observation.level")) == "error"
    if kind == "tool":
        event.kind, event.call = Kind.TOOL, (call := genai.read_call(span))
        genai.fill_call(call, request, response)
        name_arguments(call, None)
        if event.failed:
            mark_failed(call, get("langfuse.observation.status_message"))
    elif kind == "generation":
        event.kind, event.exchange = Kind.MODEL, (exchange := genai.read_generation(span, memo))
        exchange.input = exchange.input or loose_messages(request, "user", memo)
        exchange.output = exchange.output or loose_messages(response, "assistant", memo)
        usage = as_object(get("langfuse.observation.usage_details"))
        genai.fill_usage(
            exchange,
            get("langfuse.observation.model.name"),
            first(usage, ("input", "input_tokens", "prompt_tokens")),
            first(usage, ("output", "output_tokens", "completion_tokens")),
        )
    elif kind == "agent":
        declare(event, Kind.AGENT, span.name)
        set_turn(event, request, response, memo)
    else:
        genai.read(span, event, memo)
