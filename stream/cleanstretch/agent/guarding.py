"""Puts a run's calls and its answer to the guard that it was given. Nothing here imports the guard."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from threading import Lock
from typing import Any

from cleanstretch.agent.errors import ApprovalRequiredError, DeniedError, GuardError, StoppedError
from cleanstretch.agent.payloads import plain
from cleanstretch.agent.sandbox import sandboxed


class Gate:
    """A run's conversation with the guard."""

    def __init__(
        self, guard: Any, run: Mapping[str, Any], request: Any, history: Sequence[Any] | None
    ) -> None:
        """`run` has the attributes of the run's span. Without a history, a conversation's id recalls earlier turns."""
        name = run["gen_ai.agent.name"]
        self._conversation = guard.conversation(
            "" if history else str(run.get("gen_ai.conversation.id") or ""),
            agent=name if guard.policy.for_agent(name)[0] or not guard.agent else None,
            environment="eval" if sandboxed() else run.get("deployment.environment.name"),
            tenant=run.get("tenant.id"),
            job=run.get("cleanstretch.job", ""),
        )
        self._opening: list[Any] | None = [*(history or ()), *_as_messages(request)]
        self._asked: list[Any] = []
        self._lock = Lock()

    def model_call(self, messages: Any) -> None:
        """Before the first call, the model's messages are the fullest history that there is."""
        listed = [plain(one) for one in _as_messages(messages)]
        for message in listed:
            text = message.get("content") if isinstance(message, dict) else None
            if isinstance(text, str) and message.get("role") in ("system", "developer"):
                self._conversation.instructions(text)
        if self._opening is not None and not self._conversation.size and len(listed) > len(self._opening):
            self._opening = listed
        self._open()

    def spent(self, tokens: int) -> None:
        self._conversation.spent(tokens)

    def begin(self, tool: str, arguments: Mapping[str, Any], call_id: str, answer: str, by: str) -> Any:
        """The decision. A person's `answer` covers the call that waits for it or, if none waits, this one."""
        conversation, sent = self._open(), plain(arguments)
        with self._lock:
            asked = self._take_asked(tool, sent, call_id, may_differ=answer == "edited")
            if asked and answer:
                return conversation.approve(asked, by, arguments=sent)
            decision = conversation.begin(tool, sent, asked.call_id if asked else call_id)
            if answer and not self._asked and decision.decision != "deny":
                return conversation.approve(decision, by)
            if decision.decision == "ask":
                self._asked.append(decision)
            return decision

    def end(self, decision: Any, result: Any, error: BaseException | None) -> None:
        self._conversation.end(decision.call_id, None if error else plain(result), error=error)

    def reject(self, tool: str, arguments: Mapping[str, Any], call_id: str, by: str | None) -> None:
        conversation, sent = self._open(), plain(arguments)
        with self._lock:
            asked = self._take_asked(tool, sent, call_id) or conversation.begin(tool, sent, call_id)
            conversation.reject(asked, by or "")

    def answer(self, text: str) -> None:
        decision = self._open().check_reply(text)
        if not decision.allowed:
            self._conversation.user(decision.reason)  # It counts as a denial, and not as the user speaking.
            raise StoppedError(decision) if decision.stop else DeniedError(decision)
        self._conversation.add({"role": "assistant", "content": text})

    def _open(self) -> Any:
        with self._lock:
            opening, self._opening = self._opening, None
            self._conversation.add(*(opening or ()))
        return self._conversation

    def _take_asked(self, tool: str, arguments: Any, call_id: str, *, may_differ: bool = False) -> Any:
        """The waiting call that this one repeats or, with `may_differ`, is an edit of."""
        waiting = [one for one in self._asked if one.tool == tool and call_id in ("", one.call_id)]
        same = [one for one in waiting if one.arguments == arguments]
        found = same or (waiting if may_differ and len(waiting) == 1 else [])
        if found:
            self._asked.remove(found[0])
        return found[0] if found else None


gate: ContextVar[Gate | None] = ContextVar("cleanstretch.gate", default=None)


def refusal(decision: Any) -> GuardError:
    if decision.decision == "ask":
        return ApprovalRequiredError(decision)
    return StoppedError(decision) if decision.cause == "stopped" else DeniedError(decision)


def _as_messages(given: Any) -> list[Any]:
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [{"role": "user", "content": one} if isinstance(one, str) else one for one in listed]
