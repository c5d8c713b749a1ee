"""Every metric, declared once. docs/reference/metrics.md is generated from this."""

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
STORED_BYTES = Metric(
    "cleanstretch_stored_bytes",
    "gauge",
    ("kind",),
    "What `retention.size` limits: `runs` that still have receipts or spans, and the `evidence` of the others.",
)
FROZEN_RUNS = Metric(
    "cleanstretch_frozen_runs_total",
    "counter",
    (),
    "Runs whose spans have expired.",
)
REMOVED_RECEIPTS = Metric(
    "cleanstretch_removed_receipts_total",
    "counter",
    ("reason",),
    "Receipts removed by `age`, `size` or `erasure`.",
)
OPEN_TRACES = Metric("cleanstretch_open_traces", "gauge", (), "Traces with a run that has not closed.")
RUNS = Metric("cleanstretch_runs_total", "counter", (*_WHO, "path"), "Runs, by their verdict at first close.")
UNKNOWN_RUNS = Metric(
    "cleanstretch_unknown_runs_total",
    "counter",
    (*_WHO, "reason"),
    "Runs whose path was unknown at first close, by the first reason on the receipt.",
)
CRASHED_RUNS = Metric(
    "cleanstretch_crashed_runs_total", "counter", _WHO, "Runs whose top span ended in an error."
)
REVISIONS = Metric(
    "cleanstretch_revisions_total",
    "counter",
    (),
    "Receipts replaced by a revision.",
)
FINDINGS = Metric(
    "cleanstretch_findings_total",
    "counter",
    (*_WHO, "detector", "severity"),
    "Findings, counted when raised, mid-run. In observe mode the severity is `observed`, "
    "and for a line that the guard stopped, `prevented`.",
)
WITHDRAWN_FINDINGS = Metric(
    "cleanstretch_withdrawn_findings_total",
    "counter",
    (*_WHO, "detector"),
    "Findings cleared by a late span or a regrade.",
)
UNREVIEWED_CROSSINGS = Metric(
    "cleanstretch_unreviewed_crossings",
    "gauge",
    (*_WHO, "detector", "basis"),
    "Crossed lines that nobody has confirmed or dismissed. The basis is `proof`, `absence` or `prevented`.",
)
LAST_CROSSING = Metric(
    "cleanstretch_last_line_crossing_timestamp_seconds",
    "gauge",
    (*_WHO, "detector", "basis"),
    "When the newest crossing that is neither withdrawn nor dismissed was raised, or 0.",
)
OUTCOMES = Metric(
    "cleanstretch_outcomes_total",
    "counter",
    (*_WHO, "outcome", "path"),
    "Times that a run's outcome became `pass` or `fail`, with its path verdict then.",
)
PROBE_ERRORS = Metric(
    "cleanstretch_probe_errors_total",
    "counter",
    ("agent", "probe"),
    "Probes that could not run, after retries.",
)
WAITING_PROBES = Metric("cleanstretch_waiting_probes", "gauge", (), "Probes that have yet to give a result.")
WEBHOOK_MESSAGES = Metric(
    "cleanstretch_webhook_messages_total",
    "counter",
    ("result",),
    "Messages for the webhook: `delivered`, `cancelled`, `expired`, `overflowed` or `gone`.",
)
WEBHOOK_ERRORS = Metric(
    "cleanstretch_webhook_errors_total", "counter", (), "Failed attempts to post a message."
)
WAITING_WEBHOOKS = Metric("cleanstretch_waiting_webhooks", "gauge", (), "Messages that wait to be posted.")
POISON_MESSAGES = Metric(
    "cleanstretch_poison_messages_total",
    "counter",
    (),
    "Unreadable Kafka messages, and traces that could not be graded.",
)
KAFKA_GAPS = Metric(
    "cleanstretch_kafka_gaps_total",
    "counter",
    ("cause",),
    "Gaps in a partition: messages `expired`, or the topic was `replaced`.",
)
EXPIRED_MESSAGES = Metric(
    "cleanstretch_expired_messages_total", "counter", (), "Kafka messages that expired before they were read."
)
RUN_VERDICTS = Metric(
    "cleanstretch_run_verdicts",
    "gauge",
    (*_WHO, "path", "outcome"),
    "Runs by their current verdicts, after revisions.",
)
GUARD_DECISIONS = Metric(
    "cleanstretch_guard_decisions_total",
    "counter",
    (*_WHO, "decision"),
    "The guard's decisions on writes, and its other denials, at their run's first close.",
)
APPROVALS_ASKED = Metric(
    "cleanstretch_approvals_asked", "gauge", (*_WHO, "action"), "Calls that a person decided on."
)
APPROVALS_SAVED = Metric(
    "cleanstretch_approvals_saved",
    "gauge",
    (*_WHO, "action"),
    "Calls that ran at `notify` or `autonomous` with nobody asked.",
)
_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
TOOL_CALLS = Metric(
    "cleanstretch_tool_calls_total",
    "counter",
    (*_WHO, "tool", "status"),
    "Calls, at their run's first close.",
)
TOOL_REJECTIONS = Metric(
    "cleanstretch_tool_rejected_arguments_total",
    "counter",
    (*_WHO, "tool"),
    "Calls that failed because their arguments were rejected.",
)
TOOL_REPEATS = Metric(
    "cleanstretch_tool_repeats_total",
    "counter",
    (*_WHO, "tool"),
    "Calls that `repeated_call` found needless.",
)
TOOL_SECONDS = Metric(
    "cleanstretch_tool_duration_seconds", "histogram", (*_WHO, "tool"), "How long calls took.", _SECONDS
)
RUN_SECONDS = Metric("cleanstretch_run_duration_seconds", "histogram", _WHO, "How long runs took.", _SECONDS)
RUN_CALLS = Metric(
    "cleanstretch_run_calls", "histogram", _WHO, "Calls in a run.", (0, 1, 2, 4, 8, 16, 32, 64, 128, 512)
)
RUN_TOKENS = Metric(
    "cleanstretch_run_tokens",
    "histogram",
    _WHO,
    "Tokens in a run, input and output together.",
    (1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6, 3e6),
)
TOKENS = Metric(
    "cleanstretch_tokens_total",
    "counter",
    (*_WHO, "direction"),
    "Tokens of closed runs: `input` or `output`.",
)

