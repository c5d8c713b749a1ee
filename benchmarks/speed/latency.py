"""How long a finding takes to show, at half of the load that the server can bear."""

import math
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import accumulate

from benchmarks.speed.checks import require
from benchmarks.speed.report import Table, Target
from benchmarks.speed.serving import TIMING, Server, export, scratch
from benchmarks.speed.stories import ABSENCE, PROOF, WASTE
from benchmarks.speed.workload import support_waves, work_of
from cleanstretch.ledger.context import open_folder

_PEAK_SPANS, _SPANS = 60_000, 200_000
_PEAK_SENDERS, _SENDERS = 3, 16
_POLL_SECONDS = 0.003
_PATIENCE_SECONDS = 60
_KINDS = {"proved by its span": ((PROOF, WASTE), 250), "waits the reorder grace": ((ABSENCE,), 3000)}
"""The detectors, and the target in milliseconds."""


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]


def _peak_rate(waves):
    """Spans acknowledged a second, with a request always waiting."""
    with scratch() as folder, Server(folder) as server, ThreadPoolExecutor(_PEAK_SENDERS) as senders:
        server.send(waves[:1])
        began = time.monotonic()
        list(
            senders.map(
                partial(export, server.otlp_http), [one for wave in waves[1:] for one in wave.requests]
            )
        )
        seconds = time.monotonic() - began
        server.settle()
        server.require_work(work_of(waves))
    return work_of(waves[1:]).spans / seconds


def raised_among(ledger, offences):
    """Those that are committed, and so in the API's answers and the metrics."""

    def stands(transaction, trace_id, detector):
        record = transaction.trace(trace_id)
        return record and any(raised.finding.detector == detector for raised in record.findings.values())

    return ledger.transact(
        lambda transaction: [offence for offence in offences if stands(transaction, *offence)]
    )


def _delays(server, requests, rate):
    """By detector, the milliseconds to each finding from its acknowledgement and from when its request was due."""
    waiting, delays = {}, defaultdict(list)

    def send(request, due):
        time.sleep(max(0, due - time.monotonic()))
        export(server.otlp_http, request)
        waiting.update(dict.fromkeys(request.offences, (time.monotonic(), due)))

    context = open_folder(server.data)
    with closing(context.store), ThreadPoolExecutor(_SENDERS) as senders:
        dues = accumulate((request.spans / rate for request in requests[:-1]), initial=time.monotonic() + 0.2)
        unsent = [senders.submit(send, request, due) for request, due in zip(requests, dues, strict=True)][
            ::-1
        ]
        while unsent or waiting:
            while unsent and unsent[-1].done():
                unsent.pop().result()
            looked_for = waiting.copy()
            raised, now = raised_among(context.ledger, looked_for), time.monotonic()
            for trace_id, detector in raised:
                delays[detector].append([1000 * (now - since) for since in waiting.pop((trace_id, detector))])
            oldest = min((acknowledged for acknowledged, _ in looked_for.values()), default=now)
            require(now - oldest < _PATIENCE_SECONDS, "a planted fault was never raised")
            time.sleep(_POLL_SECONDS)
    return delays


def latency(scale):
    """From the acknowledged span to the finding, at half of peak load."""
    peak = _peak_rate(list(support_waves(_PEAK_SPANS * scale)))
    waves = list(support_waves(_SPANS * scale))
    with scratch() as folder, Server(folder) as server:
        server.send(waves[:1])
        delays = _delays(server, [request for wave in waves[1:] for request in wave.requests], peak / 2)
        server.settle()
        server.require_work(work_of(waves))

    rows, targets = [], []
    for kind, (detectors, bound) in _KINDS.items():
        acknowledged, due = zip(*(pair for detector in detectors for pair in delays[detector]), strict=True)
        p99 = percentile(acknowledged, 0.99)
        rows.append(
            [kind, len(due), percentile(acknowledged, 0.5), p99, max(acknowledged), percentile(due, 0.99)]
        )
        targets.append(Target(f"Acknowledged span to finding, p99, {kind}", p99, " ms", bound))
    title = (
        f"Milliseconds to a finding, at {peak / 2:,.0f} of a peak {peak:,.0f} spans a second "
        f"(the grace is {TIMING.reorder_grace:g} s)"
    )
    return Table(title, ["Finding", "Count", "p50", "p99", "Longest", "p99 from sending"], rows, targets)
