"""Every limit on input, in one place. docs/reference/limits.md says what happens past each."""

from cleanstretch_detectors.limits import (
    FAILURE_CHARACTERS,
    MESSAGE_CHARACTERS,
    MESSAGE_FIGURES,
    RULE_CALLS,
    SHELL_CHARACTERS,
    SHELL_COMMANDS,
    SHELL_DEPTH,
    SHELL_WRAPPERS,
    SQL_CHARACTERS,
    SQL_DEPTH,
    SQL_STEPS,
    TOOL_NAME_CHARACTERS,
)

__all__ = [
    "FAILURE_CHARACTERS",
    "MESSAGE_CHARACTERS",
    "MESSAGE_FIGURES",
    "RULE_CALLS",
    "SHELL_CHARACTERS",
    "SHELL_COMMANDS",
    "SHELL_DEPTH",
    "SHELL_WRAPPERS",
    "SQL_CHARACTERS",
    "SQL_DEPTH",
    "SQL_STEPS",
    "TOOL_NAME_CHARACTERS",
]

MIB = 1 << 20

REQUEST_BYTES = 64 * MIB
"""One OTLP request, after inflation."""
REQUEST_RECORDS = 200_000
"""Spans or log records in one OTLP request; also its scopes, and its resources."""
REQUEST_PARTS = 4_000_000
"""Keys, values and events in one OTLP request. An attribute is two; in JSON, each `{`, `[` and `null` counts."""
QUEUED_BYTES = 128 * MIB
"""Requests that wait for the journal."""
RECEIVING_BYTES = 256 * MIB
"""OTLP requests that are being read or stored, after inflation.

gRPC reads four more messages at a time, since it learns a message's size only at its end.
"""
RECEIVING_SECONDS = 60
"""For one OTLP request to arrive. A gRPC message gets 2 while others wait."""
DOCUMENT_BYTES = 1024 * MIB
"""One line, JSON document or protobuf resource in a file, after inflation."""
QUEUED_SECONDS = 2
"""How long a request may wait for its turn."""
ANSWER_SECONDS = 6
"""How long a request may wait for the journal in all. Exporters give up after 10."""
API_BODY_BYTES = 1 * MIB
GUARDED_CALLS = 256
"""Calls in the one message that the guard is asked about."""
GUARDED_CONVERSATIONS = 1000
GUARDED_MESSAGES = 200_000
"""In all the conversations that one guard caches by id."""
HOOK_SESSIONS = 100
"""Sessions of coding agents that `hook` keeps in memory."""
HOOK_TURNS = 100
"""Turns that `hook` takes from a session's log, or keeps until they can be recorded."""
HOOK_LOG_BYTES = 16 * MIB
"""How much of the end of a session's log is read. What came before backs no claim."""
NESTING = 64
"""Levels in one attribute, argument or result."""
PAYLOAD_CHARACTERS = 1 * MIB
"""One argument, result or message."""
NAME_CHARACTERS = 256
"""An agent, tool, service or environment name, or an id."""
ERROR_CHARACTERS = 2000
"""An error's message, or a check's explanation."""
TRANSCRIPT_ID_CHARACTERS = 4096
"""The id or case of a transcript. Benchmarks put a whole task description there."""
OWN_ATTRIBUTES = 128
"""`cleanstretch.*` attributes on one span or resource."""
SPANS_PER_TRACE = 200_000
STEPS_PER_RUN = 50_000
OPEN_TRACES = 250_000
WORKLESS_SECONDS = 3600
"""How long spans with no agent work, or an outcome with no run, wait in the journal for some."""
REMEMBERED_TURNS = 2000
"""Earlier turns of a conversation among which a run finds those that bear on it."""
SHOWN_TURNS = 200
"""The latest turns that a user's own rule is shown, and the most that are found by their values."""
UNCROWDED_RUNS = 8
"""In a trace with more runs, a late check regrades only its own."""
LABEL_VALUES = 50
"""Values of one metric label that the policy does not name."""
CLOCK_AHEAD_SECONDS = 3600
"""A run that starts further in the future is dated, in the evidence, when it closed."""
SILENT_DAYS = 14
"""After a longer gap between clean runs, a stretch's time is counted afresh."""
CARRIED_RELEASES = 20
"""Earlier releases whose evidence may count for one release."""
CHART_MARKERS = 200
"""The newest breaks, and the newest decisions, on an action's chart."""
REASON_CHARACTERS = 4000
"""A reason, a rollback or a reviewer's note."""
REVIEWED_FINDINGS = 1000
"""Findings that one review names by their ids."""
POLICY_BYTES = 1 * MIB
POLICY_VALUES = 100_000
"""Keys and values in one YAML file, with its aliases expanded."""
ECHO_CHARACTERS = 256
"""A redacted field's value that is also looked for in free text."""
TRIALS = 1000
"""Attempts at one eval case."""
TOOL_LIST_BYTES = 16 * MIB
"""An MCP tool list given to `init`."""
LIVE_ROWS = 2000
"""The newest open traces, and the newest findings, that the live view picks from."""
PROBE_BYTES = 1 * MIB
"""One answer to a probe, with all its pages, after inflation."""
PROBE_PAGES = 20
PROBE_RECORDS = 1000
"""Rows that a probe reads from one query."""
PROBED_CALLS = 100
"""Calls of one run that one probe checks."""
PROBE_VALUE_CHARACTERS = 2000
"""A value of the run that a probe looks a record up by."""
JUDGED_STEPS = 100
"""Calls of a run that a judge is asked about."""
JUDGE_POPULATION = 20_000
"""The newest matching runs that a judge's sample is drawn from."""
JUDGE_INPUT_CHARACTERS = 100_000
"""One run, as a judge is shown it."""
JUDGE_ANSWER_BYTES = 1 * MIB
"""One HTTP answer of a judge's endpoint, after inflation."""
JUDGE_REPLY_CHARACTERS = 100_000
"""The model's reply in that answer."""
JUDGE_REASON_CHARACTERS = 500
WAITING_WEBHOOKS = 10_000
WEBHOOK_SECONDS = 10
"""For the receiver to answer."""
WEBHOOK_RETRY_SECONDS = 86_400
"""How long after a finding is raised its message is given up."""
KAFKA_MESSAGE_BYTES = 32 * MIB
"""One message that a gateway writes, before compression."""
SET_ASIDE_MESSAGES = 100
"""The latest unreadable Kafka messages, whose place and reason the ledger keeps."""
