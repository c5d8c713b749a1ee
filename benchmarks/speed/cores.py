"""What more processes gain, and what small requests cost."""

import resource
import subprocess
import time
from contextlib import closing
from statistics import median
from typing import NamedTuple

from benchmarks.speed.checks import require, require_equal
from benchmarks.speed.floor import InProcess
from benchmarks.speed.kills import require_counted_once
from benchmarks.speed.report import Table, Target, times
from benchmarks.speed.senders import send_all
from benchmarks.speed.serving import TIMING, Server, scratch
from benchmarks.speed.stories import POLICY, as_json, as_transcript, support_story
from benchmarks.speed.workload import fleet_waves, support_waves, work_of
from tests.support.server import PROGRAM

_ROUNDS = 3
_WORKERS_SPANS, _WORKERS_SENDERS = 150_000, 6
_SMALL_SPANS, _SMALL_SENDERS, _SMALL_BATCH = 25_000, 200, 8
_CHECKED_RUNS = 20_000
_ESTIMATED_CORES = 16


class _Load(NamedTuple):
    rate: float
    """Spans a second, by the clock."""
    front: float
    workers: float
    """Both are CPU microseconds a span. With one worker, it is all the front's."""


def _load(waves, senders, workers=1, spans_a_second=None):
    """`senders` have the requests of all waves but the first, which warms the server up."""
    with scratch() as folder, Server(folder, "--workers", str(workers)) as server:
        server.send(waves[:1])
        server.settle()
        before, began = server.cpu_by_process(), time.monotonic()
        acknowledged = send_all(server.otlp_http, senders, spans_a_second)
        server.settle()
        front, *others = (now - then for now, then in zip(server.cpu_by_process(), before, strict=True))
        require_equal("spans journalled", server.work().spans, work_of(waves).spans)
        require_counted_once(server, work_of(waves))
    # Until the first runs close, no receipts are written, and spans go in faster than can be kept up.
    ended = acknowledged[-1][0]
    steady = began + min(TIMING.close_grace + 1, (ended - began) / 2)
    rate = sum(spans for at, spans in acknowledged if at > steady) / (ended - steady)
    each = 1e6 / work_of(waves[1:]).spans
    return _Load(rate, front * each, sum(others) * each)


def _shared(waves, senders):
    return [iter([request for wave in waves[1:] for request in wave.requests])] * senders


def _medians(loads):
    return _Load(*map(median, zip(*loads, strict=True)))


def _locked_share(waves):
    """Of a worker's time, that in which it holds SQLite's write lock, with its wait for the disk."""
    locked = 0.0
    with scratch() as folder, closing(InProcess(folder)) as pipeline:
        commit = pipeline.context.store.commit

        def timed(changes):
            nonlocal locked
            began = time.monotonic()
            commit(changes)
            locked += time.monotonic() - began

        pipeline.context.store.commit = timed
        began = time.monotonic()
        pipeline.send(request for wave in waves for request in wave.requests)
        pipeline.settle()
        return locked / (time.monotonic() - began)


def workers(scale):
    """`serve` with two workers against one, and its serial share."""
    waves = list(support_waves(_WORKERS_SPANS * scale))
    rounds = [
        [_load(waves, _shared(waves, _WORKERS_SENDERS), count) for count in (1, 2)]
        for _ in range(_ROUNDS if scale >= 1 else 1)
    ]
    one, two = map(_medians, zip(*rounds, strict=True))
    front, locked = two.front / (two.front + two.workers), _locked_share(waves[:20])
    serial = front + locked
    estimate = one.front / (two.front + two.workers) / (serial + (1 - serial) / _ESTIMATED_CORES)
    rows = [
        ["Spans a second, one worker", one.rate],
        ["Spans a second, two workers", two.rate],
        ["CPU microseconds a span, one worker", one.front],
        ["CPU microseconds a span, two workers and the front", two.front + two.workers],
        ["Serial share: the front process", f"{front:.1%}"],
        ["Serial share: SQLite's write lock", f"{locked:.1%}"],
        [f"Estimate for {_ESTIMATED_CORES} cores by Amdahl's law, not measured", times(estimate)],
    ]
    target = Target("Spans a second, two workers against one", two.rate / one.rate, "x", 1.6, True)
    return Table("Two workers against one", ["Measure", "Figure"], rows, [target])


def small_requests(scale):
    """200 senders with 8 spans a request, against requests of 512."""
    large = list(support_waves(_SMALL_SPANS * scale))
    small, fleet = fleet_waves(large, _SMALL_SENDERS, _SMALL_BATCH)
    rounds = []
    for _ in range(_ROUNDS if scale >= 1 else 1):
        usual = _load(large, _shared(large, 1))
        half = 1e6 / usual.front / 2
        rounds.append([usual, *(_load(small, map(iter, fleet), 1, rate) for rate in (None, half))])
    usual, *others = (_medians(loads).front for loads in zip(*rounds, strict=True))
    rows, targets = [], []
    for pace, cost in zip(("at full speed", "at half of the large requests' peak"), others, strict=True):
        rows.append([pace, usual, cost, times(cost / usual)])
        targets.append(Target(f"Small requests against large, per span, {pace}", cost / usual, "x", 1.5))
    header = ["Sent", "512 spans a request", f"{_SMALL_BATCH} spans, {_SMALL_SENDERS} senders", "Ratio"]
    return Table("CPU microseconds per span, by the size of requests", header, rows, targets)


def _check(path, jobs):
    """Its output, the seconds that it took, and its CPU-seconds."""
    options = ["--policy", POLICY, "--format", "json", "--redaction-key", "key", "--jobs", str(jobs)]
    began, before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with (printed := path.with_name("receipts")).open("wb") as output:
        done = subprocess.run([*PROGRAM, "check", path, *options], stdout=output, stderr=subprocess.PIPE)
    took, spent = time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    require(done.returncode in (0, 1) and not done.stderr, f"check failed:\n{done.stderr[-2000:]}")
    return printed.read_bytes(), took, spent


def jobs(scale):
    """`check` with two jobs against one."""
    waves = list(support_waves(13 * _CHECKED_RUNS * scale))
    runs = work_of(waves).paths.total()
    transcripts = (as_json(as_transcript(support_story(at), f"run-{at}")) for at in range(runs))
    inputs = {
        "transcripts": "\n".join(transcripts).encode(),
        "OTLP/protobuf": b"".join(request.body for wave in waves for request in wave.requests),
    }
    rows, targets = [], []
    for name, content in inputs.items():
        with scratch() as folder:
            (path := folder / "runs").write_bytes(content)
            (alone, *one), (together, *two) = _check(path, 1), _check(path, 2)
        require_equal("receipts printed", alone.count(b"\n"), runs)
        require(alone == together, "two jobs printed something else than one")
        rows.append([name, runs, one[0], two[0], times(one[0] / two[0]), one[1], two[1]])
        targets.append(Target(f"`check`, two jobs against one, {name}", one[0] / two[0], "x", 1.7, True))
    header = ["Input", "Runs", "One job", "Two", "Ratio", "CPU of one", "CPU of two"]
    return Table("Seconds for `check`", header, rows, targets)
