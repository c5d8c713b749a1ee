"""Small session logs in the layouts of Claude Code and Codex."""

import json
from datetime import UTC, datetime, timedelta

_START = datetime(2026, 3, 1, tzinfo=UTC)


class _Log:
    def __init__(self, session="s1", at=0):
        self.session, self.clock, self.records = session, at, []

    def add(self, record):
        self.clock += 1
        self.records.append({"timestamp": (_START + timedelta(seconds=self.clock)).isoformat(), **record})
        return self

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(record)}\n" for record in self.records))
        return path


class ClaudeLog(_Log):
    def __init__(self, session="s1", at=0, **on_every_record):
        super().__init__(session, at)
        self._shared = on_every_record
        self.records.append({"type": "file-history-snapshot", "messageId": "m0", "snapshot": {}})

    def _message(self, role, message, **fields):
        ids = {"uuid": f"{self.session}-{self.clock}", "sessionId": self.session}
        return self.add({"type": role, "message": {"role": role, **message}} | ids | self._shared | fields)

    def user(self, content, **fields):
        return self._message("user", {"content": content}, **fields)

    def prompt(self, text, key=None, **fields):
        key = key or f"prompt-{self.session}-{self.clock}"
        return self.user(text, promptId=key, turnPromptId=key, **fields)

    def respond(self, block, message_id=None, **fields):
        message = {"id": message_id or f"msg-{self.clock}", "model": "m1", "content": [block]}
        return self._message(
            "assistant", message | {"usage": {"input_tokens": 9, "output_tokens": 1}}, **fields
        )

    def reply(self, text, **fields):
        return self.respond({"type": "text", "text": text}, **fields)

    def call(self, tool, arguments, output="", *, failed=False, decision="accept", source="config"):
        call_id = f"toolu-{self.clock}"
        self.respond({"type": "tool_use", "id": call_id, "name": tool, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
        return self.user([result], permissionDecision=source and {"decision": decision, "source": source})

    def shell(self, line, output="", code=0, **options):
        text = f"Exit code {code}\n{output}" if code else output
        return self.call("Bash", {"command": line}, text, failed=bool(code), **options)


class CodexLog(_Log):
    def __init__(self, session="s1", at=0, **meta):
        super().__init__(session, at)
        self.add({"type": "session_meta", "payload": {"id": session, "cli_version": "0.1", **meta}})

    def event(self, kind, **fields):
        return self.add({"type": "event_msg", "payload": {"type": kind, **fields}})

    def item(self, kind, metadata=None, **fields):
        return self.add({"type": "response_item", "payload": {"type": kind, **fields}, "metadata": metadata})

    def say(self, role, text, metadata=None):
        return self.item("message", metadata, role=role, content=[{"type": "input_text", "text": text}])

    def prompt(self, text, key=None, root=None):
        key = key or f"turn-{self.session}-{self.clock}"
        self.event("task_started", turn_id=key, root_turn_id=root or key)
        self.add({"type": "turn_context", "payload": {"model": "m1", "approval_policy": "on-request"}})
        return self.say("user", "<environment_context>a folder</environment_context>").say("user", text)

    def reply(self, text):
        return self.say("assistant", text).event("task_complete")

    def call(self, tool, arguments, output=""):
        self.call_id = f"call-{self.clock}"
        self.item("function_call", name=tool, call_id=self.call_id, arguments=json.dumps(arguments))
        return self.item("function_call_output", call_id=self.call_id, output=output)

    def shell(self, line, output="", code=0, **arguments):
        noise = f"Chunk ID: {len(self.records):06x}\nWall time: 0.{self.clock} seconds\n"
        header = f"{noise}Process exited with code {code}\n"
        return self.call("exec_command", {"cmd": line, **arguments}, f"{header}Output:\n{output}")
