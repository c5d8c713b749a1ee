"""Where a span's time goes, and the share that no receiver which stores spans could avoid."""

import time
from collections import Counter
from contextlib import closing, contextmanager

from benchmarks.speed.checks import require_equal
from benchmarks.speed.report import Table
from benchmarks.speed.serving import TIMING, scratch, serve_rate
from benchmarks.speed.stories import POLICY
from benchmarks.speed.workload import SIZES, support_waves, work_of
from cleanstretch.cli import collect_garbage_rarely
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ledger.context import open_folder
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.tables.run_index import RunFilter, find_runs

_SPANS = 30_000
_DECODE, _READ, _JOURNAL, _GRADE = "Decode", "Read and redact", "Journal", "Grade and write receipts"
_REQUEST_SECONDS = 0.05


class InProcess:
    """The steps of `serve` with no HTTP, on a clock of its own. `spent` has each step's CPU-seconds."""

    def __init__(self, folder):
        collect_garbage_rarely()
        self.context = open_folder(folder, POLICY, create=True)
        self.spent = Counter()
        self._now = 0.0
        self._processor = Processor(self.context.ledger, TIMING, self._now)

    def send(self, requests):
        for request in requests:
            with self._charging(_DECODE):
                batch = decode(request.body, "traces", "protobuf")
            with self._charging(_READ):
                by_trace = self.context.intake.read(batch)
            with self._charging(_JOURNAL):
                self._processor.ingest([by_trace], self._now)
            self._wait(_REQUEST_SECONDS)

    def settle(self):
        # A long run's last rebuild may be put off, and its grace begins only then.
        for _ in range(3):
            self._wait(TIMING.idle_timeout / 4)

    def receipts(self):
        return find_runs(self.context.store, RunFilter(), limit=10**6).runs

    def close(self):
        self.context.store.close()

    def _wait(self, seconds):
        self._now += seconds
        with self._charging(_GRADE):
            while self._processor.next_due <= self._now:
                self._processor.advance(self._now)

    @contextmanager
    def _charging(self, step):
        before = time.process_time()
        yield
        self.spent[step] += time.process_time() - before


def microseconds_by_step(waves):
    with scratch() as folder, closing(InProcess(folder)) as pipeline:
        for some in (waves[:1], waves[1:]):
            pipeline.spent.clear()
            pipeline.send(request for wave in some for request in wave.requests)
            pipeline.settle()
        paths = Counter(receipt.path for receipt in pipeline.receipts())
    require_equal("verdicts", paths, work_of(waves).paths)
    return {step: 1e6 * seconds / work_of(waves[1:]).spans for step, seconds in pipeline.spent.items()}


def floor(scale):
    """The cost of each step, and the share of decoding and journalling alone."""
    rows, steps = [], [_DECODE, _READ, _JOURNAL, _GRADE]
    for size, history in SIZES.items():
        waves = list(support_waves(_SPANS * scale, history=history))
        costs, whole = microseconds_by_step(waves), 1e6 / serve_rate(waves)
        share = (costs[_DECODE] + costs[_JOURNAL]) / whole
        rows.append([size, *(costs[step] for step in steps), whole, f"{share:.0%}"])
    return Table("CPU microseconds per span", ["Spans", *steps, "All of `serve`", "Share of the floor"], rows)
