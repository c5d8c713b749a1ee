"""A real `serve` process with one worker and its other defaults, and the means to load and watch any server."""

import re
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed.checks import require_equal, wait_for
from benchmarks.speed.stories import POLICY
from benchmarks.speed.workload import Work, work_of
from cleanstretch.grading.engine import Timing
from tests.support.server import Served, fetch

TIMING = Timing()


@contextmanager
def scratch():
    with TemporaryDirectory(prefix="cleanstretch-speed-") as folder:
        yield Path(folder)


def cpu_seconds(process):
    return _cpu_clock(process.pid)


def _cpu_clock(pid):
    """User and system time of all its threads, from Linux's clock for that process."""
    return time.clock_gettime(~pid << 3 | 2)


def megabytes(process, line="VmRSS"):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{line}:\s*(\d+) kB", status)[1]) * 1024 / 1e6


def export(url, request):
    """Returns once all of the request is acknowledged. Like an SDK, it sends again after a 503."""

    def attempt():
        status, body = fetch(f"{url}/v1/traces", request.body, {"Content-Type": "application/x-protobuf"})
        return status != 503 and (status, body)

    status, body = wait_for("the server to stop answering 503", attempt, every=1, seconds=120)
    require_equal("the status of an export", status, 200)
    rejected = ExportTraceServiceResponse.FromString(body).partial_success.rejected_spans
    require_equal("rejected spans", rejected, 0)


class Server(Served):
    def __init__(self, folder, *options, policy=POLICY):
        graces = ["--close-grace", str(TIMING.close_grace), "--reorder-grace", str(TIMING.reorder_grace)]
        super().__init__(folder, "--policy", policy, *graces, *options)

    def send(self, waves):
        for wave in waves:
            for request in wave.requests:
                export(self.otlp_http, request)

    def cpu_by_process(self):
        """Its own seconds, then each worker's."""
        return list(map(_cpu_clock, (self.process.pid, *self.workers())))

    def settle(self):
        time.sleep(TIMING.close_grace)
        wait_for("every run to close", lambda: not self.metric("cleanstretch_open_traces"))

    def work(self):
        """What its metrics say that it has done."""
        spans, paths, findings = 0, Counter(), Counter()
        for family in text_string_to_metric_families(fetch(f"{self.web}/metrics")[1].decode()):
            for name, labels, value, *_ in family.samples:
                if name == "cleanstretch_spans_total":
                    spans += int(value)
                elif name == "cleanstretch_runs_total":
                    paths[labels["path"]] += int(value)
                elif name == "cleanstretch_findings_total" and labels["severity"] != "note":
                    findings[labels["detector"]] += int(value)
        return Work(spans, +paths, +findings)

    def require_work(self, work):
        require_equal("the work of serve", self.work(), work)


def serve_rate(waves, policy=POLICY):
    """Spans per CPU-second, from the second wave's first request until every run has closed."""
    with scratch() as folder, Server(folder, policy=policy) as server:
        server.send(waves[:1])
        server.settle()
        before = cpu_seconds(server.process)
        server.send(waves[1:])
        server.settle()
        spent = cpu_seconds(server.process) - before
        server.require_work(work_of(waves))
    return work_of(waves[1:]).spans / spent
