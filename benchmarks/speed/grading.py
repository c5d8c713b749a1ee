"""The cost of grading one long run."""

import sys
import time
from contextlib import ExitStack, closing, contextmanager
from statistics import median
from typing import NamedTuple

from benchmarks.speed.checks import require, require_equal
from benchmarks.speed.floor import InProcess
from benchmarks.speed.peers.environments import python_of, title_of
from benchmarks.speed.peers.process import answering
from benchmarks.speed.report import Table, Target, times
from benchmarks.speed.serving import scratch
from benchmarks.speed.stories import POLICY, as_json, as_transcript, backlog_story
from benchmarks.speed.workload import requests_of, spans_of
from cleanstretch.grading.offline import grade
from cleanstretch.model.policy.loader import load_policy

_CALLS, _RUNS = 300, 40
_SHORT, _LONG, _ROUNDS = 100, 10_000, 3
_STREAMED_BATCH = 16


class Graded(NamedTuple):
    from_text: float
    rules_alone: float
    """Both are CPU-seconds."""
    calls: int
    found_loop: bool


def _found_loop(receipt):
    return any(finding.detector == "loop" for finding in receipt.findings)


def _peer_grader(peer):
    return _grader(peer, python_of(peer))


@contextmanager
def _grader(peer, python):
    with answering(f"time_{peer}", python) as ask:
        yield lambda line: Graded(*ask(line))


def beside_peers(scale):
    """A 300-call run, against tracelint and Dunetrace."""
    with ExitStack() as stack:
        sides = {"cleanstretch": stack.enter_context(_grader("cleanstretch", sys.executable))}
        sides |= {
            title_of(peer): stack.enter_context(_peer_grader(peer)) for peer in ("tracelint", "dunetrace")
        }
        results = {side: [] for side in sides}
        for number in range(1 + max(5, round(_RUNS * scale))):
            line = as_json(as_transcript(backlog_story(number, _CALLS, looping=True), f"run-{number}"))
            for side, grade_line in sides.items():
                results[side].append(graded := grade_line(line))
                require_equal(f"calls that {side} read", graded.calls, _CALLS)
                require(graded.found_loop, f"{side} missed the planted loop")

    rows, targets = [], []
    for timed, field in (("from JSON text to findings", "from_text"), ("from the parsed run", "rules_alone")):
        ours, tracelint, dunetrace = (
            1000 * median(getattr(graded, field) for graded in results[side][1:]) for side in sides
        )
        rows.append([timed, ours, tracelint, times(tracelint / ours), dunetrace, times(dunetrace / ours)])
        targets.append(Target(f"A 300-call run against tracelint, {timed}", tracelint / ours, "x", 5, True))
    here, *peers = sides
    header = ["Timed", here, *(column for peer in peers for column in (peer, "Ratio"))]
    return Table("CPU milliseconds to grade a 300-call run", header, rows, targets)


def _from_file(folder, stories):
    path = folder / "runs.pb"
    spans = [one for number, story in stories.items() for one in spans_of(story, number)]
    path.write_bytes(b"".join(request.body for request in requests_of(spans)))
    policy = load_policy(POLICY)
    before = time.process_time()
    receipts = list(grade(path, policy))
    return time.process_time() - before, receipts


def _streamed(folder, stories):
    with closing(InProcess(folder)) as pipeline:
        for number, story in stories.items():
            pipeline.send(requests_of(spans_of(story, number), _STREAMED_BATCH))
        pipeline.settle()
        return pipeline.spent.total(), pipeline.receipts()


def _microseconds_per_call(way, length, calls, first_number):
    numbers = range(first_number, first_number + calls // length)
    with scratch() as folder:
        seconds, receipts = way(folder, {n: backlog_story(n, length, looping=True) for n in numbers})
    found = [(len(receipt.steps), receipt.complete, _found_loop(receipt)) for receipt in receipts]
    require_equal("each run's calls, completeness and loop", found, [(length, True, True)] * len(numbers))
    return 1e6 * seconds / (length * len(numbers))


def by_length(scale):
    """The cost of a call in a run of 10,000 calls, against runs of 100."""
    long = max(2 * _SHORT, round(_LONG * scale))
    rows, targets = [], []
    for name, way in (
        ("from a file", _from_file),
        (f"streamed, {_STREAMED_BATCH} spans at a time", _streamed),
    ):
        rounds = [
            [_microseconds_per_call(way, length, long, turn * long + length) for length in (_SHORT, long)]
            for turn in range(_ROUNDS)
        ]
        in_short, in_long = map(median, zip(*rounds, strict=True))
        rows.append([name, in_short, in_long, times(in_long / in_short)])
        measure = f"Cost per call at {long:,} calls against {_SHORT}, {name}"
        targets.append(Target(measure, in_long / in_short, "x", 1.5))
    header = ["Input", f"Runs of {_SHORT} calls", f"A run of {long:,}", "Ratio"]
    return Table("CPU microseconds per call", header, rows, targets)
