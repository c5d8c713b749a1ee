"""Whether reading the ledger slows down as it grows."""

import random
import time
from collections import Counter
from contextlib import ExitStack, closing
from statistics import median

from msgspec.structs import replace

from benchmarks.speed.checks import require, require_equal
from benchmarks.speed.report import Table, Target, times
from benchmarks.speed.serving import Server, scratch
from benchmarks.speed.stories import POLICY
from benchmarks.speed.workload import support_waves
from cleanstretch.grading.engine import Update
from cleanstretch.grading.offline import grade
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ledger.context import open_ledger
from cleanstretch.ledger.revisions.revision import apply_update
from cleanstretch.ledger.storage import store
from cleanstretch.ledger.storage.places import Place
from cleanstretch.ledger.tables import journal
from cleanstretch.model.events import Event, Kind, Origin
from tests.support.server import fetch

_RECEIPTS = 1_000_000
_MODEL_SPANS = 5000
_RUNS_PER_COMMIT = 2000
_PERIOD_NS = 10 * 86_400 * 10**9
_ROUNDS = 30
_READS = {
    "Scrape": "/metrics",
    "Ladder": "/api/ladder",
    "Run list": "/api/runs",
    "Run list, failed runs only": "/api/runs?path=fail",
    "Ladder page": "/",
    "Runs page": "/runs",
    "Search, a value of one old run": "/api/runs?q={oldest}",
    "Search, words of every run": "/api/runs?q=money+back",
    "Search, both": "/api/runs?q=money+{oldest}",
    "Search, a word and a filter": "/api/runs?q=kettle&path=fail",
    "Search, a tool's status": "/api/runs?tool=refund_order&status=ok",
    "Search, no match": "/api/runs?q=money+zeppelin",
    "Report": "/api/report",
    "Overview page": "/overview",
}


class Filler:
    """Stores copies of graded runs, with ids and times of their own, as the processor stores a closed run.

    It skips decoding, grading and the journal's events, none of which these reads touch.
    """

    def __init__(self, place, models):
        self._context = open_ledger(Place.of(place), POLICY)
        self._models = models
        self._clean = [model for model in models if model.path == "pass"]
        self._rng = random.Random(0)
        self.paths = Counter()
        self.oldest = ""
        """The first run's trace id, which is one of its words."""

    def fill(self, count):
        """Over ten days. Faults stop halfway, so that the ladder has a long stretch to count."""
        first, step = time.time_ns() - _PERIOD_NS - 60 * 10**9, _PERIOD_NS // count
        for low in range(0, count, _RUNS_PER_COMMIT):
            numbers = range(low, min(low + _RUNS_PER_COMMIT, count))
            self._store([self._copy(first + n * step, clean=n >= count // 2) for n in numbers])

    def add_clean_run(self):
        self._store([self._copy(time.time_ns() - 30 * 10**9, clean=True)])

    def close(self):
        self._context.store.close()

    def _copy(self, start, *, clean):
        model = self._rng.choice(self._clean if clean else self._models)
        trace_id = self._rng.randbytes(16).hex()
        self.oldest = self.oldest or trace_id
        return replace(
            model,
            trace_id=trace_id,
            run_id=model.run_id.replace(model.trace_id, trace_id),
            start_ns=start,
            end_ns=start + model.end_ns - model.start_ns,
            findings=[replace(one, id=self._rng.randbytes(len(one.id) // 2).hex()) for one in model.findings],
        )

    def _store(self, receipts):
        def write(transaction):
            transaction.rows.prefetch(store.Table.TRACES, [receipt.trace_id for receipt in receipts])
            for receipt in receipts:
                transaction.now = receipt.end_ns
                anchor = Event(receipt.trace_id, receipt.steps[0].span_id, "", Kind.TOOL, 0, 0, Origin())
                update = Update(receipt.trace_id, 0, {}, [receipt], members={receipt.run_id: [anchor]})
                apply_update(transaction, journal.record_for(transaction, receipt.trace_id), update)

        self._context.ledger.transact(write)
        self.paths.update(receipt.path for receipt in receipts)


def _milliseconds(server, path):
    began = time.perf_counter()
    status, _ = fetch(server.web + path)
    elapsed = time.perf_counter() - began
    require_equal(f"the status of {path}", status, 200)
    return 1000 * elapsed


def _require_whole_answers(server, filler):
    paths, report = filler.paths, server.get("/api/report")
    require_equal("runs in the report", report["current"]["runs"] + report["baseline"]["runs"], paths.total())
    require(
        all(cause["examples"] for cause in report["findings"] or [{"examples": []}]), "a cause had no example"
    )
    for query, runs in ((f"money+{filler.oldest}", 1), ("money+back", 100), ("money+zeppelin", 0)):
        require_equal(f"runs found by {query}", len(server.get(f"/api/runs?q={query}")["runs"]), runs)
    require_equal("runs in the metrics", server.work().paths, paths)
    for query, runs in (("", paths.total()), ("?path=fail", paths["fail"])):
        require_equal(
            f"runs in /api/runs{query}", len(server.get(f"/api/runs{query}")["runs"]), min(runs, 100)
        )
    stretch = next(one for one in server.get("/api/ladder")["actions"] if one["action"] == "*")["stretch"]
    require(paths.total() / 2 <= stretch["runs"] <= paths["pass"], f"the ladder counted {stretch}")


def reads(scale, new_place=None):
    """Scrape, ladder, search and overview at a million receipts, against 100,000. By default in SQLite."""
    large = max(2000, round(_RECEIPTS * scale))
    small = large // 10
    requests = [request for wave in support_waves(_MODEL_SPANS) for request in wave.requests]
    models = list(grade([decode(request.body, "traces", "protobuf") for request in requests], POLICY))
    with ExitStack() as stack:
        folders = {count: stack.enter_context(scratch()) for count in (small, large)}
        places = {n: new_place() if new_place else str(folders[n] / "data") for n in folders}
        fillers = {n: stack.enter_context(closing(Filler(places[n], models))) for n in folders}
        for count, filler in fillers.items():
            filler.fill(count)
        servers = {n: stack.enter_context(Server(folders[n], "--ledger", places[n])) for n in folders}
        timings = {(name, count): [] for name in _READS for count in servers}
        for _ in range(_ROUNDS):
            for (name, count), taken in timings.items():
                fillers[count].add_clean_run()  # So that no answer can be a stored copy of the last.
                taken.append(_milliseconds(servers[count], _READS[name].format(oldest=fillers[count].oldest)))
        for count, server in servers.items():
            _require_whole_answers(server, fillers[count])

    rows, targets = [], []
    for name in _READS:
        at_small, at_large = median(timings[name, small]), median(timings[name, large])
        rows.append([name, at_small, at_large, times(at_large / at_small), max(timings[name, large])])
        targets.append(
            Target(f"{name}, at {large:,} receipts against {small:,}", at_large / at_small, "x", 2)
        )
    header = ["Read", f"At {small:,} receipts", f"At {large:,}", "Ratio", f"Longest at {large:,}"]
    return Table("Milliseconds to read the ledger", header, rows, targets)
