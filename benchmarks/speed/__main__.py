"""Runs the speed benchmarks, and prints the tables of docs/performance.md. Needs Linux.

Exits 1 if a side did not do its work, or if a full-size run misses a target.
"""

import argparse
import os
import platform
import re
import sys
import time
from pathlib import Path

from benchmarks.speed import (
    big_ledger,
    captures,
    cores,
    floor,
    grading,
    guard,
    hook,
    index,
    kills,
    latency,
    memory,
    neighbours,
    scrape,
    start_up,
    throughput,
)
from benchmarks.speed.checks import WorkNotDoneError
from benchmarks.speed.report import summary

BENCHMARKS = {
    "throughput": throughput.beside_peers,
    "sustained": throughput.sustained,
    "workers": cores.workers,
    "small": cores.small_requests,
    "jobs": cores.jobs,
    "floor": floor.floor,
    "captures": captures.captures,
    "grading": grading.beside_peers,
    "length": grading.by_length,
    "neighbours": neighbours.neighbours,
    "guard": guard.beside_peers,
    "hook": hook.hook,
    "start-up": start_up.start_up,
    "latency": latency.latency,
    "open-runs": memory.open_runs,
    "long-run": memory.long_run,
    "scrape": scrape.scrape,
    "ledger": big_ledger.reads,
    "index": index.cost,
    "kills": kills.kills,
    "stream": memory.long_stream,
}


def parse_options():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=__doc__,
        epilog="\n".join(f"{name:12}{run.__doc__}" for name, run in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="those to run, from the list below (default: all)"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the full size, such as 0.05")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    if not 0 < options.scale <= 100:
        parser.error("--scale must be above 0, and at most 100")
    return options


def conditions(scale):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {os.cpu_count()} cores ({model[1] if model else platform.machine()}) with Python "
        f"{platform.python_version()}, at {scale:.0%} of full size. The load average was {os.getloadavg()[0]:.1f}.\n"
    )


def main():
    options = parse_options()
    print(conditions(options.scale), flush=True)
    targets, failed = [], False
    for name in options.names or BENCHMARKS:
        began = time.monotonic()
        try:
            table = BENCHMARKS[name](options.scale)
        except WorkNotDoneError as error:
            failed = True
            print(f"{name} FAILED: {error}", file=sys.stderr)
        else:
            targets += table.targets
            print(table, flush=True)
            print(f"({name} took {time.monotonic() - began:.0f} s)\n", file=sys.stderr)
    if targets:
        print(summary(targets))
    return int(failed or (options.scale >= 1 and not all(target.met for target in targets)))


if __name__ == "__main__":
    sys.exit(main())
