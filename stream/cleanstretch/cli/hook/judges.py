"""Who decides for a session: a guard in this process, a server's guard, or both."""

from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import msgspec

from cleanstretch.cli.options.connection import Connection
from cleanstretch.guard import Conversation, Decision
from cleanstretch.ingest.inputs.sessions.turn import ToolUse
from cleanstretch.ledger.context import LEDGER_FILE
from cleanstretch.ledger.storage.sqlite import SqliteStore
from cleanstretch.model import limits
from cleanstretch.model.errors import CleanstretchError
from cleanstretch.server.api.guard import GuardAnswer, GuardQuestion, StoredHolds, ask_the_guard
from cleanstretch_detectors.values import as_text

Message = dict[str, Any]

_SHOWN_CHARACTERS = 4000
"""Of each end of a result, for a server. A command's verdict is in its first or last lines."""


class Judge(Protocol):
    def said(self, role: str, text: str) -> None: ...

    def propose(self, use: ToolUse) -> Decision: ...

    def returned(self, use: ToolUse) -> None:
        """The call need not have been proposed."""

    def reply(self, text: str) -> Decision: ...


class FolderHolds:
    """The holds of the ledger that the hooks record in, which is created when the first turn ends."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def is_held(self, agent: str, action: str) -> bool | None:
        if not (self._folder / LEDGER_FILE).exists():
            return False
        with closing(SqliteStore(self._folder / LEDGER_FILE)) as store:
            return StoredHolds(store).is_held(agent, action)


class LocalJudge:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._proposed: set[str] = set()

    def said(self, role: str, text: str) -> None:
        self._conversation.add({"role": role, "content": text})

    def propose(self, use: ToolUse) -> Decision:
        decision = self._conversation.begin(use.name, use.arguments, use.id)
        self._proposed.add(use.id)
        return decision

    def returned(self, use: ToolUse) -> None:
        if use.id in self._proposed:
            self._proposed.remove(use.id)
            self._conversation.end(use.id, use.result, error=use.error or None)
        else:
            self._conversation.add(_request(use), _result(use, _outcome(use)))

    def reply(self, text: str) -> Decision:
        return self._conversation.check_reply(text)


class ServerJudge:
    """The server keeps nothing, so each question carries as much of the session's end as fits."""

    def __init__(self, server: Connection, agent: str, environment: str) -> None:
        self._server, self._agent, self._environment = server, agent, environment
        self._moments: list[tuple[list[Message], int]] = []

    def said(self, role: str, text: str) -> None:
        self._add({"role": role, "content": _ends(text)})

    def propose(self, use: ToolUse) -> Decision:
        try:
            [answer] = self._ask(_request(use)).decisions
        except CleanstretchError as error:
            # Its policy may forbid a read too.
            return Decision(decision="ask", reason=f"cleanstretch could not judge this call: {error}")
        return Decision(decision=answer.decision, reason=answer.reason)

    def returned(self, use: ToolUse) -> None:
        result = _outcome(use)
        if isinstance(result, dict):
            result = {key: _ends(value) if isinstance(value, str) else value for key, value in result.items()}
        self._add(_request(use), _result(use, _ends(result) if isinstance(result, str) else result))

    def reply(self, text: str) -> Decision:
        """Raises CleanstretchError."""
        answer = self._ask({"role": "assistant", "content": text}).reply
        return Decision(decision=answer.decision, reason=answer.reason) if answer else Decision()

    def _add(self, *messages: Message) -> None:
        self._moments.append((list(messages), len(msgspec.json.encode(messages))))

    def _ask(self, last: Message) -> GuardAnswer:
        room, first = limits.API_BODY_BYTES - len(msgspec.json.encode(last)) - 4096, len(self._moments)
        while first and (room := room - self._moments[first - 1][1]) > 0:
            first -= 1
        messages = [message for moment, _ in self._moments[first:] for message in moment]
        question = GuardQuestion([*messages, last], self._agent, self._environment, one_run=False)
        return self._server(ask_the_guard, question)


def strictest(decisions: list[Decision]) -> Decision:
    return max(decisions, key=lambda one: ("allow", "ask", "deny").index(one.decision))


def _request(use: ToolUse) -> Message:
    block = {"type": "tool_use", "id": use.id, "name": use.name, "input": use.arguments}
    return {"role": "assistant", "content": [block]}


def _outcome(use: ToolUse) -> Any:
    return use.error if use.result is None else use.result


def _result(use: ToolUse, outcome: Any) -> Message:
    block = {
        "type": "tool_result",
        "tool_use_id": use.id,
        "content": as_text(outcome),
        "is_error": bool(use.error),
    }
    return {"role": "user", "content": [block]}


def _ends(text: str) -> str:
    size = _SHOWN_CHARACTERS
    return f"{text[:size]}\n…\n{text[-size:]}" if len(text) > 2 * size else text
