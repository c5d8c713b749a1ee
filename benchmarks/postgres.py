"""PostgreSQL as the ledger: a worker's rate beside Redis's, and reads at a million receipts against 100,000.

Run `python -m tests.stack.parts.provision` once, and then `python -m benchmarks.postgres`. Needs Linux.
"""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from benchmarks.cluster_worker import cluster_costs, costs_on_redis
from benchmarks.speed import big_ledger
from benchmarks.speed.__main__ import conditions
from benchmarks.speed.report import Table, Target, summary, times
from benchmarks.speed.serving import scratch
from benchmarks.speed.workload import SIZES, support_waves, work_of
from tests.stack.parts.kafka import Kafka
from tests.stack.parts.postgres import Postgres

_SPANS = 100_000


def _cpu_seconds_with_children(process):
    """PostgreSQL has a process for each connection. Those that have ended count in their parent."""
    ticks = 0
    for pid in (process.pid, *Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _costs_on_postgres(kafka, waves):
    with Postgres(fsync=True) as postgres:

        def own():
            [(size,)] = postgres.sql("SELECT pg_database_size(current_database())")
            return {"store": _cpu_seconds_with_children(postgres.process), "bytes": size}

        return cluster_costs(kafka, postgres, waves, own)


def worker(scale):
    """A worker waits for its store, so the rate is also given with the store's CPU time added to its own."""
    rows, targets = [], []
    with scratch() as folder, Kafka(folder) as kafka:
        for size, history in SIZES.items():
            waves = list(support_waves(_SPANS * scale, history=history))
            work = work_of(waves[1:])
            costs = {"Redis": costs_on_redis(kafka, waves), "PostgreSQL": _costs_on_postgres(kafka, waves)}
            for store, spent in costs.items():
                seconds = spent["worker"], spent["store"], spent["worker"] + spent["store"]
                ratio = costs["Redis"]["worker"] / spent["worker"]
                rates = (work.spans / each for each in seconds)
                rows.append([size, store, *rates, times(ratio), spent["bytes"] / work.paths.total()])
            targets.append(
                Target(f"A worker on PostgreSQL against Redis, {size} spans", ratio, "x", 0.8, True)
            )
    header = ["Spans", "Store", "Worker", "The store", "Both", "Worker against Redis's", "Bytes a run"]
    return Table("Spans per CPU-second", header, rows, targets)


def pages(scale):
    with Postgres() as postgres:
        return big_ledger.reads(scale, postgres.new_database)


def main():
    benchmarks = {"worker": worker, "pages": pages}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.postgres", description=__doc__)
    parser.add_argument("name", nargs="?", choices=benchmarks, help="both if left out")
    parser.add_argument(
        "--scale", type=float, default=1.0, help=f"a share of {_SPANS:,} spans, and of the receipts"
    )
    options = parser.parse_args()
    print(conditions(options.scale), flush=True)
    targets = []
    for name in [options.name] if options.name else benchmarks:
        print(table := benchmarks[name](options.scale), flush=True)
        targets += table.targets
    print(summary(targets))
    return int(options.scale >= 1 and not all(target.met for target in targets))


if __name__ == "__main__":
    sys.exit(main())
