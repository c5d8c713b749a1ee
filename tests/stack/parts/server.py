"""What every real part has in common: a process on loopback that a test can stop, kill and start again."""

import itertools
import os
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

HOST = "127.0.0.1"
DEPLOY = Path(__file__).parents[3] / "deploy"
START_SECONDS = 180

# Below the kernel's ephemeral range, so that no outgoing connection takes the port of a stopped server.
_PORTS = range(15000, 32000)
_next_port = itertools.count(os.getpid() * 200)


def free_port():
    for _ in _PORTS:
        port = _PORTS[next(_next_port) % len(_PORTS)]
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port
    raise RuntimeError("No loopback port is free.")


def wait_until(condition, what, seconds=60):
    """Polls until `condition()` is truthy, and returns that value. A refused connection means not yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except OSError as error:
            value = error
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {seconds} s for {what}; last saw {value!r}")
        time.sleep(0.2)


def fetch(url):
    with urllib.request.urlopen(url, timeout=10) as response:
        return response.read()


class Server:
    """A subclass sets `command` and defines `ready`. Ports and data outlive a stop. Use it in `with`."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.command = []
        self.env = {}
        self.user = None
        self.process = None

    def ready(self):
        raise NotImplementedError

    @property
    def log(self):
        return (self.folder / "output.log").read_text(errors="replace")

    def start(self):
        """Returns once the server answers."""
        return self.launch().await_ready()

    def launch(self):
        with (self.folder / "output.log").open("ab") as output:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=os.environ | self.env,
                user=self.user,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        return self

    def await_ready(self):
        try:
            wait_until(self._running_and_ready, f"{type(self).__name__} to start", START_SECONDS)
        except BaseException as error:
            self.kill()
            error.add_note(self.log[-4000:])
            raise
        return self

    def stop(self):
        """Shuts down in good order, and returns the exit code."""
        self.process.send_signal(self.stop_signal)
        return self.process.wait(START_SECONDS)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _running_and_ready(self):
        assert self.process.poll() is None, f"{type(self).__name__} exited with {self.process.returncode}"
        return self.ready()
