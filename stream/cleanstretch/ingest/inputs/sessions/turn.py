"""One turn of a coding agent, as its log or its hooks tell it, and the spans that stand for it."""

import logging
from dataclasses import dataclass, field
from typing import Any

from cleanstretch.ingest.dialects.coding.events import TURN_SPAN, span_id_for, trace_id_for
from cleanstretch.ingest.inputs.exports.spans import new_span
from cleanstretch.ingest.otlp.records import Attributes, Batch, Source, Span
from cleanstretch_detectors.run import Approval

SCOPE = "cleanstretch.sessions"

_log = logging.getLogger("cleanstretch")


@dataclass(slots=True)
class ToolUse:
    id: str
    name: str
    arguments: Any
    start: int
    end: int = 0
    """Zero until it is answered."""
    result: Any = None
    error: str = ""
    approval: Approval | None = None


@dataclass(slots=True)
class Response:
    id: str
    time: int
    heard: list[Any]
    """The content of what the user has said since the response before."""
    model: str = ""
    texts: list[str] = field(default_factory=list)
    uses: list[ToolUse] = field(default_factory=list)
    tokens: tuple[Any, Any] = (None, None)


@dataclass(slots=True, eq=False)
class Turn:
    """One turn. Its ids derive from the agent's own, so a turn read twice, or from two places, is one run."""

    agent: str
    key: str
    """The agent's id for the turn. For a sub-agent, that of the turn which it works for."""
    conversation: str
    start: int
    version: str = ""
    sub_agent: str = ""
    """An id for the sub-agent's own turn."""
    sub_agent_name: str = ""
    end: int = 0
    """Zero while it goes on."""
    responses: list[Response] = field(default_factory=list)
    uses: dict[str, ToolUse] = field(default_factory=dict)
    heard: list[Any] = field(default_factory=list)
    """What the user has said that no response has followed yet."""
    is_damaged: bool = False
    """A line of its log is lost, so it stays incomplete."""

    def lose_line(self, number: Any) -> None:
        self.is_damaged = True
        _log.warning(
            "Line %.20r of the session %r is not JSON, so its turn cannot pass.", number, self.conversation
        )

    def respond(self, response_id: str, time: int, model: str = "") -> Response:
        """The latest response if it has this id, else a new one."""
        if not self.responses or self.responses[-1].id != response_id:
            # Clocks count in milliseconds, and a result must come before the response that follows it.
            earlier = self.responses[-1] if self.responses else None
            ends = [earlier.time, *(use.end for use in earlier.uses)] if earlier else [self.start]
            self.responses.append(Response(response_id, max(time, max(ends) + 1), self.heard, model))
            self.heard = []
        return self.responses[-1]

    def call(self, call_id: str, name: str, arguments: Any, time: int) -> ToolUse:
        """Adds a call that the latest response asked for."""
        response = self.responses[-1]
        use = self.uses[call_id] = ToolUse(call_id, name, arguments, max(time, response.time + 1))
        response.uses.append(use)
        return use

    def batch(self) -> Batch:
        """The turn's spans, with no top span until it has ended.

        Empty if the model never answered, as after `/clear`.
        """
        if not self.responses:
            return Batch()
        before: list[Response | None] = [None, *self.responses]
        spans = [
            self.response_span(one, earlier) for one, earlier in zip(self.responses, before, strict=False)
        ]
        spans += map(self.use_span, self.uses.values())
        if (self.end or self.sub_agent) and not self.is_damaged:
            spans.append(self.top_span(max(self.end, *(span.end for span in spans))))
        return Batch(spans)

    def response_span(self, response: Response, earlier: Response | None) -> Span:
        # What a sub-agent hears and says is between it and its caller.
        heard = [] if self.sub_agent else [{"role": "user", "content": one} for one in response.heard]
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": response.model,
            "gen_ai.usage.input_tokens": response.tokens[0],
            "gen_ai.usage.output_tokens": response.tokens[1],
            "gen_ai.output.messages": [self._message(response)],
        }
        if heard:
            attributes["gen_ai.input.messages"] = [self._message(earlier), *heard] if earlier else heard
        # Named for what it holds, which the log and the hooks agree on.
        before = earlier.uses[0].id if earlier and earlier.uses else ""
        key = response.uses[0].id if response.uses else f"{self.sub_agent} {before} {response.texts}"
        return self._span(span_id_for(f"response {key}"), "chat", response.time, 0, attributes)

    def use_span(self, use: ToolUse) -> Span:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": use.name,
            "gen_ai.tool.call.id": use.id,
            "gen_ai.tool.call.arguments": use.arguments,
            "gen_ai.tool.call.result": use.result,
            "cleanstretch.approval.decision": use.approval and use.approval.decision,
            "cleanstretch.approval.by": use.approval and use.approval.by,
        }
        end = use.end and max(use.end, use.start + 1)
        span = self._span(span_id_for(use.id), f"execute_tool {use.name}", use.start, end, attributes)
        span.failed, span.status_message = bool(use.error), use.error.encode(errors="replace").decode()
        return span

    def top_span(self, end: int) -> Span:
        name = (self.sub_agent_name or "sub-agent") if self.sub_agent else self.agent
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        span = self._span(self._top_id, f"invoke_agent {name}", self.start, end, attributes)
        span.parent_id = TURN_SPAN if self.sub_agent else ""
        return span

    @property
    def _top_id(self) -> str:
        return span_id_for(f"agent {self.sub_agent}") if self.sub_agent else TURN_SPAN

    def _message(self, response: Response) -> Attributes:
        calls = [{"id": use.id, "type": "function", "function": {"name": use.name}} for use in response.uses]
        text = "" if self.sub_agent else "\n\n".join(response.texts)
        return {"role": "assistant", "content": text, "tool_calls": calls}

    def _span(self, span_id: str, name: str, start: int, end: int, attributes: Attributes) -> Span:
        given = {key: value for key, value in attributes.items() if value is not None}
        given["gen_ai.conversation.id"] = self.conversation
        source = Source({"service.name": self.agent, "service.version": self.version}, SCOPE)
        return new_span(
            (trace_id_for(self.key), span_id, self._top_id), name, start, max(end, start), given, source
        )


def text_of(content: Any) -> str:
    """The text of a string, or of a list of content blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in blocks_of(content) if isinstance(block.get("text"), str))


def blocks_of(content: Any) -> list[dict[str, Any]]:
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
