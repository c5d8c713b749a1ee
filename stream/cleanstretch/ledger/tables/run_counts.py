"""The counters that a run adds to once, when it first closes."""

from bisect import bisect_left
from functools import lru_cache

from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.metrics.catalog import Metric
from cleanstretch.ledger.storage.store import Tally, key_of
from cleanstretch.ledger.tables.transaction import LedgerTransaction
from cleanstretch.model.receipt import Receipt, ReceiptStep
from cleanstretch_detectors.calls.failures import rejected_arguments
from cleanstretch_detectors.rules.repeated_call import RepeatedCall
from cleanstretch_detectors.run import Step


def count_first_close(transaction: LedgerTransaction, receipt: Receipt) -> None:
    who = transaction.who(receipt.agent, receipt.environment)
    transaction.count(catalog.RUNS, *who, receipt.path)
    if receipt.path == "unknown":
        transaction.count(catalog.UNKNOWN_RUNS, *who, receipt.unchecked[0].cause)
    for decided in receipt.guard:
        transaction.count(catalog.GUARD_DECISIONS, *who, decided.decision)
    _observe(transaction, catalog.RUN_CALLS, who, len(receipt.steps))
    if receipt.end_ns > receipt.start_ns:
        _observe(transaction, catalog.RUN_SECONDS, who, (receipt.end_ns - receipt.start_ns) / 1e9)
    if receipt.tokens:
        # A counter must never fall, whatever a span reports.
        used = {"input": max(receipt.tokens.input, 0), "output": max(receipt.tokens.output, 0)}
        for direction, tokens in used.items():
            transaction.count(catalog.TOKENS, *who, direction, amount=float(tokens))
        _observe(transaction, catalog.RUN_TOKENS, who, float(sum(used.values())))
    _count_calls(transaction, receipt, who)


def count_crash(transaction: LedgerTransaction, old: Receipt | None, new: Receipt) -> None:
    """Counts a crash, also at a revision: the top span, which reports it, may come after the run closed as idle."""
    if new.crashed and not (old and old.crashed):
        transaction.count(catalog.CRASHED_RUNS, *transaction.who(new.agent, new.environment))


def has_bad_arguments(failed: ReceiptStep) -> bool:
    return rejected_arguments(Step(failed.tool, result=failed.result, error=failed.error))


def _count_calls(transaction: LedgerTransaction, receipt: Receipt, who: tuple[str, str]) -> None:
    listed = transaction.policy.for_agent(receipt.agent)[1].tools
    labels = {step.tool: (*who, transaction.label("tool", step.tool, listed)) for step in receipt.steps}
    for step in receipt.steps:
        tool = labels[step.tool]
        transaction.count(catalog.TOOL_CALLS, *tool, step.status)
        if step.end_ns > step.start_ns and not step.recovered:
            _observe(transaction, catalog.TOOL_SECONDS, tool, (step.end_ns - step.start_ns) / 1e9)
        if step.status == "error" and has_bad_arguments(step):
            transaction.count(catalog.TOOL_REJECTIONS, *tool)
    for finding in receipt.findings:
        if finding.detector == RepeatedCall.name and finding.tool in labels:
            transaction.count(
                catalog.TOOL_REPEATS, *labels[finding.tool], amount=max(len(finding.steps) - 1, 1)
            )


def _observe(transaction: LedgerTransaction, metric: Metric, labels: tuple[str, ...], value: float) -> None:
    bucket, total = _histogram_keys(metric.name, labels, bisect_left(metric.buckets, value), metric.buckets)
    transaction.rows.add(Tally.COUNTERS, bucket)
    transaction.rows.add(Tally.COUNTERS, total, value)


@lru_cache(maxsize=8192)
def _histogram_keys(
    name: str, labels: tuple[str, ...], bucket: int, bounds: tuple[float, ...]
) -> tuple[str, str]:
    bound = str(bounds[bucket]) if bucket < len(bounds) else "inf"
    return key_of(name, *labels, bound), key_of(name, *labels, "sum")
