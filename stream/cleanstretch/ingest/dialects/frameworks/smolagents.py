"""smolagents, which writes calls and results into the history as prose, and answers through a tool."""

from msgspec.structs import replace

from cleanstretch.ingest.dialects.calls import mark_failed, set_result
from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.parts import read_request
from cleanstretch.ingest.dialects.pseudo_tools import Purpose, without_pseudo_tools
from cleanstretch.ingest.dialects.turns import demote
from cleanstretch.ingest.dialects.values import parsed
from cleanstretch.ingest.otlp.records import Span
from cleanstretch.model.events import Call, Event, Message

_PURPOSES: dict[str, Purpose] = {"final_answer": "answer", "python_interpreter": "control"}
_CALLS, _OBSERVATION, _ERROR = "Calling tools:\n", "Observation:\n", "Error:\n"


def refine(span: Span, event: Event, memo: Memo) -> None:
    if event.call and event.call.name == "final_answer":
        demote(event)


def revise(messages: list[Message]) -> list[Message]:
    kept: list[Message] = []
    requests: list[Call] = []
    for message in messages:
        text = message.calls[0].result if message.role == "tool" and message.calls else message.text
        if type(text) is not str:
            kept.append(message)
        elif message.role == "assistant":
            kept.append(message := _spoken(message))
            requests = message.calls
        elif (report := text.partition("\n")[2] if text.startswith("Call id: ") else text).startswith(
            (_OBSERVATION, _ERROR)
        ):
            kept.append(Message("tool", calls=_results(report, requests)))
            requests = []
        else:
            kept.append(replace(message, text=message.text.removeprefix("New task:\n")))
    said = [message for message in kept if message.text or message.calls or message.truncated]
    return without_pseudo_tools(said, lambda call: _PURPOSES.get(call.name))


def _spoken(message: Message) -> Message:
    text, _, listing = message.text.partition(_CALLS)
    listed = parsed(listing)
    requests = [read_request(each) for each in listed if type(each) is dict] if type(listed) is list else []
    is_program = "<code>" in text or "```py" in text  # a CodeAgent's thought and code, which no user sees
    return replace(message, text="" if is_program else text, calls=message.calls or requests)


def _results(report: str, requests: list[Call]) -> list[Call]:
    """One report covers all the calls of a step: a line each, or one error."""
    body = report.partition("\n")[2]
    results = [Call(request.name, request.id) for request in requests] or [Call()]
    bodies = [body] if len(results) == 1 else body.strip().split("\n")
    if len(bodies) == len(results):
        for result, text in zip(results, bodies, strict=True):
            set_result(result, text)
    if report.startswith(_ERROR) and len(results) == 1:
        mark_failed(results[0])
    return results
