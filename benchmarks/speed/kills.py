"""SIGKILL under load must lose no acknowledged span, and count no run twice."""

import os
import random
import signal
import threading
import time
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPException

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks.speed.checks import require, require_equal, wait_for
from benchmarks.speed.report import Table, Target
from benchmarks.speed.serving import Server, export, scratch
from benchmarks.speed.workload import Work, support_waves
from cleanstretch.ledger.context import open_folder
from tests.support.server import fetch

_KILLS = 100
_KILLS_A_LIFE = 4
"""Three of a worker, and then one of the whole server, which comes back with the next number of workers."""
_WORKERS = (2, 3)
_SENDERS = 3
_WITHDRAWN = "cleanstretch_withdrawn_findings_total"
_LIFE_SECONDS = (0.3, 4.0)
"""On both sides of the close grace, so that kills also fall while receipts are being written."""


class _Load:
    """Like an SDK, it sends again what was not acknowledged, and never what was."""

    def __init__(self):
        self.work = Work()
        self.acknowledged = []
        self.unsent = deque()
        self._waves = support_waves(float("inf"))
        self._lock = threading.Lock()

    def until_cut_off(self, url):
        """Returns whether a request was in flight at that moment."""
        while True:
            request = self._next()
            try:
                export(url, request)
            except (OSError, HTTPException) as error:
                self.unsent.appendleft(request)
                return not isinstance(getattr(error, "reason", error), ConnectionRefusedError)
            self.acknowledged.append(request)

    def _next(self):
        with self._lock:
            if not self.unsent:
                wave = next(self._waves)
                self.work += wave.work
                self.unsent += wave.requests
            return self.unsent.popleft()


def lost_spans(data, requests):
    """How many spans of these requests are not in the journal."""
    sent = defaultdict(set)
    for request in requests:
        for span in TracesData.FromString(request.body).resource_spans[0].scope_spans[0].spans:
            sent[span.trace_id.hex()].add(span.span_id.hex())
    context = open_folder(data)
    with closing(context.store):
        return sum(
            len(span_ids - context.ledger.journalled(trace_id)[0].spans.keys())
            for trace_id, span_ids in sent.items()
        )


def require_counted_once(server, work):
    """In the metrics and in the run list.

    A request that is sent again can come after its runs have closed. They are then revised, so the verdicts
    are taken from the list, not from the counter of first closes, and withdrawn findings are set aside.
    """
    counted = server.work()
    require_equal("runs counted", counted.paths.total(), work.paths.total())
    withdrawn = Counter({name: int(server.metric(_WITHDRAWN, detector=name)) for name in counted.findings})
    require_equal("findings counted and not withdrawn", counted.findings - withdrawn, work.findings)
    listed, cursor = [], ""
    while cursor is not None:
        page = server.get(f"/api/runs?limit=1000&cursor={cursor}")
        listed += [(run["trace_id"], run["path"]) for run in page["runs"]]
        cursor = page["next"]
    require_equal("runs listed", Counter(path for _, path in listed), work.paths)
    require_equal("traces listed", len(dict(listed)), len(listed))


def _with_workers(folder, life):
    return Server(folder, "--workers", str(_WORKERS[life % len(_WORKERS)]))


def _kill_in_turn(server, rng):
    for kill in range(1, _KILLS_A_LIFE + 1):
        wait_for("a worker to be replaced", lambda: fetch(f"{server.web}/readyz")[1].count(b"died") == 0)
        time.sleep(rng.uniform(*_LIFE_SECONDS))
        require(server.process.poll() is None, f"serve died by itself:\n{server.log.read_text()[-2000:]}")
        if kill < _KILLS_A_LIFE:
            os.kill(rng.choice(server.workers()), signal.SIGKILL)
            wait_for(
                "the death to be noticed", lambda n=kill: server.log.read_text().count("by signal 9") == n
            )
    require_equal("errors in the log", server.log.read_text().count(" ERROR "), _KILLS_A_LIFE - 1)


def kills(scale):
    """100 SIGKILLs under load, of workers and of the whole server."""
    lives, cut_off = max(1, round(_KILLS * scale / _KILLS_A_LIFE)), 0
    count = lives * _KILLS_A_LIFE
    rng, load = random.Random(0), _Load()
    with scratch() as folder, ThreadPoolExecutor(_SENDERS) as senders, ExitStack() as stack:
        for life in range(lives):
            with _with_workers(folder, life) as server:
                sending = [senders.submit(load.until_cut_off, server.otlp_http) for _ in range(_SENDERS)]
                _kill_in_turn(server, rng)
            cut_off += sum(sender.result() for sender in sending)
        server = stack.enter_context(_with_workers(folder, lives))
        require(load.acknowledged, "the server was not under load when it was killed")
        for request in load.unsent:
            export(server.otlp_http, request)
        lost = lost_spans(server.data, [*load.acknowledged, *load.unsent])
        require_equal("acknowledged spans lost", lost, 0)
        server.settle()
        require_counted_once(server, load.work)
        counted, revised = server.work(), int(server.metric("cleanstretch_revisions_total"))
    runs = load.work.paths.total()
    twice = counted.paths.total() - runs
    header = [
        "Kills",
        "Requests cut off",
        "Spans",
        "Journalled twice",
        "Lost",
        "Runs",
        "Revised",
        "Counted twice",
    ]
    row = [count, cut_off, load.work.spans, counted.spans - load.work.spans, lost, runs, revised, twice]
    target = Target(f"Spans lost and runs counted twice in {count} kills", lost + twice, "", 0)
    return Table("SIGKILL under load", header, [row], [target])
