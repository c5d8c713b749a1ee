"""Starts the background process. Its socket listens before it does, so the first hook only has to wait."""

import fcntl
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Held by whoever makes or removes the socket."""
    with Path(f"{path}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def launch(path: str) -> None:
    with locked(path), socket.socket(socket.AF_UNIX) as probe, socket.socket(socket.AF_UNIX) as listener:
        if probe.connect_ex(path) == 0:
            return  # Another hook was first.
        Path(path).unlink(missing_ok=True)
        listener.bind(path)
        listener.listen(128)
        with Path(f"{path}.log").open("w") as log:
            # Not in the agent's folder, whose files must never be imported.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "cleanstretch.cli.hook.background", path],
                stdin=listener.fileno(),
                stdout=log,
                stderr=log,
                cwd=Path(path).parent,
                start_new_session=True,
            )
        Path(f"{path}.pid").write_text(str(process.pid))
        process.returncode = 0  # It outlives this process, and nobody waits for it.
