"""The kinds of missing data that make a verdict unknown, each with its remedy."""

from typing import NamedTuple


class Gap(NamedTuple):
    cause: str
    remedy: str


NO_CONTENT = Gap(
    "no_content", "Switch on content capture; `cleanstretch doctor` names the switch for your framework."
)
TRUNCATED = Gap(
    "truncated", "Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT in the agent, or have the tool return less."
)
DROPPED_ATTRIBUTES = Gap("dropped_attributes", "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT in the agent.")
INCOMPLETE = Gap(
    "incomplete", "Export every span of the trace, unsampled, and flush the exporter before the agent exits."
)
LOST_IN_KAFKA = Gap(
    INCOMPLETE.cause,
    "Keep Kafka's messages for longer than your longest outage. `cluster status` lists the gaps.",
)
NO_TENANT = Gap("no_tenant", "Set the policy's tenant attribute on the run's spans or on the resource.")
UNREADABLE_SQL = Gap(
    "unreadable_sql", "Check the tool's `sql.dialect`, and capture the statement with its parameters."
)
OVER_LIMIT = Gap(
    "over_limit", "Split the work into smaller runs; the limits are listed in docs/reference/limits.md."
)
UNREAD_LANGUAGE = Gap(
    "unread_language",
    "Add the language as a data file, or set `severity: {unverified_claim: note}` and check outcomes.",
)
UNCLEAR_REPLY = Gap(
    "unclear_reply", "Read the reply, and tell the model to say plainly when something was not done."
)
RULE_ERROR = Gap("rule_error", "Fix the rule so that it handles this run's values.")
NO_TOKENS = Gap("no_tokens", "Instrument the model client, so that every model call reports its usage.")
NO_CLOCK = Gap("no_clock", "Grade spans, which carry times; transcripts and a model's history do not.")
NO_FIELD = Gap("no_field", "Name in the policy an argument that every call of this tool has.")
AMBIGUOUS_TOOL = Gap("ambiguous_tool", "List the tool in the policy under the name that the agent uses.")
BATCHED_CALLS = Gap("batched_calls", "Give each call that the dispatcher makes a span of its own.")
UNKNOWN_COMMAND = Gap(
    "unknown_command",
    "Give the tool a split with this `command` or a `when`, and its `effect`; or `shell: false`.",
)
UNREAD_SHAPE = Gap(
    "unread_shape", "Give each tool call a span, or record it in a shape that docs/reference/inputs.md lists."
)
UNLISTED_AGENT = Gap(
    "no_policy_entry",
    'Add the agent to the policy, or an entry "*" for the rest. For files, `--agent` names one.',
)
UNCLEAR_APPROVAL = Gap(
    "unclear_approval", "Record each decision with its call's id, as `cleanstretch.approval.call_id`."
)
