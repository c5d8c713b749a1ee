"""A private place for the socket of `cleanstretch hook`, whose background process ends with the test."""

import os
import signal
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
        with suppress(ProcessLookupError):
            os.kill(int(file.read_text()), signal.SIGKILL)
        file.unlink()
