"""LangChain and LangGraph. OpenInference calls any run an agent whose name has "agent" in it."""

import re

from cleanstretch.ingest.dialects import openinference
from cleanstretch.ingest.dialects.approvals import add_decision
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, without_pseudo_tools
from cleanstretch.ingest.dialects.reprs import parse_repr
from cleanstretch.ingest.dialects.turns import declare, demote
from cleanstretch.ingest.dialects.values import as_list, as_name, as_object, bounded, first
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Kind, Message
from cleanstretch_detectors.run import Decision

_GRAPH_INTEGRATIONS = ("langgraph", "langchain_create_agent", "deepagents")
_OUT_OF_STEPS = ("Sorry, need more steps to process this request.", "Agent stopped due to ")
_HANDOFF_NAMES = ("transfer_to_", "transfer_back_to_")
_HANDOFF_RESULT = "Successfully transferred "
_INPUTS = ("input.value", "traceloop.entity.input")
_RESUMES = re.compile(r"""\{(?:"inputs": \{)?"graph": null, "update": """)
_CONSENTS = ("approve", "accept", "edit")
"""Words for approval in the approval middleware, and in the older `HumanResponse`."""
_REFUSALS = ("reject", "ignore")
_INTERRUPT = re.compile(r"Interrupt\(value=(\{.*?\}), (?:id|resumable|response_schema)=")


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
    if event.kind in (Kind.AGENT, Kind.WORKFLOW):
        given = first(attributes, _INPUTS)
        if type(given) is str and _RESUMES.match(given):
            command = as_object(given)
            event.resumed_with = _answer_in(as_object(command.get("inputs", command)).get("resume"))
    for each in span.events:
        message = each.attributes.get("exception.message")
        if type(message) is str and message.startswith("(Interrupt(value={"):
            _read_interrupt(message, event)


def _answer_in(resume: object) -> Decision | None:
    """The decision that a resume value gives for the waiting calls.

    A graph's own answers, such as "yes", are not read.
    """
    answers = [resume]
    for _ in range(2):  # by interrupt id, and then in a list
        answers = [inner for answer in answers for inner in _opened(answer)]
    kinds = [as_name(answer.get("type")) for answer in answers if type(answer) is dict]
    if any(kind in _CONSENTS for kind in kinds):
        return "edited" if set(kinds) == {"edit"} else "approved"
    return "rejected" if kinds and all(kind in _REFUSALS for kind in kinds) else None


def _opened(answer: object) -> list[object]:
    if type(answer) is dict and "type" not in answer:
        return as_list(answer["decisions"]) if "decisions" in answer else list(answer.values())
    return answer if type(answer) is list else [answer]


def _read_interrupt(message: str, event: Event) -> None:
    """The middleware's interrupt lists the calls that it asks about. The response's other calls are not."""
    match = _INTERRUPT.match(message, 1)
    value = as_object(parse_repr(match[1])) if match else {}
    requests = [value] if value.get("type") == "tool_approval" else as_list(value.get("action_requests"))
    for request in map(as_object, requests):
        arguments, cut = bounded(request.get("args"))
        add_decision(
            event,
            as_name(request.get("name")),
            None,
            as_name(request.get("tool_call_id")),
            None if cut else arguments,
        )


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
