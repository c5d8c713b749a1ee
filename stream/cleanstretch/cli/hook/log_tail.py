"""Follows a session's own log, which lags behind the hooks and holds what they leave out."""

import json
from collections import deque
from contextlib import suppress
from pathlib import Path

from cleanstretch.ingest.inputs.exports.spans import plain
from cleanstretch.ingest.inputs.sessions import claude_code, codex
from cleanstretch.ingest.inputs.sessions.turn import Turn
from cleanstretch.model import limits
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.coding_agents import CODEX


class LogTail:
    def __init__(self, agent: str, path: str | None) -> None:
        self._log = codex.Log() if agent == CODEX else claude_code.Log()
        self._path = Path(path) if path else None
        self._offset = 0
        self._ended: deque[Turn] = deque(maxlen=limits.HOOK_TURNS)

    def turns(self) -> list[Turn]:
        """The latest, as far as the log has come. A session may have no log, and a bad line must not stop its work."""
        if self._path and self._path.is_file():
            with suppress(OSError), self._path.open("rb") as file:
                file.seek(max(self._offset, self._path.stat().st_size - limits.HOOK_LOG_BYTES))
                for line in iter(file.readline, b""):
                    if line.endswith(b"\n"):
                        self._offset = file.tell()
                        self._add(line)
                    else:
                        break
        return [turn for turn in (*self._ended, self._log.turn) if turn and not turn.sub_agent]

    def _add(self, line: bytes) -> None:
        with suppress(ValueError, RecursionError, InputError):
            if isinstance(record := json.loads(line), dict):
                self._ended += self._log.add(plain(record))
