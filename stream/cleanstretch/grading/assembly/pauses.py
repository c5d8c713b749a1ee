"""Finds what a run resumes: the calls that were asked for before it began, and the run that paused for them."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from cleanstretch.grading.assembly.history import Moment, Opening, Said, earlier_step, remembered, step_from
from cleanstretch.grading.assembly.merging import same_tool
from cleanstretch.grading.assembly.requests import with_answer
from cleanstretch.grading.assembly.work import RunWork
from cleanstretch.model.events import REJECTION, Call
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.run import Approval, Step
from cleanstretch_detectors.values import canonical

PAUSE_TURNS = 4
"""How many turns back a paused run is looked for. The user may chat on while a call waits."""
_COMPARED = 64
"""The most waiting calls that are compared with a call that has no id to match."""


class Waiting(Struct, eq=False):
    """A call that was asked for, and had not run."""

    call: Call
    held: bool = True
    """It was put before the approver. The other calls of its response only waited with it."""
    approval: Approval | None = None
    """The decision that was recorded on the paused run, if any."""
    answer: Step | None = None
    """What the model was later shown in the place of its result."""
    proposal: Step | None = None
    """The call's step, if the pause happened in this same run."""


class WaitingCalls:
    def __init__(self, calls: Iterable[Waiting] = ()) -> None:
        self.left: dict[Waiting, None] = {}
        self._by_id: dict[str, Waiting] = {}
        for waiting in calls:
            self.add(waiting)

    def add(self, waiting: Waiting) -> None:
        self.left[waiting] = None
        if waiting.call.id:
            self._by_id[waiting.call.id] = waiting

    def find(self, call: Call, *, asked_again: bool = False) -> Waiting | None:
        """By id, else by arguments, else by name. A call that is `asked_again` has a new id."""
        if (found := self._by_id.get(call.id)) in self.left:
            return found
        alike = [
            one
            for one, _ in zip(self.left, range(_COMPARED), strict=False)
            if same_tool(one.call.name, call.name) and (asked_again or not (call.id and one.call.id))
        ]
        equal = (one for one in alike if same_arguments(one.call.arguments, call.arguments))
        return next(equal, None if asked_again or not alike else alike[0])

    def take(self, call: Call, *, asked_again: bool = False) -> Waiting | None:
        if found := self.find(call, asked_again=asked_again):
            del self.left[found]
        return found


def same_arguments(one: Any, other: Any) -> bool:
    return canonical(one) == canonical(other)


class Resumption(Struct):
    moments: list[Moment]
    """What the agent had seen when it asked for the waiting calls."""
    waiting: WaitingCalls
    """The waiting calls that this run did not start by making."""
    resumed: dict[str, Waiting] = {}
    """The waiting calls that it did start by making, by their new span ids."""
    withheld: list[Step] = []
    """Results of the other calls of that response. The model sees them only with those of the resumed ones."""
    turn: Receipt | None = None
    """The run that left them waiting."""
    ran_unseen: list[Step] = []
    """Waiting calls that have a result in the history, and no span: another program ran them."""
    certain: bool = False
    """This run is known to resume `turn`, and is not merely the next in its conversation."""


def may_resume(opening: Opening, work: RunWork) -> bool:
    """False for the usual turn, which begins with the user's words and carries no decision."""
    return bool(opening.pending or opening.first_calls or _is_decided(work)) or not _has_request(opening)


def resumption_of(opening: Opening, work: RunWork, turns: list[Receipt]) -> Resumption:
    """What this run resumes, if anything. `turns` are the conversation's earlier ones, oldest first."""
    turn, certain = _paused_turn(opening, work, turns[-PAUSE_TURNS:]) if turns else (None, False)
    shown = opening.shows_earlier_calls
    if turn is None and not opening.pending:
        return Resumption(_moments(opening, turns, shown), WaitingCalls())

    waiting = WaitingCalls(
        Waiting(request, turn is None, answer=earlier_step(with_answer(request, answer)) if answer else None)
        for request, answer in opening.pending
    )
    if turn:
        _add_proposals(waiting, turn)
    if turn and not shown and any(waiting.find(tool.call) for tool in opening.first_calls):
        turns = [_without_siblings(one, waiting) if one is turn else one for one in turns]
    resumed = {tool.span.span_id: one for tool in opening.first_calls if (one := waiting.take(tool.call))}
    withheld = [one.answer for one in waiting.left if one.answer]
    shown = shown or any(one.answer for one in waiting.left if opening.pending)
    certain = certain or bool(resumed and turn and turn.paused)
    return Resumption(_moments(opening, turns, shown), waiting, resumed, withheld, turn, certain=certain)


