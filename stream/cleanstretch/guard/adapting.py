"""What the frameworks' adapters share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any

from cleanstretch.agent.sandbox import sandboxed
from cleanstretch.guard.conversation import Conversation
from cleanstretch.guard.guard import Guard
from cleanstretch_detectors.calls.stopped import NOT_RUN, denial_of_call

WITHHELD = "I cannot confirm that this was done. Please check before you rely on it."
"""What the user gets in place of a reply that was still false after every retry."""

_lock = RLock()


@contextmanager
def needing(package: str) -> Iterator[None]:
    """Goes around an adapter's imports of its framework."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This adapter needs a recent {package}: pip install -U {package} ({error})"
        ) from error


@dataclass(frozen=True)
class Options:
    guard: Guard
    agent: str | None = None
    tenant: str | Callable[[Any], Any] | None = None
    """A function gets the framework's context of the run."""
    retries: int = 2
    """How often a false reply is sent back to the model."""
    withheld: str = WITHHELD

    def __post_init__(self) -> None:
        if not isinstance(self.guard, Guard):
            raise TypeError(f"Give a cleanstretch.guard.Guard, not {type(self.guard).__name__}.")
        if self.retries < 0:
            raise ValueError("retries must be at least 0")

    def conversation(self, id: Any, context: Any, agent: str | None = None) -> Conversation:
        return self.guard.conversation(
            str(id or ""),
            agent=agent or self.agent,
            environment="eval" if sandboxed() else None,
            tenant=self.tenant(context) if callable(self.tenant) else self.tenant,
        )

    def entry_for(self, name: str | None) -> str | None:
        """The framework's name for an agent, if the policy has an entry for it."""
        return name if name and self.guard.policy.for_agent(name)[0] else None


@contextmanager
def at(
    conversation: Conversation, messages: Sequence[Any], read: Callable[[Any], Sequence[Any]]
) -> Iterator[Conversation]:
    """Keeps a conversation at this history: sub-agents that run side by side share its id, and not its messages."""
    with _lock:
        conversation.sync(messages, read)
        yield conversation


def call_message(text: Any, calls: Sequence[tuple[str, str, Any]]) -> dict[str, Any]:
    """The assistant's message. Each call is its id, its tool and its arguments."""
    listed = [{"id": id, "function": {"name": tool, "arguments": given}} for id, tool, given in calls]
    return {"role": "assistant", "content": text, "tool_calls": listed}


def result_message(call_id: str, content: Any, *, failed: bool = False) -> dict[str, Any]:
    part = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed}
    return {"role": "user", "content": [part]}


def rejection_message(call_id: str, tool: str, words: Any) -> dict[str, Any]:
    """The result of a call that an approver stopped, in words which say that it never ran."""
    text = str(words)
    return result_message(call_id, text if NOT_RUN in text else denial_of_call(tool, text), failed=True)
