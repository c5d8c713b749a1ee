"""The guard in a LangGraph graph that is built by hand.

graph.add_node("tools", GuardedToolNode(tools, guard))
model = guarded_model(model.bind_tools(tools), guard)  # for its replies
"""

import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import fields
from functools import partial
from itertools import takewhile
from typing import Any

from opentelemetry import trace

from cleanstretch.agent.errors import StoppedError
from cleanstretch.agent.spans import holding
from cleanstretch.guard.adapting import Options, at, call_message, needing, result_message
from cleanstretch.guard.conversation import Conversation
from cleanstretch.guard.decisions import Decision
from cleanstretch.guard.guard import Guard

with needing("langgraph"):
    from langchain_core.messages import HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.runnables import RunnableLambda, ensure_config
    from langgraph.prebuilt import ToolNode
    from langgraph.runtime import get_runtime
    from langgraph.types import interrupt

_EDIT = "cleanstretch_edited_args"
"""In a result's metadata. The history keeps the model's own arguments, and a new process must know what ran."""
_ANSWERS = (
    'Answer with {"type": "approve"}, {"type": "reject", "message": ...} or {"type": "edit", "args": {...}}.'
)
_decided: ContextVar[dict[str, Decision] | None] = ContextVar("cleanstretch.decided", default=None)


class GuardedToolNode(ToolNode):
    """A `ToolNode` that settles every call before it runs any, since a node that resumes runs from its start."""

    def __init__(self, tools: Sequence[Any], guard: Guard, **options: Any) -> None:
        ours = {one.name: options.pop(one.name) for one in fields(Options) if one.name in options}
        self._guard_options = Options(guard, **ours)
        self._history_key = options.get("messages_key", "messages")
        self._inner_wrap = options.pop("wrap_tool_call", None)
        self._inner_awrap = options.pop("awrap_tool_call", None)
        has_only_sync = self._inner_wrap and not self._inner_awrap
        awrap = None if has_only_sync else self._awrap
        super().__init__(tools, wrap_tool_call=self._wrap, awrap_tool_call=awrap, **options)

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        with holding(_decided, self._decide_all(input)):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        with holding(_decided, self._decide_all(input)):
            return await super().ainvoke(input, config, **kwargs)

    def _decide_all(self, state: Any) -> dict[str, Decision]:
        """Empty for a call that comes by `Send`, with no history. That is a task of its own, and is asked alone."""
        messages = _messages_in(state, self._history_key)
        last = next((one for one in reversed(messages) if getattr(one, "type", "") == "ai"), None)
        if last is None:
            return {}
        decisions = _decide(self._guard_options, messages, last.tool_calls, is_alone=False)
        return {decision.call_id: _unless_stopped(decision) for decision in decisions}

    def _decision(self, request: Any) -> Decision:
        known = (_decided.get() or {}).get(request.tool_call["id"])
        return known or _unless_stopped(decide_one(self._guard_options, request, self._history_key))

    def _wrap(self, request: Any, execute: Callable[[Any], Any]) -> Any:
        inner = self._inner_wrap
        return run_decided(request, self._decision(request), _through(inner, execute))

    async def _awrap(self, request: Any, execute: Callable[[Any], Awaitable[Any]]) -> Any:
        inner = self._inner_awrap
        return await arun_decided(request, self._decision(request), _through(inner, execute))


def guarded_model(model: Any, guard: Guard, **options: Any) -> Any:
    """A chat model, with its tools bound, whose false replies are sent back to it. Invoke it with messages."""
    settings = Options(guard, **options)

    def call(given: Any, config: Any) -> Any:
        turn = ModelTurn(settings, messages := convert_to_messages(given))
        while feedback := turn.send_back(reply := model.invoke(messages, config)):
            messages = [*messages, *feedback]
        return turn.final(reply)

    async def acall(given: Any, config: Any) -> Any:
        turn = ModelTurn(settings, messages := convert_to_messages(given))
        while feedback := turn.send_back(reply := await model.ainvoke(messages, config)):
            messages = [*messages, *feedback]
        return turn.final(reply)

    return RunnableLambda(call, acall, name="guarded_model")


