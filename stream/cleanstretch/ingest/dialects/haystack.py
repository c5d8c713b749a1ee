"""Haystack's own `haystack.*` attributes."""

from typing import Any

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.calls import mark_failed
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.turns import set_turn
from cleanstretch.ingest.dialects.values import as_count, as_list, as_name, as_object, is_true
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Exchange, Kind

_STEP = "haystack.agent.step"


def read(span: Span, event: Event, memo: Memo) -> None:
    get = span.attributes.get
    if span.name == "haystack.agent.run":
        event.kind = Kind.AGENT
        set_turn(event, get("haystack.agent.input"), get("haystack.agent.output"), memo)
        steps, limit = as_count(get("haystack.agent.steps_taken")), as_count(get("haystack.agent.max_steps"))
        output = event.exchange and event.exchange.output
        event.exhausted = bool(steps and steps == limit and output and output[-1].role == "tool")
    elif span.name in ("haystack.pipeline.run", "haystack.async_pipeline.run"):
        event.kind = Kind.WORKFLOW
    elif "haystack.tool.name" in span.attributes:
        event.kind, event.call = Kind.TOOL, (call := Call(name=as_name(get("haystack.tool.name"))))
        genai.fill_call(call, get(f"{_STEP}.tool.input"), get(f"{_STEP}.tool.output"))
        if is_true(get("haystack.tool.error")):
            mark_failed(call)
    elif span.name == f"{_STEP}.llm":
        _read_generation(event, get(f"{_STEP}.llm.input"), get(f"{_STEP}.llm.output"), memo)
    elif as_name(get("haystack.component.type")).endswith("ChatGenerator"):
        _read_generation(event, get("haystack.component.input"), get("haystack.component.output"), memo)


def _read_generation(event: Event, request: Any, response: Any, memo: Memo) -> None:
    replies = as_list(as_object(response).get("replies"))
    exchange = Exchange(memo.messages(request, "user") or None, memo.messages(replies or None, "assistant"))
    meta = as_object(as_object(replies[0]).get("meta")) if replies else {}
    usage = as_object(meta.get("usage"))
    tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
    genai.fill_usage(exchange, meta.get("model"), *tokens, meta.get("finish_reason"))
    genai.set_tools(exchange, as_object(request).get("tools"), memo)
    event.kind, event.exchange = Kind.MODEL, exchange
