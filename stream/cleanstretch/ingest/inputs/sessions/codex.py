"""Codex's session logs, `~/.codex/sessions/Y/M/D/rollout-*.jsonl`."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from cleanstretch.ingest.dialects.coding.calls import APPROVED, codex_arguments, codex_refusal, codex_result
from cleanstretch.ingest.dialects.values import as_list, as_name, as_object
from cleanstretch.ingest.inputs.documents import DAMAGED_LINE
from cleanstretch.ingest.inputs.exports.spans import nanoseconds
from cleanstretch.ingest.inputs.reader import Document, Reader
from cleanstretch.ingest.inputs.sessions.turn import Response, ToolUse, Turn, text_of
from cleanstretch.model.policy.coding_agents import CODEX

_RECORDS = ("session_meta", "response_item", "event_msg", "turn_context")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_FROM_HARNESS = re.compile(
    r"\s*(?:<([a-z]+(?:_[a-z]+)+|skill)[ >].*</\1>\s*\Z|# AGENTS\.md instructions)", re.DOTALL
)
_FROM_HOOK = re.compile(r"<hook_prompt[^>]*>(.*)</hook_prompt>\s*\Z", re.DOTALL)
_FAILURES = (
    *("apply_patch verification failed", "failed to parse function arguments", "unsupported call"),
    *("exec_command failed", "write_stdin failed", "aborted by user"),
)


def _recognises(document: Document) -> bool:
    """The last form is the history of prompts, which is kept beside the logs."""
    is_record = document.get("type") in _RECORDS and "payload" in document
    return is_record or document.keys() == {"session_id", "ts", "text"}


def turns(records: Iterator[Document]) -> Iterator[Turn]:
    log = Log()
    for record in records:
        yield from log.add(record)
    if log.turn:
        yield log.turn


def read_output(use: ToolUse, output: Any) -> None:
    text = as_object(output).get("content") if isinstance(output, dict) else output
    text = text_of(text)
    use.error, rejection = codex_refusal(text)
    use.approval = rejection or (None if use.error else use.approval)
    if not use.error:
        use.result, use.error = codex_result(text), text if text.startswith(_FAILURES) else ""


class Log:
    def __init__(self) -> None:
        self.turn: Turn | None = None
        self._session: Document = {}
        self._context: Document = {}
        self._marks_turns = False
        """Older versions do not say where a turn starts and ends."""
        self._response: Response | None = None
        """The id of the response that the model's next item belongs to."""
        self._exited: set[str] = set()
        self._time = 0

    def add(self, record: Document) -> Iterator[Turn]:
        payload = as_object(record.get("payload"))
        self._time = (
            nanoseconds(time) if isinstance(time := record.get("timestamp"), str) else self._time + 10
        )
        kind = record.get("type")
        if DAMAGED_LINE in record:
            yield from () if self.turn else self._start("", "")
            assert self.turn is not None
            self.turn.lose_line(record[DAMAGED_LINE])
        elif kind == "session_meta":
            self._session = self._session or payload
        elif kind == "turn_context":
            self._context = payload
        elif kind == "event_msg":
            yield from self._event(payload)
        elif kind == "response_item" and not as_object(record.get("metadata")).get("compaction_output"):
            yield from self._item(payload)

    def _event(self, event: Document) -> Iterator[Turn]:
        kind, turn = event.get("type"), self.turn
        if kind in ("task_started", "turn_started"):
            self._marks_turns = True
            yield from self._start(as_name(event.get("turn_id")), as_name(event.get("root_turn_id")))
        elif turn and kind in ("task_complete", "turn_complete", "turn_aborted"):
            turn.end = self._time
        elif turn and kind == "token_count" and turn.responses and turn.responses[-1].tokens[0] is None:
            usage = as_object(as_object(event.get("info")).get("last_token_usage"))
            turn.responses[-1].tokens = usage.get("input_tokens"), usage.get("output_tokens")
        elif turn and kind == "item_completed":
            self._completed(turn, as_object(event.get("item")))

    def _completed(self, turn: Turn, item: Document) -> None:
        """Reads how a command ended after its call had returned, and which calls a script made."""
        call_id, kind = as_name(item.get("id")), item.get("type")
        if kind == "FileChange" and call_id not in turn.uses and turn.responses:
            use = turn.call(call_id, "apply_patch", {"changes": item.get("changes")}, self._time)
            use.end, use.result = self._time, item.get("stdout") or ""
            use.error = (
                "" if item.get("status") == "completed" else as_name(item.get("stderr")) or "It failed."
            )
        if kind != "CommandExecution" or item.get("source") == "user_shell" or item.get("exit_code") is None:
            return
        if call_id not in turn.uses and call_id not in self._exited and turn.responses:
            words = list(map(str, as_list(item.get("command"))))
            line = words[2] if words[1:2] in (["-c"], ["-lc"]) and len(words) == 3 else shlex.join(words)
            turn.call(call_id, "exec_command", {"cmd": line}, self._time)
        if call_id in turn.uses:
            use = turn.uses[call_id]
            use.end = use.end or self._time
            use.result = {"exit_code": item["exit_code"], "output": item.get("aggregated_output") or ""}
            self._exited.add(call_id)

    def _item(self, item: Document) -> Iterator[Turn]:
        kind, text = item.get("type"), text_of(item.get("content"))
        if kind == "message" and item.get("role") == "user":
            yield from self._user(item.get("content"), text)
        elif kind in _OUTPUTS:
            self._response = None
            call_id = as_name(item.get("call_id"))
            if self.turn and (use := self.turn.uses.get(call_id)) and call_id not in self._exited:
                use.end = self._time
                read_output(use, item.get("output"))
        elif kind in _CALLS or (kind == "message" and item.get("role") == "assistant"):
            if self.turn is None:
                yield from self._start("", "")
            self._said(item, text)

    def _user(self, content: Any, text: str) -> Iterator[Turn]:
        self._response = None
        if feedback := _FROM_HOOK.match(text):
            content = feedback[1]
        elif _FROM_HARNESS.match(text):
            return
        elif self.turn is None or (self.turn.responses and not self._marks_turns):
            yield from self._start("", "")
        if self.turn:
            self.turn.heard.append(content)

    def _said(self, item: Document, text: str) -> None:
        turn = self.turn
        assert turn is not None
        call_id = as_name(item.get("call_id"))
        name = call_id or f"{turn.sub_agent} {len(turn.responses)}"
        response = self._response or turn.respond(name, self._time, as_name(self._context.get("model")))
        self._response = response
        if item["type"] == "message":
            response.texts += filter(None, [text])
        else:
            tool, namespace = as_name(item.get("name")) or "local_shell", as_name(item.get("namespace"))
            tool = f"{namespace.removesuffix('__')}__{tool}" if namespace.startswith("mcp__") else tool
            arguments = codex_arguments(tool, item.get("arguments", item.get("input", item.get("action"))))
            turn.call(call_id, tool, arguments, self._time).approval = (
                APPROVED if self._asks(arguments) else None
            )
        if not self._marks_turns:
            turn.end = 0 if response.uses else self._time

    def _asks(self, arguments: Any) -> bool:
        """The log holds no approvals, but it shows whether the person had to be asked."""
        policy, given = self._context.get("approval_policy"), as_object(arguments)
        if policy in (None, "never") or self._context.get("approvals_reviewer", "user") != "user":
            return False
        escalates = given.get("sandbox_permissions") == "require_escalated"
        return policy == "untrusted" or escalates or given.get("with_escalated_permissions") is True

    def _start(self, turn_id: str, root_id: str) -> Iterator[Turn]:
        if earlier := self.turn:
            earlier.end = earlier.end or earlier.start
            self._exited.update(earlier.uses)
            yield earlier
        session = self._session
        conversation = as_name(
            session.get("forked_from_id") or session.get("session_id") or session.get("id")
        )
        own = turn_id or f"{conversation} {self._time}"
        self.turn = Turn(CODEX, root_id or own, conversation, self._time, as_name(session.get("cli_version")))
        if root_id not in ("", own) and session.get("parent_thread_id"):
            self.turn.sub_agent, self.turn.sub_agent_name = own, as_name(session.get("agent_nickname"))
        else:
            self.turn.key = own
        self._response = None


READER = Reader(_recognises, lambda records: (turn.batch() for turn in turns(records)), is_log=True)
