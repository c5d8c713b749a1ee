"""Microsoft's Agent Framework, and its forerunners Semantic Kernel and AutoGen."""

from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, without_pseudo_tools
from cleanstretch.ingest.dialects.turns import declare
from cleanstretch.ingest.dialects.values import as_name
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Kind, Message


def refine(span: Span, event: Event, memo: Memo) -> None:
    if call := event.call:
        description = as_name(span.attributes.get("gen_ai.tool.description"))
        target = call.name.removeprefix("transfer_to_").removeprefix("handoff_to_")
        generated = description in (f"Handoff to {target}.", f"Handoff to the {target} agent.")
        if generated or _purpose(call):
            event.kind = Kind.HANDOFF
    elif span.name == "workflow.run":
        declare(event, Kind.WORKFLOW, span.attributes.get("workflow.name"))


def _purpose(call: Call) -> Purpose:
    """`Handoff` is the plugin that Semantic Kernel's orchestration adds."""
    return "control" if call.name.startswith(("Handoff-transfer_to_", "Handoff-complete_task")) else None


def revise(messages: list[Message]) -> list[Message]:
    return without_pseudo_tools(messages, _purpose)
