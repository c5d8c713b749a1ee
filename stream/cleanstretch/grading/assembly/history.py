"""What came before a run: the earlier turns in its first model input, or those that the ledger remembers."""

from collections.abc import Mapping

from msgspec import Struct

from cleanstretch.grading.assembly.merging import same_tool
from cleanstretch.grading.assembly.requests import with_answer
from cleanstretch.grading.assembly.work import ModelWork, RunWork, ToolWork
from cleanstretch.ingest.dialects.text_calls import with_text_calls
from cleanstretch.model.events import CUT_OFF, UNSEEN_PROMPT, Call, Event, Message
from cleanstretch.model.model_inputs import instructions_of, latest
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.calls.written import written_call
from cleanstretch_detectors.gaps import DROPPED_ATTRIBUTES, TRUNCATED, Gap
from cleanstretch_detectors.run import Approval, Step, Utterance


class Said(Struct):
    by_user: bool
    utterance: Utterance


Moment = Said | Step
UNNAMED = "(unnamed)"
REJECTED = Approval("rejected")


class Opening(Struct):
    moments: list[Moment]
    """Earlier turns, then the user's request."""
    model: ModelWork | None
    """The model call whose input held the earlier turns."""
    lost: Gap | None = None
    """Why some of that input is missing, if it is."""
    instructions: list[Message] = []
    """The system prompt of that call, or else of the agent."""
    pending: list[tuple[Call, Call | None]] = []
    """The calls of a response that ends the input, each with its result if it has one. They are not in `moments`."""
    first_calls: list[ToolWork] = []
    """The run's own calls before that model call."""

    @property
    def shows_earlier_calls(self) -> bool:
        answered = sum(answer is not None for _, answer in self.pending)
        return answered > len(self.first_calls) or any(isinstance(moment, Step) for moment in self.moments)


def step_from(call: Call, start: int = 0, end: int = 0) -> Step:
    return Step(
        call.name or UNNAMED,
        call.arguments,
        call.result,
        call.has_arguments,
        call.has_result,
        call.arguments_truncated,
        call.result_truncated,
        call.failed,
        call.error,
        start,
        end,
        approval=REJECTED if call.rejected else None,
        call_id=call.id,
    )


def earlier_step(call: Call) -> Step:
    step = step_from(call)
    step.earlier = step.recovered = True
    return step


def opening_of(work: RunWork, spans: Mapping[str, Event], start: int) -> Opening:
    model, messages = _first_input(work, spans)
    if not messages:
        inputs = (
            agent.span.exchange.input for agent in work.agents if agent.span.exchange and not agent.lane
        )
        messages = next(filter(None, inputs), [])
    # A resumed run makes its call first, and only then shows it to the model.
    first = model or next(iter(work.models), None)
    before = work.sequence[: work.sequence.index(first)] if first else work.sequence
    own = [item for item in before if isinstance(item, ToolWork)]
    earlier, pending = _split_at_last_response(with_text_calls(messages))
    moments = _moments(earlier, start)
    for tool in reversed(own if model else ()):
        if not any(same_tool(request.name, tool.call.name) for request, _ in pending):
            _remove_latest(moments, tool.call)
    dropped = DROPPED_ATTRIBUTES if model and model.span.lossy else None
    lost = TRUNCATED if messages[-1:] == [CUT_OFF] else dropped
    instructions = _instructions(work, model, spans)
    if instructions and any(map(says_more, messages)):
        instructions = [*instructions, UNSEEN_PROMPT]
    return Opening(moments, model, lost, instructions, pending, own)


def says_more(message: Message) -> bool:
    """Whether the user told the model more than the message's text."""
    return message.role == "user" and (message.truncated or message.has_attachment)


def _instructions(work: RunWork, model: ModelWork | None, spans: Mapping[str, Event]) -> list[Message]:
    if model and (given := instructions_of(model.exchange, spans)):
        return given
    on_agents = (agent.span.exchange for agent in work.agents if not agent.lane)
    return next(filter(None, (instructions_of(one, spans) for one in on_agents if one)), [])


