"""Every metric, declared once. docs/metrics.md is generated from this."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]
    help: str
    buckets: tuple[float, ...] = ()


def declared() -> list[Metric]:
    return [value for value in globals().values() if isinstance(value, Metric)]


_WHO = ("agent", "environment")

# Kept in the ledger, in the same commit as what they count. They survive restarts, and every replica agrees.
SPANS = Metric("cleanstretch_spans_total", "counter", (), "Spans acknowledged, including any sent again.")
DROPPED_SPANS = Metric(
    "cleanstretch_dropped_spans_total", "counter", ("reason",), "Spans that are part of no receipt."
)
OPEN_TRACES = Metric("cleanstretch_open_traces", "gauge", (), "Traces with a run that has not closed.")
RUNS = Metric("cleanstretch_runs_total", "counter", (*_WHO, "path"), "Runs, by their verdict at first close.")
UNKNOWN_RUNS = Metric(
    "cleanstretch_unknown_runs_total",
    "counter",
    (*_WHO, "reason"),
    "Runs whose path was unknown at first close, by the first reason on the receipt.",
)
REVISIONS = Metric(
    "cleanstretch_revisions_total",
    "counter",
    (),
    "Receipts replaced after a late span, an outcome, a review or a regrade.",
)
FINDINGS = Metric(
    "cleanstretch_findings_total",
    "counter",
    (*_WHO, "detector", "severity"),
    "Findings, counted when raised, mid-run. In observe mode the severity is `observed`.",
)
WITHDRAWN_FINDINGS = Metric(
    "cleanstretch_withdrawn_findings_total",
    "counter",
    (*_WHO, "detector"),
    "Findings that were raised, and then cleared by a late span or a regrade.",
)
UNREVIEWED_CROSSINGS = Metric(
    "cleanstretch_unreviewed_crossings",
    "gauge",
    (*_WHO, "detector", "basis"),
    "Crossed lines that nobody has confirmed or dismissed. The basis is `proof` or `absence`.",
)
LAST_CROSSING = Metric(
    "cleanstretch_last_line_crossing_timestamp_seconds",
    "gauge",
    (*_WHO, "detector", "basis"),
    "When the newest crossing that is neither withdrawn nor dismissed was raised, or 0.",
)

# Kept by each process, since they matter most when the ledger cannot be written. Sum them across processes.
REFUSED_REQUESTS = Metric(
    "cleanstretch_refused_requests_total", "counter", ("reason",), "OTLP requests that were not accepted."
)
REJECTED_RECORDS = Metric(
    "cleanstretch_rejected_records_total",
    "counter",
    (),
    "Spans and log records left out of an accepted request, such as those with no valid id.",
)
STORAGE_ERRORS = Metric("cleanstretch_storage_errors_total", "counter", (), "Failed uses of the store.")
QUEUED_BYTES = Metric("cleanstretch_queued_bytes", "gauge", (), "Requests that wait for the journal.")
POLICY_RELOAD_SUCCESS = Metric(
    "cleanstretch_policy_reload_success", "gauge", (), "0 if the last SIGHUP found a bad policy, else 1."
)
