"""Tells a conversation to the detectors as it happens, in the order in which grading would."""

from collections import Counter

from msgspec import Struct

from cleanstretch.grading.assembly.history import step_from
from cleanstretch.guard.decisions import Verdict
from cleanstretch.model import limits
from cleanstretch.model.events import Call
from cleanstretch_detectors.calls.stopped import is_sent_back, was_stopped
from cleanstretch_detectors.gaps import UNREAD_SHAPE
from cleanstretch_detectors.rubric import Rubric, for_environment
from cleanstretch_detectors.run import Approval, Run, Step, Utterance
from cleanstretch_detectors.runtime.live import LiveGrader
from cleanstretch_detectors.values import canonical

_REPLY = ""
"""Stands for a reply where a tool's name is expected."""


class Note(Struct):
    """What the guard knows of a call that the messages do not show."""

    call: Call
    """As the model proposed it."""
    verdict: Verdict | None = None
    at: int = 0
    """When it was last decided, which is no later than it ran."""
    approval: Approval | None = None
    edited: Call | None = None
    is_spent: bool = False
    """The conversation has gone past the call, so its approval covers no other."""

    @property
    def approved(self) -> Call | None:
        """The call that the approval covers."""
        return (self.edited or self.call) if self.approval and self.approval.decision != "rejected" else None


class OpenCall(Struct):
    """A call of the latest response."""

    call: Call
    """Under an id that no other call of the conversation has."""
    given_id: str
    answer: Call | None = None
    is_in_messages: bool = True


class History:
    """The latest response is unknown to the detectors until its calls have results, or something follows it."""

    def __init__(self, rubric: Rubric, run: Run, notes: dict[str, Note], *, one_run: bool) -> None:
        self.grader = LiveGrader(rubric, run)
        self.notes = notes
        """By a call's id."""
        self.text = ""
        self.calls: dict[str, OpenCall] = {}
        self.round = 0
        self.is_damaged = False
        """A message of this turn could not be read."""
        self._one_run = one_run
        self._enforces = for_environment(rubric.mode, run.environment) != "observe"
        self._moments: list[Step | tuple[str, Utterance]] = []
        self._instructions: set[str | None] = set()
        self._unanswered: dict[str, Step] = {}
        self._has_acted = False
        self._denials: Counter[str] = Counter()

    @property
    def denials(self) -> int:
        """Responses of this turn that were denied, and whose tool has not been allowed since."""
        return sum(self._denials.values())

    def instructions(self, text: str | None) -> None:
        if text != "" and text not in self._instructions:
            self._instructions.add(text)
            self._say("instructions", text)

    def user(self, text: str, now: int) -> None:
        if is_sent_back(text):
            self.text = ""  # The user never saw it.
            self.close_response()
            self._denials[_REPLY] += 1
            return
        self.close_response()
        self._denials.clear()
        self.is_damaged = False
        if not self._one_run:
            self.grader.run.start = now
            if self._has_acted:
                self.grader.start_next_run(self._moments)
        self._has_acted = False
        if text:
            self._say("user", text)

    def answer(self, result: Call) -> None:
        if (call := self.calls.get(result.id)) is not None:
            call.answer = result
            if len(self.calls) <= limits.GUARDED_CALLS and all(one.answer for one in self.calls.values()):
                self.close_response()  # now, so that the next decision does not wait for it
        elif (step := self._unanswered.pop(result.id, None)) is not None:
            _fill(step, result)
            if not step.stopped:
                step.stopped = was_stopped(step)
                self.grader.seen_late(step)

    def own_id(self, given_id: str) -> str:
        """The guard's own id for a call that is no longer open, and has had no result."""
        return next((own for own, step in reversed(self._unanswered.items()) if step.call_id == given_id), "")

    def lose_a_message(self) -> None:
        self.grader.run.lost_history = UNREAD_SHAPE
        self.is_damaged = True

    def close_response(self, *, keep_running: bool = False) -> None:
        """With `keep_running`, calls that have no result yet stay open, beside whichever is made next."""
        self.expect_no_instructions()
        if self.text:
            self._say("reply", self.text)
            self.text, self._has_acted = "", True
        keep_running = keep_running and len(self.calls) < limits.GUARDED_CALLS
        ending = [one for one in self.calls.values() if one.answer or not keep_running]
        if not ending:
            return
        steps = [self._step(self.calls.pop(one.call.id)) for one in ending]
        for step in steps:
            self.grader.call(step)
        for step in steps:
            self.grader.seen(step)
            if self._denials and not step.stopped:
                self._denials.pop(step.tool, None)
        if denied := next((step for step in steps if step.stopped), None):
            self._denials[denied.tool] += 1
        self._moments += steps
        self.round += 1
        self._has_acted = True

    def expect_no_instructions(self) -> None:
        """A history often leaves the system prompt out, so its absence shows nothing."""
        if not self._instructions:
            self.instructions(None)

    def _step(self, open_call: OpenCall) -> Step:
        call, answer = open_call.call, open_call.answer
        note = self.notes.get(call.id)
        if note and not same_call(note.call, call):
            note = None
        step = step_from((note and note.edited) or call)
        step.round, step.call_id = self.round, open_call.given_id
        if answer:
            _fill(step, answer)
        else:
            self._unanswered[call.id] = step
        if note:
            step.start = step.end = note.at
            step.approval, note.is_spent = note.approval, True
            if answer is None:
                step.stopped = note.verdict in ("ask", "deny")
            elif note.verdict == "deny":
                step.stopped = answer.failed  # in whatever words the framework gave the denial
        elif answer and self._enforces:  # It was decided elsewhere, as over HTTP.
            step.stopped = self.grader.was_refused_unrun(step)
        return step

    def _say(self, hook: str, text: str | None) -> None:
        message = Utterance(text, self.grader.run.start)
        getattr(self.grader, hook)(message)
        self._moments.append((hook, message))


def same_call(one: Call, other: Call) -> bool:
    return one is other or (one.name == other.name and canonical(one.arguments) == canonical(other.arguments))


def _fill(step: Step, answer: Call) -> None:
    step.result, step.has_result, step.result_truncated = (
        answer.result,
        answer.has_result,
        answer.result_truncated,
    )
    step.failed, step.error = answer.failed, answer.error