class ModelTurn:
    """One step of the model, with the retries of its reply. A false reply never enters the graph's state."""

    def __init__(self, options: Options, messages: Sequence[Any]) -> None:
        self._options, self._left = options, options.retries
        self._at = _follow(options, messages)
        self.denial: Decision | None = None
        with self._at() as conversation:
            if conversation.stopped_by:
                raise StoppedError(conversation.stopped_by)

    def send_back(self, reply: Any) -> list[Any]:
        """The messages with which to ask the model again, if its reply is false and it has a retry left."""
        with self._at() as conversation:
            conversation.spent((reply.usage_metadata or {}).get("total_tokens", 0))
            is_final = not reply.tool_calls and reply.text.strip()
            decision = (
                conversation.check_reply(str(reply.text), streamed=_streams()) if is_final else Decision()
            )
        self.denial = None if decision.allowed else decision
        self._left -= 1
        return [reply, HumanMessage(decision.reason)] if self.denial and self._left >= 0 else []

    def final(self, reply: Any, *, is_text: bool = True) -> Any:
        if self.denial is None:
            return reply
        if not is_text:
            raise StoppedError(self.denial)
        return reply.model_copy(update={"content": self._options.withheld})


def _streams() -> bool:
    """Whether the caller gets tokens as they come, as with `stream_mode="messages"` or `astream_events`."""
    callbacks = ensure_config().get("callbacks")
    return any(
        hasattr(handler, "tap_output_iter") for handler in getattr(callbacks, "handlers", callbacks) or ()
    )


def decide_one(options: Options, request: Any, key: str = "messages") -> Decision:
    return _decide(options, _messages_in(request.state, key), [request.tool_call], is_alone=True)[0]


def run_decided(request: Any, decision: Decision, handler: Callable[[Any], Any]) -> Any:
    if not decision.allowed:
        return _denial(decision)
    edited = _edited(request, decision)
    return _noting(handler(edited), decision) if edited else handler(request)


async def arun_decided(request: Any, decision: Decision, handler: Callable[[Any], Awaitable[Any]]) -> Any:
    if not decision.allowed:
        return _denial(decision)
    edited = _edited(request, decision)
    return _noting(await handler(edited), decision) if edited else await handler(request)


def _decide(options: Options, messages: list[Any], calls: list[Any], *, is_alone: bool) -> list[Decision]:
    """Pauses until each call that needs a person has an answer. On a resume, all of this runs again."""
    synced = _follow(options, messages)
    with synced() as conversation:
        decisions = [conversation.check_call(call["name"], call["args"], call["id"] or "") for call in calls]
    asked = [one for one in decisions if one.decision == "ask"]
    alone = decisions[0].call_id if len(decisions) == 1 else None
    # A call may have stopped asking while it waited, as when a hold is lifted. A person's no still stands.
    answers = {} if asked else _answers(_waiting_answer(), alone)
    hint = ""
    while waiting := [_request(one, hint) for one in asked if one.call_id not in answers]:
        answers = _answers(interrupt(waiting[0] if is_alone else waiting), alone) | answers
        hint = _ANSWERS if is_alone else f"{_ANSWERS} Give a list of them, each with its tool_call_id."
    with synced() as conversation:
        return [_answered(conversation, one, answers.get(one.call_id)) for one in decisions]


def _request(decision: Decision, hint: str) -> dict[str, Any]:
    """In the shape of LangChain's own approvals, so that what shows those can show these."""
    return {
        "type": "tool_approval",
        "tool_call_id": decision.call_id,
        "name": decision.tool,
        "args": decision.arguments,
        "description": f"{decision.reason} {hint}".strip(),
    }


def _answers(given: Any, alone: str | None) -> dict[str, dict[str, Any]]:
    """Those that can be read, by the call's id."""
    found = {}
    for answer in given if isinstance(given, list) else [given]:
        if not isinstance(answer, dict):
            continue
        action = answer.get("edited_action")
        arguments = (action if isinstance(action, dict) else answer).get("args")
        kind, call_id = answer.get("type"), answer.get("tool_call_id", alone)
        is_whole = kind in ("approve", "reject") or (kind == "edit" and isinstance(arguments, dict))
        if is_whole and isinstance(call_id, str):
            found[call_id] = answer | {"args": arguments if kind == "edit" else None}
    return found


