"""The span around one run of an agent."""

import functools
from collections.abc import Callable, Generator, Mapping, Sequence
from contextvars import copy_context
from typing import Any, ParamSpec, TypeVar

from opentelemetry.trace import TracerProvider

from cleanstretch.agent.blocks import block
from cleanstretch.agent.guarding import Gate, gate
from cleanstretch.agent.messages import messages_attribute
from cleanstretch.agent.spans import Enclosing, Recording, attributes_of, enclosing, harmless, holding

P = ParamSpec("P")
T = TypeVar("T")


class Run:
    def __init__(self, recording: Recording, guarded: Gate | None) -> None:
        self._recording, self._gate = recording, guarded

    @property
    def id(self) -> str:
        """The id of its receipt, unless it runs inside another run."""
        context = self._recording.span.get_span_context()
        return f"{context.trace_id:032x}-{context.span_id:016x}"

    def answer(self, text: Any) -> None:
        """Records what the user is told. Without it or a model call's reply, claims cannot be checked.

        Under a guard, call it before the user sees the text: it raises DeniedError for a false reply.
        """
        if self._gate and isinstance(text, str):
            self._gate.answer(text)
        self._recording.content(
            "gen_ai.output.messages", lambda: messages_attribute(text, "assistant", finish_reason="stop")
        )

    def check(
        self, name: str, passed: bool | None, detail: str | None = None, *, tool: str | None = None
    ) -> None:
        """Records a look at the end state in the target system. None means that the look itself failed."""
        with harmless():
            attributes = {
                "gen_ai.evaluation.name": name,
                "gen_ai.evaluation.score.label": None if passed is None else "pass" if passed else "fail",
                "gen_ai.evaluation.explanation": detail,
                "error.type": "_OTHER" if passed is None else None,
                "cleanstretch.tool": tool,
            }
            self._recording.span.add_event("gen_ai.evaluation.result", attributes_of(attributes))

    def unresolved(self, reason: str) -> None:
        """Declares that the agent stopped without knowing whether a write took effect, and handed it on."""
        self._recording.set({"cleanstretch.unresolved": reason or True})


@block
def run(
    name: str,
    request: Any = None,
    *,
    history: Sequence[Any] | None = None,
    conversation: str | None = None,
    job: str | None = None,
    tenant: str | int | None = None,
    case: str | None = None,
    release: str | None = None,
    prompt_version: str | None = None,
    environment: str | None = None,
    attributes: Mapping[str, Any] | None = None,
    provider: TracerProvider | None = None,
    guard: Any = None,
) -> Generator[Run, None, None]:
    """One run of the agent `name`, in sync or async code. Inside another run it is a sub-agent.

    `request` is what the user asked, and `history` the messages of earlier turns. `tenant` is recorded as
    `tenant.id`. `provider` takes the place of the global tracer provider for this run and its steps.
    With a `cleanstretch.guard.Guard`, each call of a `tool` inside is put to it first, a sub-agent's too.
    """
    given = {
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": conversation,
        "gen_ai.prompt.version": prompt_version,
        "deployment.environment.name": environment,
        "tenant.id": tenant,
        "cleanstretch.job": job,
        "cleanstretch.case": case,
        "cleanstretch.release": release,
        **(attributes or {}),
    }
    outer = enclosing.get() or Enclosing(None, {})
    shared = {**outer.attributes, **{key: value for key, value in given.items() if value is not None}}
    own_gate = Gate(guard, shared, request, history) if guard is not None else None
    with (
        holding(gate, own_gate or gate.get()),
        holding(enclosing, Enclosing(provider or outer.provider, shared)),
        Recording("invoke_agent", name, {}) as recording,
        recording.current(),
    ):
        if request is not None or history:
            asked = request if isinstance(request, list) else [] if request is None else [request]
            recording.content(
                "gen_ai.input.messages", lambda: messages_attribute([*(history or ()), *asked], "user")
            )
        yield Run(recording, own_gate)


def bind(function: Callable[P, T]) -> Callable[P, T]:
    """Ties a function to the present run, so that the calls it makes in another thread belong to that run."""
    context = copy_context()

    @functools.wraps(function)
    def bound(*args: P.args, **kwargs: P.kwargs) -> T:
        return context.copy().run(function, *args, **kwargs)

    return bound
