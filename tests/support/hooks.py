"""A private place for the socket of `cleanstretch hook`, whose background process ends with the test."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def runtime_folder():
    """Short, since a socket's path may have only a hundred characters."""
    with TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        try:
            yield Path(folder)
        finally:
            kill_background(Path(folder))


def kill_background(folder):
    for file in folder.glob("*/*.pid"):
        pid = int(file.read_text())
        with suppress(ProcessLookupError, FileNotFoundError):
            os.kill(pid, signal.SIGKILL)
            # Its lock outlives the signal, until its last thread has ended.
            while (
                len(list(Path(f"/proc/{pid}/task").iterdir())) > 1
                or "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
            ):
                time.sleep(0.01)
        file.unlink()
