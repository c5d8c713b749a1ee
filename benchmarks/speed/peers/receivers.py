"""The peers that receive OTLP. Each function returns spans per CPU-second, after a first wave to warm up.

What a peer burns while idle, and what it spends on answering the checks, is not charged to it.
"""

import json
import socket
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from benchmarks.speed.checks import require, require_equal, wait_for
from benchmarks.speed.peers.environments import offline_variables, python_of
from benchmarks.speed.serving import cpu_seconds, export, scratch
from benchmarks.speed.workload import work_of
from tests.support.server import fetch

_AGENTEVALS_GRACE = 3.0
_BUSY = 0.03
"""CPU-seconds a second, above which a peer is still at work."""


def _free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(listener.getsockname()[1]) for listener in listeners]


@contextmanager
def _running(command, folder, urls, **variables):
    log = folder / "peer.log"
    with log.open("w") as output:
        environment = offline_variables(folder) | variables
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)

    def answers():
        require(process.poll() is None, f"a peer stopped as it started:\n{log.read_text()[-2000:]}")
        with suppress(OSError):
            return all(fetch(url) for url in urls)

    try:
        wait_for("a peer to start", answers)
        yield process
    finally:
        process.kill()
        process.wait()


def _draw(process, seconds):
    before = cpu_seconds(process)
    time.sleep(seconds)
    return (cpu_seconds(process) - before) / seconds


class _Meter:
    def __init__(self, process):
        self._process = process
        self._idle_draw = min(_draw(process, 1) for _ in range(3))
        self.seconds = 0.0

    @contextmanager
    def charging(self):
        began, before = time.monotonic(), cpu_seconds(self._process)
        yield
        wait_for("a peer to go idle", lambda: _draw(self._process, 0.5) < self._idle_draw + _BUSY, every=0)
        self.seconds += cpu_seconds(self._process) - before - self._idle_draw * (time.monotonic() - began)


def _rate(process, waves, deliver, verify):
    """`deliver` returns when the peer should have dealt with a wave, and `verify` checks that it has."""
    meter = _Meter(process)
    for number, wave in enumerate(waves):
        with meter.charging():
            deliver(wave)
        verify(wave)
        if number == 0:
            meter.seconds = 0.0
    return work_of(waves[1:]).spans / meter.seconds


def agentevals_rate(waves):
    """It holds 100 sessions and then answers 503, so each wave waits for the one before to complete."""
    api, http, grpc = _free_ports(3)
    ports = ["--port", api, "--otlp-http-port", http, "--otlp-grpc-port", grpc, "--api-grpc-port", "0"]
    command = [python_of("agentevals").with_name("agentevals"), "serve", "--headless", "--host", "127.0.0.1"]
    listing, receiver = f"http://127.0.0.1:{api}/api/streaming/sessions", f"http://127.0.0.1:{http}"
    seen = set()

    def deliver(wave):
        for request in wave.requests:
            export(receiver, request)
        time.sleep(_AGENTEVALS_GRACE)

    def verify(wave):
        sessions = [one for one in json.loads(fetch(listing)[1])["data"] if one["sessionId"] not in seen]
        seen.update(one["sessionId"] for one in sessions)
        held = sum(one["spanCount"] for one in sessions if one["isComplete"])
        require_equal("spans in the completed sessions of agentevals", held, wave.work.spans)

    with scratch() as folder, _running([*command, *ports], folder, [listing, receiver]) as process:
        return _rate(process, waves, deliver, verify)


def phoenix_rate(waves):
    """It acknowledges from a queue, so a wave ends when its spans are in the database."""
    (port,) = _free_ports(1)
    url = f"http://127.0.0.1:{port}"
    command = [python_of("phoenix"), Path(__file__).with_name("phoenix_on_loopback.py"), "serve"]
    sent = 0

    def stored():
        with closing(sqlite3.connect(f"file:{folder}/phoenix.db?mode=ro", uri=True, timeout=60)) as database:
            return database.execute("SELECT count(*) FROM spans").fetchone()[0]

    def deliver(wave):
        nonlocal sent
        for request in wave.requests:
            export(url, request)
        sent += wave.work.spans
        wait_for("Phoenix to store the spans", lambda: stored() >= sent)

    def verify(_):
        require_equal("spans in the database of Phoenix", stored(), sent)

    with scratch() as folder:
        settings = {"PHOENIX_HOST": "127.0.0.1", "PHOENIX_PORT": port, "PHOENIX_WORKING_DIR": str(folder)}
        with _running(command, folder, [f"{url}/healthz"], **settings) as process:
            return _rate(process, waves, deliver, verify)
