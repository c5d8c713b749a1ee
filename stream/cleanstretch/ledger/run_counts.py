"""The counters that a run adds to once, when it first closes."""

from bisect import bisect_left
from functools import lru_cache

from cleanstretch.ledger.entry import Entry
from cleanstretch.metrics import catalog
from cleanstretch.metrics.catalog import Metric
from cleanstretch.receipt import Receipt
from cleanstretch.storage.store import Tally, key_of
from cleanstretch_detectors.failures import rejected_arguments
from cleanstretch_detectors.run import Step


def count_first_close(entry: Entry, receipt: Receipt) -> None:
    who = entry.who(receipt.agent, receipt.environment)
    entry.count(catalog.RUNS, *who, receipt.path)
    if receipt.path == "unknown":
        entry.count(catalog.UNKNOWN_RUNS, *who, receipt.unchecked[0].cause)
    _observe(entry, catalog.RUN_CALLS, who, len(receipt.steps))
    if receipt.end_ns > receipt.start_ns:
        _observe(entry, catalog.RUN_SECONDS, who, (receipt.end_ns - receipt.start_ns) / 1e9)
    if receipt.tokens:
        # A counter must never fall, whatever a span reports.
        used = {"input": max(receipt.tokens.input, 0), "output": max(receipt.tokens.output, 0)}
        for direction, tokens in used.items():
            entry.count(catalog.TOKENS, *who, direction, amount=float(tokens))
        _observe(entry, catalog.RUN_TOKENS, who, float(sum(used.values())))
    _count_calls(entry, receipt, who)


def _count_calls(entry: Entry, receipt: Receipt, who: tuple[str, str]) -> None:
    listed = entry.policy.entry(receipt.agent)[1].tools
    labels = {step.tool: (*who, entry.label("tool", step.tool, listed)) for step in receipt.steps}
    for step in receipt.steps:
        tool = labels[step.tool]
        entry.count(catalog.TOOL_CALLS, *tool, step.status)
        if step.end_ns > step.start_ns and not step.recovered:
            _observe(entry, catalog.TOOL_SECONDS, tool, (step.end_ns - step.start_ns) / 1e9)
        if step.status == "error" and rejected_arguments(
            Step(step.tool, result=step.result, error=step.error)
        ):
            entry.count(catalog.TOOL_REJECTIONS, *tool)
    for finding in receipt.findings:
        if finding.detector == "repeated_call" and finding.tool in labels:
            entry.count(catalog.TOOL_REPEATS, *labels[finding.tool], amount=max(len(finding.steps) - 1, 1))


def _observe(entry: Entry, metric: Metric, labels: tuple[str, ...], value: float) -> None:
    bucket, total = _histogram_keys(metric.name, labels, bisect_left(metric.buckets, value), metric.buckets)
    entry.transaction.add(Tally.COUNTERS, bucket)
    entry.transaction.add(Tally.COUNTERS, total, value)


@lru_cache(maxsize=8192)
def _histogram_keys(
    name: str, labels: tuple[str, ...], bucket: int, bounds: tuple[float, ...]
) -> tuple[str, str]:
    bound = str(bounds[bucket]) if bucket < len(bounds) else "inf"
    return key_of(name, *labels, bound), key_of(name, *labels, "sum")
