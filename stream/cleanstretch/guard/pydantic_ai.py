"""The guard in Pydantic AI.

agent = Agent(model, capabilities=[GuardCapability(guard)], output_type=[str, DeferredToolRequests])
"""

from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from typing import Any

from cleanstretch.agent.errors import StoppedError
from cleanstretch.guard.adapting import Options, at, call_message, needing, rejection_message, result_message
from cleanstretch.guard.conversation import Conversation
from cleanstretch.guard.decisions import Decision
from cleanstretch.guard.guard import Guard

with needing("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, ToolFailed
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.messages import TextPart


class GuardCapability(AbstractCapability):
    """A call that asks needs `DeferredToolRequests` among the agent's output types, or a handler for them."""

    def __init__(self, guard: Guard, **options: Any) -> None:
        super().__init__()
        self._options = Options(guard, **options)
        self._retries_left = self._options.retries
        self._rejected: set[str] = set()
        self._denied_reply: tuple[str, Decision] | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> Any:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: Any) -> "GuardCapability":
        own = copy(self)
        own._rejected = set()
        return own

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        self._record_rejections(ctx)
        with self._at(ctx, ctx.messages) as conversation:
            if conversation.stopped_by:
                raise StoppedError(conversation.stopped_by)
        return request_context

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        before = [message for message in ctx.messages if message is not response]
        with self._at(ctx, before) as conversation:
            conversation.spent(response.usage.total_tokens)
            if response.tool_calls or not (response.text or "").strip():
                return response
            decision = conversation.check_reply(response.text, streamed=request_context.streaming)
        self._denied_reply = None if decision.allowed else (response.text, decision)
        if decision.allowed:
            return response
        if (
            self._retries_left
        ):  # Not `ModelRetry`, which would use up the agent's own retries, and then raise.
            self._retries_left -= 1
            ctx.enqueue(decision.reason)
            return response
        if request_context.model_request_parameters.output_mode in ("native", "prompted"):
            raise StoppedError(decision)
        return replace(response, parts=[TextPart(self._options.withheld)])

    async def after_run(self, ctx: Any, *, result: Any) -> Any:
        """`run_stream` ends with the first reply, whatever a hook makes of it."""
        if self._denied_reply and result.output == self._denied_reply[0]:
            raise StoppedError(self._denied_reply[1])
        return result

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        # `args` are validated, and have gained their defaults. The history has them as `call` does.
        with self._at(ctx, ctx.messages) as conversation:
            if ctx.tool_call_approved:
                asked = _asked(_proposal(ctx.messages, call.tool_call_id) or call)
                by = ctx.tool_call_metadata.get("by") if isinstance(ctx.tool_call_metadata, dict) else ""
                decision = conversation.approve(asked, str(by or ""), arguments=call.args_as_dict())
            else:
                decision = conversation.check_call(call.tool_name, call.args_as_dict(), call.tool_call_id)
        if decision.decision == "ask":
            raise ApprovalRequired({"reason": decision.reason})
        if not decision.allowed:
            raise ToolFailed(decision.reason)  # Unlike `SkipToolExecution`, it leaves a span that failed.
        return args

    def _record_rejections(self, ctx: Any) -> None:
        """A rejected call reaches no hook, and shows only as a result in the request that follows it."""
        messages = ctx.messages
        end = next((n for n in range(len(messages), 0, -1) if messages[n - 1].kind == "response"), 0)
        for part in (
            part for message in messages[end:] if message.run_id == ctx.run_id for part in message.parts
        ):
            if getattr(part, "outcome", "") != "denied":
                continue
            call = _proposal(messages, part.tool_call_id)
            if call and part.tool_call_id not in self._rejected:
                self._rejected.add(part.tool_call_id)
                with self._at(ctx, messages[:end]) as conversation:
                    conversation.reject(_asked(call))

    def _at(self, ctx: Any, messages: list[Any]) -> AbstractContextManager[Conversation]:
        options = self._options
        name = options.agent or options.entry_for(ctx.agent and ctx.agent.name)
        return at(options.conversation(ctx.conversation_id or ctx.run_id, ctx, name), messages, _read)


def _proposal(messages: list[Any], call_id: str) -> Any:
    last = next((message for message in reversed(messages) if message.kind == "response"), None)
    return next((call for call in last.tool_calls if call.tool_call_id == call_id), None) if last else None


def _asked(call: Any) -> Decision:
    return Decision(call_id=call.tool_call_id, tool=call.tool_name, arguments=call.args_as_dict())


def _read(message: Any) -> list[Any]:
    if message.kind == "response":
        calls = [(call.tool_call_id, call.tool_name, call.args or {}) for call in message.tool_calls]
        return [call_message(message.text, calls)]
    instructions = [{"role": "system", "content": message.instructions}] if message.instructions else []
    return instructions + [read for part in message.parts if (read := _read_part(part))]


def _read_part(part: Any) -> dict[str, Any] | None:
    kind = part.part_kind
    if kind == "system-prompt":
        return {"role": "system", "content": part.content}
    if kind == "user-prompt":
        return {"role": "user", "content": [_block(one) for one in _listed(part.content)]}
    if kind == "tool-return" and part.outcome == "denied":
        return rejection_message(part.tool_call_id, part.tool_name, part.content)
    if kind == "tool-return":
        text = part.model_response_str(wrap_if_error=False)
        return result_message(part.tool_call_id, text, failed=part.outcome != "success")
    if kind == "retry-prompt" and part.tool_name:
        return result_message(part.tool_call_id, part.model_response(), failed=True)
    return None


def _listed(content: Any) -> list[Any]:
    return [content] if isinstance(content, str) else [one for one in content if _kind(one) != "cache-point"]


def _kind(item: Any) -> str:
    return str(getattr(item, "kind", ""))


def _block(item: Any) -> dict[str, Any]:
    text = item if isinstance(item, str) else item.content if _kind(item) == "text-content" else None
    return {"type": "file"} if text is None else {"type": "text", "text": text}
