"""Spans per CPU-second of a real `serve` process."""

from statistics import median

from benchmarks.speed.peers.environments import title_of
from benchmarks.speed.peers.receivers import agentevals_rate, phoenix_rate
from benchmarks.speed.report import Table, Target, times
from benchmarks.speed.serving import serve_rate
from benchmarks.speed.workload import SIZES, bytes_per_span, support_waves, work_of

_SHARED_SPANS = 10_000
_SUSTAINED_SPANS = 100_000
_ROUNDS = 3
_PEERS = {"agentevals": 3, "phoenix": 50}
"""Each with the multiple of its rate that is the target."""


def beside_peers(scale):
    """`serve`, agentevals and Phoenix on the same requests."""
    rows, targets = [], []
    for size, history in SIZES.items():
        waves = list(support_waves(_SHARED_SPANS * scale, history=history))
        # The two quick sides take turns, since a shared machine's speed drifts.
        rounds = [(serve_rate(waves), agentevals_rate(waves)) for _ in range(_ROUNDS)]
        ours, agentevals = map(median, zip(*rounds, strict=True))
        rates = {"agentevals": agentevals, "phoenix": phoenix_rate(waves)}
        rows.append([size, round(bytes_per_span(waves)), work_of(waves[1:]).spans, ours])
        for peer, multiple in _PEERS.items():
            theirs = rates[peer]
            rows[-1] += [theirs, times(ours / theirs)]
            measure = f"Spans per CPU-second against {title_of(peer)}, {size} spans"
            targets.append(Target(measure, ours / theirs, "x", multiple, at_least=True))
    header = ["Spans", "Bytes each", "Count", "cleanstretch"]
    header += [column for peer in _PEERS for column in (title_of(peer), "Ratio")]
    return Table("Spans per CPU-second", header, rows, targets)


def sustained(scale):
    """`serve` alone, over ten times as many spans."""
    rows = []
    for size, history in SIZES.items():
        waves = list(support_waves(_SUSTAINED_SPANS * scale, history=history))
        rate = serve_rate(waves)
        rows.append([size, round(bytes_per_span(waves)), work_of(waves[1:]).spans, rate, 1e6 / rate])
    header = [
        "Spans",
        "Bytes each",
        "Count",
        "Spans per CPU-second",
        "Cores for a million a second, on paper",
    ]
    return Table("Sustained rate", header, rows)
