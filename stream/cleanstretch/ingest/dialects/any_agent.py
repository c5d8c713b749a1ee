"""Mozilla's any-agent, which has names of its own for content and adds a tool for the final answer."""

from cleanstretch.ingest.dialects import genai
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.messages import read_messages, said
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, without_pseudo_tools
from cleanstretch.ingest.dialects.values import as_list
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Kind

ARGUMENTS = "gen_ai.tool.args"
OUTPUT = "gen_ai.output"


def read(span: Span, event: Event, memo: Memo) -> None:
    attributes = span.attributes
    operation, output = attributes.get(genai.OPERATION), attributes.get(OUTPUT)
    if operation == "execute_tool":
        call = genai.read_call(span)
        genai.fill_call(call, attributes.get(ARGUMENTS), output)
        if not _purpose(call):
            event.kind, event.call = Kind.TOOL, call
    elif operation == "call_llm":
        event.kind, event.exchange = Kind.MODEL, (exchange := genai.read_generation(span, memo))
        requests = [item for item in as_list(output) if type(item) is dict and "tool.name" in item]
        if requests:
            asked = read_messages({"role": "assistant", "tool_calls": requests})
            exchange.output = without_pseudo_tools(asked, _purpose)
        elif output is not None:
            exchange.output = [said("assistant", output)]
    else:
        genai.read(span, event, memo)


def _purpose(call: Call) -> Purpose:
    return "answer" if call.name in ("final_answer", "final_output") else None
