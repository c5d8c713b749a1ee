"""One conversation that the guard follows, and the questions that it answers."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

from cleanstretch.guard.decisions import Answer, Decision, GuardEvent, Listener, Subject
from cleanstretch.guard.history import History, Note, OpenCall, same_call
from cleanstretch.guard.judging import Judge, Terms, after_fault
from cleanstretch.guard.messages import MessageFeed, call_of, result_of
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError, TooLargeError
from cleanstretch.model.events import Call
from cleanstretch_detectors.run import Approval
from cleanstretch_detectors.values import digest


class Conversation:
    """Made by `Guard.conversation`. Any thread or task may use it: no method waits for I/O.

    Tell it what happens with messages (`add`, `sync`), or where there are none, with `user`, `begin` and `end`.
    """

    def __init__(self, terms: Terms, tell: Listener, *, one_run: bool, strict: bool = False) -> None:
        self.subject: Subject = terms.subject
        self.size = 0
        """How many messages and calls it holds."""
        self._terms, self._tell, self._one_run, self._strict = terms, tell, one_run, strict
        self._lock = RLock()
        self._notes: dict[str, Note] = {}
        self._instructions: list[str] = []
        self._asked_at = 0
        self._last_call = Decision()
        self._start_afresh()

    @property
    def stopped_by(self) -> Decision | None:
        """The denial of a call that the agent made after it was told to stop, until the user speaks."""
        last = self._last_call
        is_stopped = last.cause == "stopped" and self._history.denials >= self._terms.max_denials
        return last if is_stopped and not last.allowed else None

    def _start_afresh(self) -> None:
        run = self._terms.new_run(time.time_ns())
        self._history = History(self._terms.rubric, run, self._notes, one_run=self._one_run)
        self._feed = MessageFeed(self._history)
        self._synced: list[Any] = []
        self.size = 0
        for text in self._instructions:
            self._history.instructions(text)

    def add(self, *messages: Any) -> None:
        """The next messages, in any shape that a transcript may have."""
        with self._lock:
            for message in messages:
                self._add(message, None)

    def sync(self, messages: Sequence[Any], read: Callable[[Any], Sequence[Any]] | None = None) -> None:
        """Takes the whole history, and reads only what is new. One that was cut or rewritten is read afresh.

        `read` turns one of a framework's own messages into any number of a transcript's.
        """
        with self._lock, self._recording():
            messages, known = list(messages), len(self._synced)
            news = messages[known:]
            del messages[known:]
            if messages != self._synced:
                self._start_afresh()
                messages, news = [], messages + news
            for message in news:
                self._add(message, read)
            messages += news
            self._synced = messages

    def instructions(self, text: str) -> None:
        """The system prompt, where the messages do not hold it. Give it first."""
        with self._lock, self._recording():
            if text not in self._instructions:
                self._instructions.append(text)
                self._history.instructions(text)

    def user(self, text: str) -> None:
        self.add({"role": "user", "content": text})

    def spent(self, tokens: int) -> None:
        """A model call used this many tokens, which count against the budget."""
        with self._lock, self._recording():
            self._history.grader.spent(tokens, self._history.grader.run.start)

    def begin(self, tool: str, arguments: Any = None, call_id: str = "") -> Decision:
        """As `check_call`, and records the call in the same step, so that one made at the same time meets it."""
        with self._lock:
            call_id = call_id or self._id_in_messages(tool, arguments)
            if not self._find(call_id):
                with self._recording():
                    call = self._next_call(tool, arguments, call_id)
                    self._feed.forget_response()
                    self._history.close_response(keep_running=True)
                    self.size += 1
                    call_id = call_id or f"call-{self.size}"
                    self._history.calls[call.id] = OpenCall(call, call_id, is_in_messages=False)
            decision = self.check_call(tool, arguments, call_id)
            self._end_if_denied(decision)
            return decision

    def end(self, call_id: str, result: Any = None, *, error: BaseException | str | None = None) -> None:
        """A call from `begin` returned or raised."""
        with self._lock, self._recording():
            found = self._find(call_id)
            self._history.answer(
                result_of(found.call.id if found else self._history.own_id(call_id), result, error)
            )

    def check(self) -> Answer:
        """Decides on the last message. Raises InputError if that is not the assistant's, or could not be read."""
        with self._lock:
            history = self._history
            if not self._feed.ends_with_assistant:
                raise InputError(
                    "the last message must be the assistant's, with the calls or the reply in question"
                )
            if len(history.calls) > limits.GUARDED_CALLS:
                raise TooLargeError(f"a message may hold at most {limits.GUARDED_CALLS} calls")
            reply = (
                self._judge_reply(history.text, is_last=not history.calls) if history.text.strip() else None
            )
            judge = Judge(self._terms, history, time.time_ns())
            decisions = [self._decide(judge, one) for one in history.calls.values()]
            for decision in decisions:
                self._tell(GuardEvent("call", self.subject, decision))
            return Answer(decisions, reply)

    def check_call(self, tool: str, arguments: Any = None, call_id: str = "") -> Decision:
        """Decides on one call: the one in the latest response with this id, or else one that comes next."""
        with self._lock:
            decision = self._judge_call(tool, arguments, call_id)
            self._tell(GuardEvent("call", self.subject, decision))
            return decision

    def check_reply(self, text: str, *, streamed: bool = False) -> Decision:
        """Decides on a final reply that has not been added. A `streamed` one has reached the user already."""
        with self._lock:
            with self._recording():
                self._see_results()
            return self._judge_reply(text, is_last=True, streamed=streamed)

    def approve(self, asked: Decision, by: str = "", *, arguments: Any = None) -> Decision:
        """A person's yes, for this call with these arguments only. With `arguments`, they edited it.

        The call is checked again, and may still be denied.
        """
        with self._lock:
            proposed = call_of(asked.tool, asked.arguments)
            wanted = proposed if arguments is None else call_of(asked.tool, arguments)
            note = self._note(asked.call_id, wanted)
            is_edit = not same_call(proposed, wanted)
            note.approval = Approval("edited" if is_edit else "approved", by)
            note.edited = None if same_call(note.call, wanted) else wanted
            if self._asked_at:  # The wait for a person is not the agent's time.
                run = self._history.grader.run
                run.start += time.time_ns() - max(self._asked_at, run.start)
                self._asked_at = 0
            decision = self._judge_call(asked.tool, wanted.arguments, asked.call_id)
            before = asked.arguments if is_edit else None
            self._tell(GuardEvent(note.approval.decision, self.subject, decision, by, proposed=before))
            self._end_if_denied(decision)
            return decision

    def reject(self, asked: Decision, by: str = "", reason: str = "") -> Decision:
        """A person's no. Gives the denial to hand to the model."""
        with self._lock:
            note = self._note(asked.call_id, call_of(asked.tool, asked.arguments))
            note.approval, note.edited, note.verdict = Approval("rejected", by), None, "deny"
            decision = Judge(self._terms, self._history, 0).rejection(note.call, asked.call_id, reason)
            self._end_if_denied(decision)
            self._tell(GuardEvent("rejected", self.subject, decision, by))
            return decision

    def _add(self, message: Any, read: Callable[[Any], Sequence[Any]] | None) -> None:
        self.size += 1
        try:
            for raw in read(message) if read else (message,):
                self._feed.add(raw, time.time_ns())
        except Exception as error:
            self._lose(error)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._lose(error)

    def _lose(self, error: Exception) -> None:
        if self._strict and isinstance(error, InputError):
            raise error
        self._terms.on_fault("reading the conversation", error)
        self._history.lose_a_message()

    def _find(self, call_id: str) -> OpenCall | None:
        waiting = (one for one in self._history.calls.values() if not one.answer)
        return next((one for one in waiting if one.given_id == call_id), None) if call_id else None

    def _id_in_messages(self, tool: str, arguments: Any) -> str:
        """The id of the same call in the latest response, if it has not begun.

        A paused run's history ends that way.
        """
        with self._recording():
            for one in self._history.calls.values():
                is_waiting = one.is_in_messages and not one.answer and one.call.id not in self._notes
                if is_waiting and same_call(one.call, call_of(tool, arguments)):
                    return one.given_id
        return ""

    def _next_call(self, tool: str, arguments: Any, call_id: str) -> Call:
        """Under an id that holds until the conversation moves on, so that an approval is used only once."""
        call = call_of(tool, arguments)
        call.id = f"{call_id}@{self.size}:{digest([tool, call.arguments])}"
        return call

    def _note(self, call_id: str, otherwise: Call) -> Note:
        found = self._find(call_id)
        return self._note_on(
            found.call if found else self._next_call(otherwise.name, otherwise.arguments, call_id)
        )

    def _note_on(self, call: Call) -> Note:
        note = self._notes.get(call.id)
        if note is None or note.is_spent or not same_call(note.call, call):
            note = self._notes[call.id] = Note(call)
        return note

    def _end_if_denied(self, decision: Decision) -> None:
        found = self._find(decision.call_id) if decision.decision == "deny" else None
        if found and not found.is_in_messages:
            found.answer = result_of(found.call.id, None, decision.reason)

    def _see_results(self) -> None:
        if any(one.answer for one in self._history.calls.values()):
            self._feed.forget_response()
            self._history.close_response(keep_running=True)

    def _judge_call(self, tool: str, arguments: Any, call_id: str) -> Decision:
        try:
            if found := self._find(call_id):
                call = call_of(tool, arguments)
            else:
                self._see_results()
                call = self._next_call(tool, arguments, call_id)
            judge = Judge(self._terms, self._history, time.time_ns())
            return self._decide(judge, found or OpenCall(call, call_id), call)
        except Exception as error:
            self._terms.on_fault("reading a call", error)
            return after_fault(self._terms, Call(str(tool), arguments=arguments, has_arguments=True), call_id)

    def _stand_beside(self, judge: Judge, own: OpenCall, call: Call) -> None:
        """Those after it were judged beside it as it was proposed, so they count only if it has changed."""
        is_after = False
        for one in self._history.calls.values():
            if one is own:
                if same_call(own.call, call):
                    return
                is_after = True
                continue
            note = self._note_on(one.call)
            if note.verdict is None and not is_after:
                judge.call(one.call, one.given_id)
            elif note.verdict in ("allow", "ask"):
                judge.beside(note.edited or one.call, one.given_id, note.approval)

    def _decide(self, judge: Judge, one: OpenCall, actual: Call | None = None) -> Decision:
        """`actual` is the call as it would run, where it is asked about alone."""
        note = self._note_on(one.call)
        call = actual or note.edited or one.call
        approval = note.approval if note.approved and same_call(note.approved, call) else None
        try:
            if actual:
                self._stand_beside(judge, one, actual)
            if note.approval and note.approval.decision == "rejected":
                decision = judge.rejection(call, one.given_id, "")
            else:
                decision = judge.call(call, one.given_id, approval)
        except Exception as error:
            self._terms.on_fault("judging a call", error)
            decision = after_fault(self._terms, call, one.given_id, approved=approval is not None)
        note.verdict, note.at, self._last_call = decision.decision, judge.now, decision
        if decision.decision == "ask":
            self._asked_at = self._asked_at or judge.now
        return decision

    def _judge_reply(self, text: str, *, is_last: bool, streamed: bool = False) -> Decision:
        try:
            decision = Judge(self._terms, self._history, time.time_ns()).reply(text, is_last=is_last)
        except Exception as error:
            self._terms.on_fault("judging a reply", error)
            decision = Decision(cause="fault")
        if streamed and not decision.allowed:
            decision.cause = "streamed"
        self._tell(GuardEvent("reply", self.subject, decision, text=text))
        return decision
