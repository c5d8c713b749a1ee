"""`cleanstretch serve` as a real process, on ports that the system picks."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib import error, request

from prometheus_client.parser import text_string_to_metric_families

PROGRAM = [sys.executable, "-m", "cleanstretch"]


def eventually(look, seconds=30):
    """What `look` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.05)
    return found


def fetch(url, body=None, headers=None):
    """The status and the body, whatever the status."""
    if isinstance(body, dict):
        body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"} | (headers or {})
    try:
        with request.urlopen(request.Request(url, body, headers or {}), timeout=30) as response:
            return response.status, response.read()
    except error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read()


class Served:
    def __init__(self, folder: Path, *options, grace="200ms", **popen):
        self.data = folder / "data"
        self.log = folder / "serve.log"
        self._popen = popen
        ports = [part for port in ("otlp-http", "otlp-grpc", "web") for part in (f"--{port}-port", "0")]
        graces = ["--close-grace", grace, "--reorder-grace", grace]
        self._command = [*PROGRAM, "serve", "--data", self.data, "--workers", "1", *ports, *graces, *options]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self._command, stderr=log, **self._popen)
        eventually(lambda: "metrics on" in self.log.read_text() or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log.read_text()
        self.otlp_http, self.otlp_grpc, self.web = re.findall(r" on (http\S+)", self.log.read_text())
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def workers(self):
        """The ids of its child processes."""
        pid = self.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def export(self, body: bytes, content_type="application/json", path="/v1/traces"):
        return fetch(self.otlp_http + path, body, {"Content-Type": content_type})[0]

    def get(self, path):
        status, body = fetch(self.web + path)
        assert status == 200, body
        return json.loads(body)

    def runs(self):
        return self.get("/api/runs?limit=1000")["runs"]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        families = text_string_to_metric_families(fetch(self.web + "/metrics")[1].decode())
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
