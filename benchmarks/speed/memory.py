"""The resident memory of `serve`: with many runs open, after a long run, and over a long stream."""

import time
from collections import Counter
from functools import partial
from statistics import median
from types import SimpleNamespace

from benchmarks.speed.checks import require_equal, wait_for
from benchmarks.speed.report import Table, Target, times
from benchmarks.speed.serving import Server, megabytes, scratch
from benchmarks.speed.stories import backlog_story
from benchmarks.speed.workload import (
    RUNS_PER_WAVE,
    Wave,
    Work,
    concurrent_runs,
    interleaved,
    requests_of,
    spans_of,
    support_waves,
)

_OPEN_RUNS, _CALLS = 50_000, 10
_STREAM_SPANS = 1_000_000
_LONG_RUN = 20_000
_GIVING_BACK_SECONDS = 2
_FLAT = 1.1


def _wave(runs):
    emitted = interleaved(runs)
    return Wave(requests_of(emitted), Work(len(emitted)))


def open_runs(scale):
    """Memory for 50,000 open runs of 10 calls."""
    waves = max(1, round(_OPEN_RUNS * scale / RUNS_PER_WAVE))
    runs, spans, endings = waves * RUNS_PER_WAVE, 0, []
    with scratch() as folder, Server(folder, "--idle-timeout", "12h") as server:
        idle = megabytes(server.process)
        for number in range(waves):
            whole = concurrent_runs(number, history=True, story=partial(backlog_story, length=_CALLS))
            server.send([wave := _wave([run[:-2] for run in whole])])
            spans += wave.work.spans
            endings.append(whole[0][-2:])
        require_equal("open traces", server.metric("cleanstretch_open_traces"), runs)
        holding, peak = megabytes(server.process), megabytes(server.process, "VmHWM")

        # Memory saved by forgetting would be no saving, so one run of each wave is brought to its end.
        server.send([last := _wave(endings)])
        wait_for("the ended runs to close", lambda: server.metric("cleanstretch_open_traces") <= runs - waves)
        server.require_work(Work(spans + last.work.spans, Counter({"pass": waves})))
        require_equal("calls in the ended runs", {len(run["steps"]) for run in server.runs()}, {_CALLS})
    header = ["Open runs", "Spans", "Idle server", "Holding them", "Peak"]
    target = Target(f"Peak memory for {runs:,} open runs of {_CALLS} calls", peak, " MB", 1000)
    return Table("Resident megabytes with runs open", header, [[runs, spans, idle, holding, peak]], [target])


def _around_long_run(wave, workers):
    with scratch() as folder, Server(folder, "--workers", str(workers)) as server:

        def in_all(line):
            processes = [server.process, *(SimpleNamespace(pid=pid) for pid in server.workers())]
            return sum(megabytes(process, line) for process in processes)

        server.send([first := next(support_waves(0))])
        server.settle()
        before = in_all("VmRSS")
        server.send([wave])
        server.settle()
        work = server.work()
        require_equal("spans", work.spans, first.work.spans + wave.work.spans)
        require_equal("runs", work.paths.total(), RUNS_PER_WAVE + 1)
        time.sleep(_GIVING_BACK_SECONDS)
        return [workers, before, in_all("VmHWM"), in_all("VmRSS")]


def long_run(scale):
    """Whether memory is given back after one run of 20,000 calls."""
    calls = max(100, round(_LONG_RUN * scale))
    wave = _wave([spans_of(backlog_story(0, calls), -1)])
    rows = [_around_long_run(wave, workers) for workers in (1, 2)]
    return Table(
        f"Resident megabytes around a run of {calls:,} calls", ["Workers", "Before", "Peak", "After"], rows
    )


def long_stream(scale):
    """Whether memory stays flat over a million spans."""
    work, samples = Work(), []
    with scratch() as folder, Server(folder) as server:
        for wave in support_waves(max(_STREAM_SPANS * scale, 10_000)):
            server.send([wave])
            work += wave.work
            samples.append(megabytes(server.process))
        server.settle()
        server.require_work(work)
    quarters = [median(samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4]) for n in range(4)]
    growth = quarters[3] / quarters[1]
    header = ["Spans", "First quarter", "Second", "Third", "Last", "Last against second"]
    target = Target(f"Memory over {work.spans:,} spans, last quarter against second", growth, "x", _FLAT)
    return Table(
        "Resident megabytes over a long stream", header, [[work.spans, *quarters, times(growth)]], [target]
    )