def _waiting_answer() -> Any:
    """What this task was resumed with. LangGraph has no public way to read it without pausing."""
    pad = ensure_config().get("configurable", {}).get("__pregel_scratchpad")
    return pad and (pad.resume[-1] if pad.resume else pad.get_null_resume(False))


def _answered(conversation: Conversation, decision: Decision, answer: dict[str, Any] | None) -> Decision:
    if answer is None or decision.decision == "deny":
        return decision
    by = str(answer.get("by") or "")
    if answer["type"] == "reject":
        return conversation.reject(decision, by, str(answer.get("message") or ""))
    return conversation.approve(decision, by, arguments=answer["args"])


def _follow(options: Options, messages: Sequence[Any]) -> Callable[[], AbstractContextManager[Conversation]]:
    """System messages are set apart, since the model's node sees them and the tools' node may not."""
    instructions = list(takewhile(lambda one: getattr(one, "type", "") == "system", messages))
    history = messages[len(instructions) :]
    config = ensure_config()
    thread = config.get("configurable", {}).get("thread_id") or (history and getattr(history[0], "id", ""))
    named = options.entry_for(config.get("metadata", {}).get("lc_agent_name"))
    runtime = get_runtime() if callable(options.tenant) else None
    conversation = options.conversation(thread, runtime, options.agent or named)
    for message in instructions:
        conversation.instructions(str(message.text))
    return partial(_in_trace, conversation, history)


@contextmanager
def _in_trace(conversation: Conversation, history: Sequence[Any]) -> Iterator[Conversation]:
    """OpenInference makes no span current, so a decision's would start a trace of its own."""
    instrumentation = sys.modules.get("openinference.instrumentation.langchain")
    is_traced = instrumentation and instrumentation.LangChainInstrumentor().is_instrumented_by_opentelemetry
    span = instrumentation.get_current_span() if instrumentation and is_traced else None
    with (
        trace.use_span(span, record_exception=False, set_status_on_exception=False)
        if span
        else nullcontext(),
        at(conversation, history, _Reader(history)),
    ):
        yield conversation


class _Reader:
    def __init__(self, messages: Sequence[Any]) -> None:
        self._messages = messages
        self._edits: dict[str, Any] | None = None

    def __call__(self, given: Any) -> list[Any]:
        (message,) = convert_to_messages([given])
        if message.type == "tool":
            return [result_message(message.tool_call_id, message.content, failed=message.status == "error")]
        if message.type != "ai":
            return [{"role": getattr(message, "role", message.type), "content": message.content}]
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        listed = [(one["id"], one["name"] or "?", self._as_run(message, one)) for one in calls]
        return [call_message(str(message.text), listed)]

    def _as_run(self, message: Any, call: Any) -> Any:
        if message is self._messages[-1]:
            return call["args"]
        if self._edits is None:
            results = (one for one in self._messages if _EDIT in getattr(one, "response_metadata", ()))
            self._edits = {one.tool_call_id: one.response_metadata[_EDIT] for one in results}
        return self._edits.get(call["id"], call["args"])


def _messages_in(state: Any, key: str) -> list[Any]:
    if isinstance(state, list):
        return state
    return list((state.get(key) if isinstance(state, dict) else getattr(state, key, None)) or ())


def _denial(decision: Decision) -> Any:
    return ToolMessage(decision.reason, tool_call_id=decision.call_id, name=decision.tool, status="error")


def _edited(request: Any, decision: Decision) -> Any:
    if decision.approved and decision.arguments != request.tool_call["args"]:
        return request.override(tool_call=request.tool_call | {"args": decision.arguments})
    return None


def _noting(result: Any, decision: Decision) -> Any:
    if isinstance(result, ToolMessage):
        result.response_metadata[_EDIT] = decision.arguments
    return result


def _unless_stopped(decision: Decision) -> Decision:
    if decision.cause == "stopped" and not decision.allowed:
        raise StoppedError(decision)
    return decision


def _through(wrap: Callable[..., Any] | None, execute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return (lambda request: wrap(request, execute)) if wrap else execute
