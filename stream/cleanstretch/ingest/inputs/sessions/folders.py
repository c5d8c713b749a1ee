"""Tells the logs in a coding agent's folders from the other files that it keeps there."""

import re
from pathlib import Path

from cleanstretch.model import limits

_SESSION = re.compile(r"(?:rollout-.*)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def sub_agent_logs(folder: Path) -> list[Path] | None:
    """The sub-agents' logs if this is a session's folder, else None. Its other files are tools' saved output."""
    if _SESSION.fullmatch(folder.name) and any(
        (folder / name).is_dir() for name in ("subagents", "tool-results")
    ):
        return list(folder.glob("subagents/**/agent-*.jsonl"))
    return None


def is_just_begun(path: Path) -> bool:
    """A log whose first line is still being written."""
    if path.suffix != ".jsonl" or not _SESSION.fullmatch(path.stem):
        return False
    with path.open("rb") as file:
        line = file.readline(limits.DOCUMENT_BYTES)
    is_a_logs = line.startswith((b'{"type":', b'{"timestamp":', b'{"parentUuid":'))
    return is_a_logs and not line.endswith((b"\n", b"}"))
