"""What search and the overview cost when a run is stored."""

from collections import Counter
from contextlib import ExitStack, closing
from unittest.mock import patch

from benchmarks.speed.checks import require_equal
from benchmarks.speed.floor import InProcess
from benchmarks.speed.report import Table, times
from benchmarks.speed.serving import scratch
from benchmarks.speed.workload import support_waves, work_of
from cleanstretch.ledger.tables import daily, run_index
from cleanstretch.ledger.tables.run_filter import RunFilter

_SPANS = 100_000
_LEFT_OUT = {
    "Neither": [(run_index, "file"), (daily, "count")],
    "The index": [(daily, "count")],
    "The index and the daily totals": [],
}


class _Side(InProcess):
    def __init__(self, folder, left_out):
        super().__init__(folder)
        self._left_out, self.rows = left_out, 0
        store, commit = self.context.store, self.context.store.commit

        def counting(changes):
            self.rows += sum(map(len, (*changes.writes.values(), *changes.additions.values())))
            commit(changes)

        store.commit = counting

    def take(self, wave):
        """With no wave, it closes the runs that are open."""
        with ExitStack() as stack:
            for module, name in self._left_out:
                stack.enter_context(patch.object(module, name, lambda *_: None))
            self.send(wave.requests) if wave else self.settle()

    def size(self):
        self.context.store.copy_to(copy := self.context.store.path.with_name("copy"))
        return copy.stat().st_size


def cost(scale):
    """Ingest with the search index and the daily totals, against the same without them."""
    waves = list(support_waves(_SPANS * scale))
    work = work_of(waves)
    with ExitStack() as stack:
        sides = [
            stack.enter_context(closing(_Side(stack.enter_context(scratch()), left_out)))
            for left_out in _LEFT_OUT.values()
        ]
        # They take turns at going first, since that side fills the caches which they share.
        for number, wave in enumerate([*waves, None]):
            for side in sides[number % 3 :] + sides[: number % 3]:
                side.take(wave)
        runs = work.paths.total()
        for side, searchable in zip(sides, (0, runs, runs), strict=True):
            require_equal("verdicts", Counter(receipt.path for receipt in side.receipts()), work.paths)
            found = run_index.find_runs(side.context.store, RunFilter(q="my money back"), limit=runs)
            require_equal("runs found", len(found.runs), searchable)
        costs = [
            (1e6 * side.spent.total() / work.spans, side.rows / runs, side.size() / runs) for side in sides
        ]
    rows = [
        [name, spent, times(spent / costs[0][0]), written, size, times(size / costs[0][2])]
        for name, (spent, written, size) in zip(_LEFT_OUT, costs, strict=True)
    ]
    header = ["Stored with", "CPU µs per span", "Ratio", "Rows written per run", "Bytes per run", "Ratio"]
    return Table("The cost of search and the overview", header, rows)
