"""Pydantic AI, in every version of its instrumentation format."""

from cleanstretch.ingest.dialects import genai, genai_events
from cleanstretch.ingest.dialects.approvals import add_decision
from cleanstretch.ingest.dialects.calls import RETRY_ENDINGS
from cleanstretch.ingest.dialects.frameworks import replace_output
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, without_pseudo_tools
from cleanstretch.ingest.dialects.turns import declare, demote, set_turn
from cleanstretch.ingest.dialects.values import as_list, as_name, as_object, first, is_true
from cleanstretch.ingest.otlp.records import Attributes, Span, SpanEvent
from cleanstretch.model.events import Call, Event, Exchange, Kind, Message
from cleanstretch_detectors.run import Approval


def refine(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    for each in span.events:
        if each.name == "pydantic_ai.approval.decision":
            _read_decision(each.attributes, attributes, event)
    if call := event.call:
        genai.fill_call(call, attributes.get("tool_arguments"), attributes.get("tool_response"))
        event.paused = "pydantic_ai.tool.deferral.name" in attributes
        if _purpose(call) or as_name(attributes.get("logfire.msg")).startswith("running output function"):
            demote(event)
    elif event.kind is Kind.MODEL and event.exchange:
        _refine_generation(attributes, event.exchange, memo)
    elif event.kind is Kind.AGENT or "agent_name" in attributes:
        declare(event, Kind.AGENT, event.name or attributes.get("agent_name"))
        set_turn(event, None, first(attributes, ("pydantic_ai.all_messages", "final_result")), memo)
        _read_deferral(attributes.get("final_result"), event)


def _read_decision(decision: Attributes, span: Attributes, event: Event) -> None:
    approved = is_true(decision.get("pydantic_ai.approval.approved"))
    approval = Approval(
        "approved" if approved else "rejected", as_name(span.get("pydantic_ai.approval.answered_by"))
    )
    tool, call_id = as_name(decision.get("gen_ai.tool.name")), as_name(decision.get("gen_ai.tool.call.id"))
    add_decision(event, tool, approval, call_id)


def _read_deferral(result: object, event: Event) -> None:
    """A run that pauses returns the calls that wait, for an approver or for another program."""
    if type(result) is str and result.startswith('{"calls":') and '"approvals":' in result:
        event.paused = True
        for call in map(as_object, as_list(as_object(result).get("approvals"))):
            add_decision(event, as_name(call.get("tool_name")), None, as_name(call.get("tool_call_id")))


def _refine_generation(attributes: Attributes, exchange: Exchange, memo: Memo) -> None:
    if listed := attributes.get("events"):  # format 1
        events = [
            SpanEvent(as_name(each.get("event.name")), 0, each) for each in map(as_object, as_list(listed))
        ]
        genai_events.read_span_events(events, exchange, memo)
    parameters = attributes.get("model_request_parameters")
    if exchange.output and type(parameters) is str and '"output_tools":[]' not in parameters:
        tools = as_list(as_object(parameters).get("output_tools"))
        names = {as_name(as_object(tool).get("name")) for tool in tools}
        output = without_pseudo_tools(exchange.output, lambda call: "answer" if call.name in names else None)
        replace_output(exchange, output)


def _purpose(call: Call) -> Purpose:
    """A structured answer is asked for as a tool, by default of this name."""
    return "answer" if call.name.startswith("final_result") else None


def revise(messages: list[Message]) -> list[Message]:
    """A request to correct an answer comes under the user's role."""
    own = [each for each in messages if each.role != "user" or not each.text.endswith(RETRY_ENDINGS[0])]
    return without_pseudo_tools(own, _purpose)