def mark_rejected(step: Step, approval: Approval) -> None:
    """Marks a step as rejected, so that the approver's words are not taken for its result."""
    step.approval, step.failed, step.error = approval, True, REJECTION


def _is_decided(work: RunWork) -> bool:
    return bool(work.grant or work.decisions or work.resumed_with)


def _has_request(opening: Opening) -> bool:
    last = opening.moments[-1] if opening.moments else None
    return isinstance(last, Said) and last.by_user


def _moments(opening: Opening, turns: list[Receipt], shown: bool) -> list[Moment]:
    if not shown:
        return [moment for turn in turns for moment in remembered(turn)] + opening.moments
    rejected = {
        one.call_id: (one.arguments, one.approval)
        for turn in turns
        for one in turn.proposals
        if one.call_id and one.approval and one.approval.decision == "rejected"
    }
    for step in opening.moments if rejected else ():
        if isinstance(step, Step) and (known := rejected.get(step.call_id)) and known[0] == step.arguments:
            mark_rejected(step, known[1])
    return opening.moments


def _paused_turn(opening: Opening, work: RunWork, turns: list[Receipt]) -> tuple[Receipt | None, bool]:
    """The turn whose calls may still wait, and whether this run is known to go on from it."""
    taken_up = {turn.resumes for turn in turns}
    open_turns = [turn for turn in turns if (turn.paused or turn.proposals) and turn.run_id not in taken_up]
    if not open_turns:
        return None, False
    ids = {request.id for request, _ in opening.pending}
    ids.update(tool.call.id for tool in opening.first_calls)
    ids.update(one.call_id for one in work.decisions)
    for turn in reversed(open_turns):
        if any(one.call_id and one.call_id in ids for one in turn.proposals):
            return turn, True
    last = open_turns[-1]
    if last is not turns[-1]:
        return None, False
    return last, last.paused and (_is_decided(work) or not _has_request(opening))


def _add_proposals(waiting: WaitingCalls, turn: Receipt) -> None:
    none_named = not any(one.waiting for one in turn.proposals)
    asked = WaitingCalls(waiting.left)
    for proposal in turn.proposals:
        if proposal.approval and not (proposal.waiting or none_named):
            continue  # It was settled before that run paused.
        call = _call_of(proposal)
        if (one := asked.take(call)) is None:
            waiting.add(one := Waiting(call))
        elif call.has_arguments and not (call.arguments_truncated or proposal.reported_as):
            one.call = replace(one.call, arguments=call.arguments)  # An edit may have rewritten the history.
        one.held, one.approval = proposal.waiting or none_named, proposal.approval


def _without_siblings(turn: Receipt, waiting: WaitingCalls) -> Receipt:
    """Moves the calls that ran beside the waiting ones from the paused turn to `waiting`."""
    rounds = {one.round for one in turn.proposals if one.waiting}
    siblings = [step for step in turn.steps if step.round in rounds]
    seen = remembered(replace(turn, steps=siblings, messages=[]))
    for stored, step in zip(siblings, seen, strict=True):
        if isinstance(step, Step) and not waiting.find(_call_of(stored), asked_again=True):
            waiting.add(Waiting(_call_of(stored), held=False, answer=step))
    return replace(turn, steps=[step for step in turn.steps if step.round not in rounds])


def _call_of(step: ReceiptStep) -> Call:
    whole = "arguments" not in step.missing
    return Call(
        step.tool,
        step.call_id,
        step.arguments,
        has_arguments=whole,
        arguments_truncated="arguments" in step.truncated,
    )


def proposal_of(waiting: Waiting) -> Step:
    step = waiting.proposal or step_from(waiting.call)
    step.recovered = waiting.proposal is None or step.recovered
    return step
