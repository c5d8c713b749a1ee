"""The process that keeps the policy and the sessions in memory between hooks. It ends when it is left alone."""

import marshal
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

from cleanstretch.cli.hook.client import PATIENCE_SECONDS
from cleanstretch.cli.hook.launch import locked
from cleanstretch.cli.hook.sessions import Sessions
from cleanstretch.cli.hook.telemetry import WAIT_SECONDS

IDLE_SECONDS = 1800
_LOOK_SECONDS = 5


def serve(listener: socket.socket, path: str, idle_seconds: float = IDLE_SECONDS) -> None:
    """Also ends once its socket has been removed or replaced."""
    sessions, own = Sessions(WAIT_SECONDS), _inode(path)
    listener.settimeout(min(_LOOK_SECONDS, idle_seconds))
    last_used = time.monotonic()
    try:
        while time.monotonic() - last_used < idle_seconds and own is not None and _inode(path) == own:
            with suppress(TimeoutError):
                Thread(target=_answer, args=(listener.accept()[0], sessions)).start()
                last_used = time.monotonic()
    finally:
        with suppress(OSError), locked(path):
            if _inode(path) == own:
                Path(path).unlink()
                Path(f"{path}.pid").unlink()
        listener.close()
        sessions.close()


def _inode(path: str) -> int | None:
    try:
        return Path(path).stat().st_ino
    except OSError:
        return None


def _answer(connection: socket.socket, sessions: Sessions) -> None:
    """A hook that gets no answer works it out for itself."""
    with connection, connection.makefile("rb") as incoming, suppress(OSError):
        connection.settimeout(PATIENCE_SECONDS)
        if request := incoming.read():
            connection.sendall(marshal.dumps(sessions.answer(*marshal.loads(request))))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    serve(socket.socket(fileno=0), sys.argv[1])
