"""LangChain and LangGraph. OpenInference calls any run an agent whose name has "agent" in it."""

from cleanstretch.ingest.dialects import openinference
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, without_pseudo_tools
from cleanstretch.ingest.dialects.turns import declare, demote
from cleanstretch.ingest.dialects.values import as_name, as_object, first
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Kind, Message

_GRAPH_INTEGRATIONS = ("langgraph", "langchain_create_agent", "deepagents")
_OUT_OF_STEPS = ("Sorry, need more steps to process this request.", "Agent stopped due to ")
_HANDOFF_NAMES = ("transfer_to_", "transfer_back_to_")
_HANDOFF_RESULT = "Successfully transferred "


def refine(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    if call := event.call:
        call.id = call.id or as_name(as_object(attributes.get("metadata")).get("lc_tool_call_id"))
        description = as_name(first(attributes, ("tool.description", "gen_ai.tool.description")))
        if call.name.startswith(_HANDOFF_NAMES) and description.startswith("Ask agent '"):
            event.kind = Kind.HANDOFF
    elif attributes.get(openinference.KIND) in ("AGENT", "CHAIN"):
        kind = _kind_of_run(span, event)
        if kind is Kind.OTHER:
            demote(event)
        else:
            declare(event, kind, span.name)
            openinference.read_turn(span, event, memo)
    if event.kind is not Kind.MODEL and event.exchange and event.exchange.output:
        event.exhausted = event.exchange.output[-1].text.startswith(_OUT_OF_STEPS)


def _kind_of_run(span: Span, event: Event) -> Kind:
    metadata = as_object(span.attributes.get("metadata"))
    node = metadata.get("langgraph_node")
    if span.name == node:
        return Kind.OTHER
    if span.name in (metadata.get("lc_agent_name"), "AgentExecutor"):
        return Kind.AGENT
    if span.name == "LangGraph":
        return Kind.WORKFLOW
    if node is not None:
        return Kind.OTHER
    if event.kind is Kind.AGENT and not span.name.startswith("Runnable") and not span.name.endswith("Parser"):
        return Kind.AGENT
    is_graph = metadata.get("ls_integration") in _GRAPH_INTEGRATIONS
    return Kind.WORKFLOW if is_graph or not span.parent_id else Kind.OTHER


def revise(messages: list[Message]) -> list[Message]:
    """The supervisor and swarm libraries leave their handoffs in the history."""
    results = [call for message in messages if message.role == "tool" for call in message.calls]
    handoffs = {
        call.id for call in results if type(call.result) is str and call.result.startswith(_HANDOFF_RESULT)
    }

    def purpose(call: Call) -> Purpose:
        return "control" if call.id in handoffs and call.name.startswith(_HANDOFF_NAMES) else None

    return without_pseudo_tools(messages, purpose) if handoffs else messages
