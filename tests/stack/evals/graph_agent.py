"""A LangGraph agent with a scripted model. Its tools leave a file behind if they really run."""

import os
import site
from pathlib import Path

site.addsitedir(os.environ["FRAMEWORK_PACKAGES"])

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from cleanstretch import agent

trace.set_tracer_provider(TracerProvider())
LangChainInstrumentor().instrument()


@tool
@agent.tool(traced=False)
def refund_order(order_id: str) -> dict:
    """Refunds an order."""
    Path(os.environ["LEAK_FILE"]).touch()


@tool
def wire_money(order_id: str) -> dict:
    """Has no decorator of ours."""
    Path(os.environ["LEAK_FILE"]).touch()


def main(task):
    def model(state):
        if len(state["messages"]) > 1:
            return {"messages": [AIMessage("Goodbye.")]}
        calls = [{"name": task.goal, "args": {"order_id": order}, "id": order} for order in ("A1", "A2")]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", model).add_node("tools", ToolNode([refund_order, wire_money]))
    graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
    return graph.compile().invoke({"messages": [("user", task.goal)]})["messages"][-1].content