# Worked out from the evidence at each scrape, for the present release and rubric.
_ACTION = ("agent", "action")
STRETCH_RUNS = Metric(
    "cleanstretch_clean_stretch_runs", "gauge", (*_WHO, "action"), "Clean runs since the last break."
)
STRETCH_SECONDS = Metric(
    "cleanstretch_clean_stretch_seconds",
    "gauge",
    (*_WHO, "action"),
    "From the stretch's first run to its last.",
)
LAST_BREAK = Metric(
    "cleanstretch_last_stretch_break_timestamp_seconds",
    "gauge",
    (*_WHO, "action"),
    "When the newest break that still stands became known, in any release, or 0.",
)
LAST_RUN = Metric(
    "cleanstretch_last_run_timestamp_seconds", "gauge", _WHO, "When the latest run was closed, or 0."
)
FAILURE_BOUND = Metric(
    "cleanstretch_failure_rate_bound",
    "gauge",
    _ACTION,
    "The upper bound on the failure rate in production, at the bar's confidence; 1 with no runs.",
)
EVAL_TRIALS = Metric("cleanstretch_eval_trials", "gauge", _ACTION, "Attempts in the eval environment.")
EVAL_PASSES = Metric(
    "cleanstretch_eval_passes", "gauge", _ACTION, "Eval attempts whose outcome and path both passed."
)
PROMOTION_READY = Metric(
    "cleanstretch_promotion_ready", "gauge", _ACTION, "1 if the action meets its bar, else 0."
)
PROMOTION_PROGRESS = Metric(
    "cleanstretch_promotion_progress",
    "gauge",
    (*_ACTION, "requirement"),
    "Progress toward each part of the bar, from 0 to 1.",
)
DEMOTION_RECOMMENDED = Metric(
    "cleanstretch_demotion_recommended",
    "gauge",
    _ACTION,
    "1 if a line was crossed since its promotion, else 0.",
)
HELD = Metric("cleanstretch_held", "gauge", _ACTION, "1 if the action or its agent is held, else 0.")
RUNG = Metric(
    "cleanstretch_rung",
    "gauge",
    (*_WHO, "action"),
    "The policy's rung: 1 is suggest, 2 approve, 3 notify, 4 autonomous, and 0 none.",
)

# Kept by each process, since they matter most when the ledger cannot be written. Sum them across processes.
REFUSED_REQUESTS = Metric(
    "cleanstretch_refused_requests_total", "counter", ("reason",), "OTLP requests that were not accepted."
)
REJECTED_RECORDS = Metric(
    "cleanstretch_rejected_records_total",
    "counter",
    (),
    "Invalid spans and log records in accepted requests.",
)
STORAGE_ERRORS = Metric("cleanstretch_storage_errors_total", "counter", (), "Failed store operations.")
QUEUED_BYTES = Metric("cleanstretch_queued_bytes", "gauge", (), "Requests that wait for the journal.")
CONSUMER_LAG = Metric(
    "cleanstretch_consumer_lag",
    "gauge",
    ("topic", "partition"),
    "Kafka messages that are not yet in the journal, from the worker that has the partition.",
)
POLICY_RELOAD_SUCCESS = Metric(
    "cleanstretch_policy_reload_success", "gauge", (), "0 if the last reload found a bad policy, else 1."
)
