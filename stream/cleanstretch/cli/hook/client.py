"""Hands a hook's event to the user's background process, and starts that if there is none.

This runs twice for every call, so on its usual path it imports only what is built into Python.
"""

import _socket
import marshal
import os
import sys
import zlib

AGENTS = ("claude-code", "codex")
OPTIONS = ("policy", "url", "token", "otlp", "data", "environment")
"""Each may also come from its `CLEANSTRETCH_` variable."""
PATIENCE_SECONDS = 20
"""Well within the time that the printed settings give a hook, so that the slow way still fits."""


def run(arguments: list[str]) -> int | None:
    """Leaves whatever is not plainly a hook's command line to Typer."""
    agent, *rest = arguments or [""]
    given = {"no-record": "1"} if "--no-record" in rest else {}
    rest = [word for word in rest if word != "--no-record"]
    if agent not in AGENTS or len(rest) % 2 or sys.stdin.isatty():
        return None
    for flag, value in zip(rest[::2], rest[1::2], strict=True):
        if not flag.startswith("--") or flag[2:] not in OPTIONS:
            return None
        given[flag[2:]] = value
    return respond(agent, given)


def respond(agent: str, given: dict[str, str]) -> int:
    options, event = resolved(agent, given), sys.stdin.buffer.read()
    try:
        code, answer = _ask_background(options, event)
    except (OSError, EOFError, ValueError, TypeError):
        code, answer = _answer_here(options, event)
    print(answer, file=sys.stderr if code else sys.stdout)
    return code


def resolved(agent: str, given: dict[str, str]) -> dict[str, str]:
    """All that the background process needs, since it has another folder and another environment."""
    names = (*OPTIONS, "redaction_key", "no-record")
    options = {name: given.get(name) or os.environ.get(f"CLEANSTRETCH_{name.upper()}", "") for name in names}
    shared = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    options["data"] = options["data"] or os.path.join(shared, "cleanstretch")
    for name in ("policy", "data"):
        options[name] = options[name] and os.path.abspath(os.path.expanduser(options[name]))
    # What tells whether the agent's own telemetry is on. Claude Code hides its OTEL_ variables from hooks.
    switches = ("CLAUDE_CODE_ENABLE_TELEMETRY", "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA")
    options["tracing"] = "1" * all(os.environ.get(name, "0") not in ("", "0") for name in switches)
    codex_home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    return options | {"agent": agent, "codex_home": codex_home if agent == "codex" else ""}


def socket_path() -> str:
    """In a folder that only this user can enter. An upgrade changes the name, so old code answers no more."""
    base = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    folder = os.path.join(base, f"cleanstretch-{os.getuid()}")
    os.makedirs(folder, 0o700, exist_ok=True)
    found = os.lstat(folder)
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is open to other users")
    installation = os.fsencode(f"{sys.prefix} {__file__} {os.stat(__file__).st_mtime_ns}")
    return os.path.join(folder, f"hook-{zlib.crc32(installation):08x}")


def _ask_background(options: dict[str, str], event: bytes) -> tuple[int, str]:
    path = socket_path()
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(PATIENCE_SECONDS)
        if connection.connect_ex(path):
            from cleanstretch.cli.hook.launch import launch

            launch(path)
            connection.connect(path)
        connection.sendall(marshal.dumps((options, event)))
        connection.shutdown(_socket.SHUT_WR)
        code, answer = marshal.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
    finally:
        connection.close()
    return code, answer


def _answer_here(options: dict[str, str], event: bytes) -> tuple[int, str]:
    """The slow way, which knows of the session only what its log holds."""
    try:
        from cleanstretch.cli.hook.sessions import Sessions

        return Sessions().answer(options, event)
    except Exception as error:
        return failure_code(event), f"error: cleanstretch hook failed: {error!r}"


def failure_code(event: bytes) -> int:
    """Only 2 stops a call. It would also throw a prompt away, or keep the agent from ever ending its turn."""
    others = (b'"UserPromptSubmit"', b'"PostToolUse', b'"Stop"', b'"SubagentStop"')
    return 1 if b'"PreToolUse"' not in event and any(name in event for name in others) else 2
