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
from cleanstretch_detectors.run import Step, Utterance


class Said(Struct):
    by_user: bool
    utterance: Utterance


Moment = Said | Step


class Opening(Struct):
    moments: list[Moment]
    """Earlier turns, then the user's request."""
    model: ModelWork | None
    """The model call whose input they came from."""
    lost: Gap | None = None
    """Why some of that input is missing, if it is."""
    instructions: list[Message] = []
    """The system prompt of that call, or else of the agent."""

    @property
    def shows_earlier_calls(self) -> bool:
        return any(isinstance(moment, Step) for moment in self.moments)


def step_from(call: Call, start: int = 0, end: int = 0) -> Step:
    return Step(
        call.name or "(unnamed)",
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
        call_id=call.id,
    )


def opening_of(work: RunWork, spans: Mapping[str, Event], start: int) -> Opening:
    model, messages = _first_input(work, spans)
    if not messages:
        inputs = (
            agent.span.exchange.input for agent in work.agents if agent.span.exchange and not agent.lane
        )
        messages = next(filter(None, inputs), [])
    # A resumed run makes its call first, and only then shows it to the model.
    own = work.sequence[: work.sequence.index(model)] if model else []
    moments = _moments(
        with_text_calls(messages), [item.call for item in own if isinstance(item, ToolWork)], start
    )
    dropped = DROPPED_ATTRIBUTES if model and model.span.lossy else None
    lost = TRUNCATED if messages[-1:] == [CUT_OFF] else dropped
    instructions = _instructions(work, model, spans)
    if instructions and any(map(says_more, messages)):
        instructions = [*instructions, UNSEEN_PROMPT]
    return Opening(moments, model, lost, instructions)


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


def _moments(messages: list[Message], own: list[Call], start: int) -> list[Moment]:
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
                step = step_from(with_answer(waiting.pop(0), answer) if waiting else answer)
                step.earlier = step.recovered = True
                moments.append(step)
    for call in reversed(own):
        _remove_latest(moments, call)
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
