"""An agent's name, request and answer, from attributes that may hold anything."""

import re
from typing import Any

from cleanstretch.ingest.dialects.memo import Memo
from cleanstretch.ingest.dialects.messages import Role
from cleanstretch.ingest.dialects.values import as_name, as_object, first, parse_json
from cleanstretch.model.events import Event, Exchange, Kind, Message

_DEFAULT_NAMES = frozenset(
    {
        "Agent",
        "Agent workflow",
        "Agent Workflow",
        "AgentExecutor",
        "CodeAgent",
        "Crew",
        "LangGraph",
        "RunnableSequence",
    }
    | {"Strands Agents", "ToolCallingAgent", "invoke_agent", "invoke_workflow", "unknown"}
)
_GENERATED_ID = re.compile(r"[0-9a-f]{8}[-_]?[0-9a-f]{4}[-_]?[0-9a-f]{4}", re.IGNORECASE)
_OBJECT_REPR = re.compile(r"[A-Z]\w{0,80}+\((?:\w{1,80}+=|\))|<[\w. ]{1,200}? object |\[?\{'|id='")
_TEXT_FIELDS: dict[Role, tuple[str, ...]] = {
    "user": ("input", "task", "prompt", "query", "question", "message", "new_message", "user_msg", "request"),
    "assistant": ("output", "answer", "final_output", "response", "reply", "text", "raw"),
}


def real_name(value: Any) -> str:
    """The agent's name, or empty if it is a framework's default or is generated for each run."""
    name = as_name(value).strip()
    return "" if name in _DEFAULT_NAMES or _GENERATED_ID.search(name) else name


def declare(event: Event, kind: Kind, name: Any = "") -> None:
    event.kind, event.name = kind, real_name(name)


def demote(event: Event) -> None:
    """Makes an ordinary span of one that only looks like an agent, a model call or a tool."""
    event.kind, event.name, event.call, event.exchange = Kind.OTHER, "", None, None


def set_turn(event: Event, request: Any, answer: Any, memo: Memo) -> None:
    """Fills in what the event lacks. An answer that holds the whole conversation also gives the history."""
    exchange = event.exchange or Exchange()
    if exchange.output is None:
        exchange.output = loose_messages(answer, "assistant", memo)
    if exchange.output:
        for index in range(len(exchange.output) - 1, -1, -1):
            if exchange.output[index].role == "user":
                exchange.input, exchange.output = exchange.output[: index + 1], exchange.output[index + 1 :]
                break
    if exchange.output and exchange.output[-1].truncated and not exchange.output[-1].text:
        exchange.output = None
    exchange.input = exchange.input or loose_messages(request, "user", memo) or None
    is_empty = exchange.input is None and exchange.output is None and not exchange.instructions
    event.exchange = None if is_empty else exchange


def loose_messages(value: Any, role: Role, memo: Memo) -> list[Message] | None:
    """Text, messages, or an object with either in a field. None for anything else, such as a repr."""
    if type(value) is str and value.startswith('"') and type(quoted := parse_json(value)) is str:
        value = quoted
    messages = memo.messages(value, role) or memo.messages(first(as_object(value), _TEXT_FIELDS[role]), role)
    return messages if messages and not _OBJECT_REPR.match(messages[0].text) else None
