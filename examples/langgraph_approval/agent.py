"""A LangGraph agent that pauses before a refund, and tells cleanstretch what the approver decided.

The model is scripted, so this needs no key. README.md says how to run it.
"""

import argparse
import json
import os
import uuid
from urllib import request

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

APPROVER = "payments-lead"


@tool
def get_order(order_id: str) -> dict:
    """Look up an order."""
    return {"order_id": order_id, "status": "paid", "total": 80}


@tool
def refund_order(order_id: str, amount: int) -> dict:
    """Refund an order."""
    return {"order_id": order_id, "status": "refunded", "amount": amount}


class ScriptedModel(BaseChatModel):
    """Stands where your chat model would. A `blind` one refunds without reading the order."""

    blind: bool = False

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self._reply_to(messages[-1]))])

    def _reply_to(self, last):
        if last.name == "refund_order" and last.status == "error":
            return AIMessage("I could not refund order A100, because the refund was not approved.")
        if last.name == "refund_order":
            return AIMessage(f"I have refunded {json.loads(last.content)['amount']} for order A100.")
        if last.name == "get_order" or self.blind:
            name, arguments = "refund_order", {"order_id": "A100", "amount": 80}
        else:
            name, arguments = "get_order", {"order_id": "A100"}
        return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": uuid.uuid4().hex}])


def build_graph(model):
    def think(state):
        return {"messages": [model.invoke(state["messages"])]}

    def act(state):
        (call,) = state["messages"][-1].tool_calls
        if call["name"] == "get_order":
            return {"messages": [get_order.invoke(call)]}
        # The graph stops here. On resume the node runs again, and `interrupt` returns the answer.
        answer = interrupt(call)
        if answer["decision"] == "rejected":
            refusal = "Error: the approver rejected this call."
            return {
                "messages": [ToolMessage(refusal, name=call["name"], tool_call_id=call["id"], status="error")]
            }
        edited = call | {"args": call["args"] | answer["changes"]}
        return {"messages": [refund_order.invoke(edited)]}

    graph = StateGraph(MessagesState).add_node(think).add_node(act)
    graph.add_edge(START, "think").add_edge("act", "think")
    graph.add_conditional_edges("think", lambda state: "act" if state["messages"][-1].tool_calls else END)
    return graph.compile(checkpointer=InMemorySaver(), name="refund-agent")


def post_decision(web_url, trace_id, call, answer):
    body = {"tool": call["name"], "call_id": call["id"], "decision": answer["decision"], "by": answer["by"]}
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("CLEANSTRETCH_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    post = request.Request(f"{web_url}/api/runs/{trace_id}/approval", json.dumps(body).encode(), headers)
    request.urlopen(post, timeout=10).close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decision", choices=["approved", "edited", "rejected"])
    parser.add_argument("--record", choices=["span", "api", "nowhere"], default="span")
    parser.add_argument("--blind", action="store_true", help="refund without reading the order first")
    parser.add_argument("--otlp", default="http://127.0.0.1:4318")
    parser.add_argument("--web", default="http://127.0.0.1:4319")
    options = parser.parse_args()

    resource = Resource.create({"service.name": "refund-agent", "deployment.environment.name": "staging"})
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{options.otlp}/v1/traces")))
    LangChainInstrumentor().instrument(tracer_provider=provider)

    graph = build_graph(ScriptedModel(blind=options.blind))
    thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
    tracer = provider.get_tracer("refunds")

    def invoke(graph_input, metadata=None):
        """Each invocation is a run. A span around it gives its trace id."""
        with tracer.start_as_current_span("request") as span:
            state = graph.invoke(graph_input, thread | {"metadata": metadata or {}})
            return state, f"{span.get_span_context().trace_id:032x}"

    paused, paused_id = invoke({"messages": [HumanMessage("Please refund order A100.")]})
    changes = {"amount": 40} if options.decision == "edited" else {}
    answer = {"decision": options.decision, "by": APPROVER, "changes": changes}
    call = paused["__interrupt__"][0].value
    if options.record == "api":
        post_decision(options.web, paused_id, call, answer)
    # The metadata reaches every span of the run. The id says which call the decision is about.
    decision = {
        "cleanstretch.approval.decision": answer["decision"],
        "cleanstretch.approval.by": answer["by"],
        "cleanstretch.approval.call_id": call["id"],
    }
    finished, resumed_id = invoke(Command(resume=answer), decision if options.record == "span" else None)
    provider.shutdown()
    print(finished["messages"][-1].content)
    print(f"Paused:  {options.web}/runs/{paused_id}")
    print(f"Resumed: {options.web}/runs/{resumed_id}")


if __name__ == "__main__":
    main()
