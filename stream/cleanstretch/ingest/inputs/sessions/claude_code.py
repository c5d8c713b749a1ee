"""Claude Code's session logs, `~/.claude/projects/PROJECT/SESSION.jsonl`, and those of its sub-agents."""

from collections.abc import Iterator
from typing import Any

from cleanstretch.ingest.dialects.coding.calls import APPROVED, NOT_PERMITTED, REJECTED, claude_approval
from cleanstretch.ingest.dialects.values import as_name, as_object
from cleanstretch.ingest.inputs.documents import DAMAGED_LINE
from cleanstretch.ingest.inputs.exports.spans import nanoseconds
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.inputs.sessions.turn import ToolUse, Turn, blocks_of, text_of
from cleanstretch.model.events import REJECTION
from cleanstretch.model.policy.coding_agents import CLAUDE_CODE

_SIGNS = ("sessionId", "parentUuid", "leafUuid", "messageId", "agentId")
_NO_PROMPTS = ("<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>")
_INTERRUPTED = "[Request interrupted by user"
_REJECTED = "The user doesn't want to proceed with this tool use"
_REFUSED = ("PreToolUse:", "Claude requested permissions to", "Permission to use")
_ASKING_MODES = ("default", "acceptEdits", "plan")


def _recognises(document: Document) -> bool:
    """The last form is the history of prompts, which is kept beside the logs."""
    is_record = "type" in document and any(key in document for key in _SIGNS) and "traceId" not in document
    return (is_record and "messages" not in document) or {"display", "pastedContents"} <= document.keys()


def turns(records: Iterator[Document]) -> Iterator[Turn]:
    log = Log()
    for record in records:
        yield from log.add(record)
    yield from log.close()


def read_result(use: ToolUse, content: Any, *, failed: bool) -> None:
    text = text_of(content)
    if not failed:
        use.result, use.error = text, ""
    elif text.startswith(_REJECTED):
        use.error, use.approval = REJECTION, REJECTED
    elif text.startswith(_REFUSED):
        use.error = f"{NOT_PERMITTED}: {text}"
    else:
        use.result, use.error = text, text.partition("\n")[0] or "The call failed."


class Log:
    def __init__(self) -> None:
        self._open: dict[str, Turn] = {}
        """Open turns by sub-agent, with the main agent's under "". Older versions write them all to one file."""
        self._records: set[str] = set()
        self._keys: set[str] = set()
        self._conversation = ""
        self._mode = "default"
        self._time = 0

    @property
    def turn(self) -> Turn | None:
        return self._open.get("")

    def add(self, record: Document) -> Iterator[Turn]:
        if DAMAGED_LINE in record:
            for damaged in [*self._open.values()] or [self._start(record)]:
                damaged.lose_line(record[DAMAGED_LINE])
        kind, message, uuid = (
            record.get("type"),
            as_object(record.get("message")),
            as_name(record.get("uuid")),
        )
        queued = as_object(record.get("attachment"))
        if queued.get("type") == "queued_command" and (turn := self._open.get(_lane(record))):
            turn.heard.append(text_of(queued.get("prompt")))
        if kind not in ("user", "assistant") or not message or uuid in self._records:
            return
        self._records.update(filter(None, [uuid]))
        self._time = (
            nanoseconds(time) if isinstance(time := record.get("timestamp"), str) else self._time + 10
        )
        # A fork copies the earlier turns, and carries on the conversation that they are from.
        own = self._conversation or as_name(record.get("sessionId"))
        self._conversation = as_name(record.get("requestSessionId")) or own
        if kind == "user":
            yield from self._user(record, message.get("content"))
        else:
            self._assistant(record, message)

    def close(self) -> Iterator[Turn]:
        yield from self._open.values()

    def _user(self, record: Document, content: Any) -> Iterator[Turn]:
        turn, text = self._open.get(_lane(record)), text_of(content)
        self._mode = as_name(record.get("permissionMode")) or self._mode
        results = [block for block in blocks_of(content) if block.get("type") == "tool_result"]
        for block in results:
            if turn and (use := turn.uses.get(as_name(block.get("tool_use_id")))):
                self._answer(use, block, record)
        if text.startswith(_INTERRUPTED):
            if turn:
                turn.end = self._time
        elif results or record.get("isCompactSummary") or text.startswith(_NO_PROMPTS):
            return
        elif record.get("isMeta"):
            if turn and text.startswith("Stop hook feedback:"):
                turn.heard.append(text)
        else:
            if turn:
                turn.end = turn.end or turn.start
                yield turn
            self._start(record).heard.append(content)

    def _answer(self, use: ToolUse, block: Document, record: Document) -> None:
        use.end = self._time
        read_result(use, block.get("content"), failed=bool(block.get("is_error")))
        if decided := as_object(record.get("permissionDecision")):
            use.approval = claude_approval(decided.get("decision"), decided.get("source"))
            if use.approval is REJECTED:
                use.result, use.error = None, REJECTION
            elif decided.get("decision") == "reject" and use.result is not None:
                use.result, use.error = None, f"{NOT_PERMITTED}: {use.result}"
        elif use.name == "Bash" and use.result is not None and self._mode in _ASKING_MODES:
            use.approval = APPROVED  # Older versions do not say, and in these modes they ask before a write.

    def _assistant(self, record: Document, message: Document) -> None:
        turn = self._open.get(_lane(record))
        if turn is None and record.get("requestSessionId"):
            return  # The end of another session's turn, which compaction kept.
        turn = turn or self._start(record)
        turn.conversation = self._conversation
        if record.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            turn.end = turn.end or self._time
            return
        turn.sub_agent_name = as_name(record.get("attributionAgent")) or turn.sub_agent_name
        name = as_name(message.get("id") or record.get("uuid")) or str(self._time)
        response = turn.respond(name, self._time, as_name(message.get("model")))
        usage = as_object(message.get("usage"))
        response.tokens = usage.get("input_tokens"), usage.get("output_tokens")
        response.texts += filter(None, [text_of(message.get("content"))])
        for block in blocks_of(message.get("content")):
            if block.get("type") == "tool_use":
                turn.call(
                    as_name(block.get("id")), as_name(block.get("name")), block.get("input"), self._time
                )
        goes_on = response.uses or not response.texts or message.get("stop_reason") == "tool_use"
        turn.end = 0 if goes_on else self._time

    def _start(self, record: Document) -> Turn:
        lane, uuid = _lane(record), as_name(record.get("uuid")) or f"{self._conversation} {self._time}"
        key = as_name(record.get("turnPromptId") or record.get("promptId"))
        if lane:
            key = key or (self._open[""].key if "" in self._open else "")
        elif key in self._keys:
            key = ""
        self._keys.add(key)
        turn = Turn(CLAUDE_CODE, key or uuid, self._conversation, self._time, as_name(record.get("version")))
        # A sub-agent that does not say whose turn it works for is a run of its own.
        turn.sub_agent = uuid if lane and key else ""
        self._open[lane] = turn
        return turn


def _lane(record: Document) -> str:
    return (as_name(record.get("agentId")) or "sidechain") if record.get("isSidechain") else ""


READER = Reader(_recognises, lambda records: (turn.batch() for turn in turns(records)), is_log=True)
