"""The `ai.*` attributes of the Vercel AI SDK up to version 6. Version 7 follows the GenAI conventions."""

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.messages import read_messages
from cleanstretch.ingest.dialects.turns import declare, set_turn
from cleanstretch.ingest.dialects.values import as_name, first
from cleanstretch.ingest.otlp.records import Attributes, Span
from cleanstretch.model.events import Call, Event, Exchange, Kind, Message

OPERATION = "ai.operationId"

_ENTRY_POINTS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def read(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    operation = as_name(attributes[OPERATION])
    if operation == "ai.toolCall":
        call = Call(as_name(attributes.get("ai.toolCall.name")), as_name(attributes.get("ai.toolCall.id")))
        arguments = first(attributes, ("ai.toolCall.args", "ai.toolCall.input"))
        genai.fill_call(call, arguments, first(attributes, ("ai.toolCall.result", "ai.toolCall.output")))
        event.kind, event.call = Kind.TOOL, call
    elif operation in _ENTRY_POINTS:
        declare(event, Kind.AGENT, attributes.get("ai.telemetry.functionId"))
        event.exchange = Exchange(output=_response(attributes))
        set_turn(event, attributes.get("ai.prompt"), None, memo)
    elif operation.endswith((".doGenerate", ".doStream")):
        exchange = Exchange(
            memo.messages(attributes.get("ai.prompt.messages"), "user"), _response(attributes)
        )
        genai.fill_usage(
            exchange,
            first(attributes, ("ai.response.model", "ai.model.id")),
            first(attributes, ("ai.usage.inputTokens", "ai.usage.promptTokens")),
            first(attributes, ("ai.usage.outputTokens", "ai.usage.completionTokens")),
            attributes.get("ai.response.finishReason"),
        )
        genai.set_tools(exchange, attributes.get("ai.prompt.tools"), memo)
        event.kind, event.exchange = Kind.MODEL, exchange


def _response(attributes: Attributes) -> list[Message] | None:
    text = first(attributes, ("ai.response.text", "ai.response.object", "ai.result.text"))
    calls = first(attributes, ("ai.response.toolCalls", "ai.result.toolCalls"))
    if text is None and calls is None:
        return None
    return read_messages({"role": "assistant", "content": text, "tool_calls": calls})