def _first_input(work: RunWork, spans: Mapping[str, Event]) -> tuple[ModelWork | None, list[Message]]:
    """A router or a guardrail may go first and see only the request, so look on until the agent acts."""
    first: tuple[ModelWork | None, list[Message]] = (None, [])
    for model in [model for model in work.models[:8] if not model.lane]:
        messages = latest(model.exchange, spans)
        if any(message.role == "tool" for message in messages):
            return model, messages
        if not first[1]:
            first = (model, messages)
        output = model.exchange.output
        if output is None or any(message.calls or written_call(message.text) for message in output):
            break
    return first


def _split_at_last_response(messages: list[Message]) -> tuple[list[Message], list[tuple[Call, Call | None]]]:
    """If only results follow the last response: the input without them, and that response's calls."""
    end = len(messages)
    while end and messages[end - 1].role == "tool":
        end -= 1
    # Some formats give each call of a response a message of its own.
    first = end
    while first and messages[first - 1].role == "assistant" and messages[first - 1].calls:
        first -= 1
    if first == end:
        return messages, []
    answers: dict[str, list[Call]] = {}
    for message in messages[end:]:
        for answer in message.calls:
            answers.setdefault(answer.id, []).append(answer)
    pending: list[tuple[Call, Call | None]] = []
    for message in messages[first:end]:
        for request in message.calls:
            found = answers.get(request.id) or answers.get("")
            pending.append((request, found.pop(0) if found else None))
    words = [Message("assistant", message.text) for message in messages[first:end]]
    unasked = Message("tool", calls=[answer for found in answers.values() for answer in found])
    return [*messages[:first], *words, unasked], pending


def _moments(messages: list[Message], start: int) -> list[Moment]:
    last_reply = max((index for index, message in enumerate(messages) if message.role != "user"), default=-1)
    moments: list[Moment] = []
    asked: dict[str, list[Call]] = {}
    for index, message in enumerate(messages):
        if message.text and message.role != "tool":
            utterance = Utterance(message.text, start, earlier=index <= last_reply)
            moments.append(Said(message.role == "user", utterance))
        if message.role == "assistant" and message.calls:
            for call in message.calls:
                asked.setdefault(call.id, []).append(call)
        elif message.role == "tool":
            for answer in message.calls:
                waiting = asked.get(answer.id) or asked.get("")
                moments.append(earlier_step(with_answer(waiting.pop(0), answer) if waiting else answer))
    return moments


def _remove_latest(moments: list[Moment], call: Call) -> None:
    for index in reversed(range(len(moments))):
        moment = moments[index]
        if isinstance(moment, Said):
            if moment.by_user and moment.utterance.earlier:
                return
        elif moment.call_id == call.id if call.id and moment.call_id else same_tool(moment.tool, call.name):
            del moments[index]
            return


def remembered(turn: Receipt) -> list[Moment]:
    """An earlier run's receipt as context for a later one."""
    placed: list[tuple[int, int, Moment]] = [
        (message.before_step, 0, Said(message.role == "user", Utterance(message.text, turn.start_ns, True)))
        for message in turn.messages
    ]
    for stored in turn.steps:
        step = Step(
            stored.tool,
            stored.arguments,
            stored.result,
            has_arguments="arguments" not in stored.missing,
            has_result="result" not in stored.missing,
            arguments_truncated="arguments" in stored.truncated,
            result_truncated="result" in stored.truncated,
            failed=stored.status in ("error", "denied") or stored.error != "",
            error=stored.error,
            start=stored.start_ns,
            end=stored.end_ns,
            draft=stored.draft,
            earlier=True,
            recovered=stored.recovered,
        )
        placed.append((stored.index, 1, step))
    return [entry[2] for entry in sorted(placed, key=lambda entry: entry[:2])]
