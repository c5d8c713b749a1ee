"""A refund agent's run as an OTLP/JSON request, in the GenAI conventions."""

import json
import time

from tests.support.otlp_requests import traces

POLICY = """
version: 1
agents:
  support-agent:
    tools:
      get_order: {effect: read}
      refund_order: {effect: irreversible, verify: {by: [get_order], match: [order_id]}}
"""
TOP = "f" * 16


def attributes(values):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
    return [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]


def spans_in(request):
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"]


def refund_request(number, *, blind=False, conversation="", order="A100", said="", result=None):
    """Its last span is the agent's. `said` is added to both the user's message and the answer."""
    start = time.time_ns() - 60 * 10**9
    tools = ["refund_order"] if blind else ["get_order", "refund_order"]

    def span(span_id, first, last, values, **more):
        times = {"startTimeUnixNano": start + first * 10**9, "endTimeUnixNano": start + last * 10**9}
        return {
            "traceId": f"{number:032x}",
            "spanId": span_id,
            **times,
            "attributes": attributes(values),
            **more,
        }

    def message(role, text):
        return [{"role": role, "parts": [{"type": "text", "content": f"{text} {said}"}]}]

    calls = [
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.arguments": {"order_id": order},
            "gen_ai.tool.call.result": result or {"status": "ok"},
        }
        for tool in tools
    ]
    agent = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "support-agent",
        "gen_ai.conversation.id": conversation,
        "gen_ai.input.messages": message("user", "Refund my order."),
        "gen_ai.output.messages": message("assistant", "That is all."),
    }
    return traces(
        *(
            span(f"{9 - at:016x}", 2 * at + 1, 2 * at + 2, call, parentSpanId=TOP)
            for at, call in enumerate(calls)
        ),
        span(TOP, 0, 9, agent),
    )
