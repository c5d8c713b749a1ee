"""The views for people's own SQL.

PostgreSQL cannot read a stored record, so a row of `receipts` or `history` also holds what the views show, as
JSON. Being one row with its record, it follows every revision, retention and erasure.
"""

import re
from typing import Any

import msgspec
import zstandard
from msgspec import Struct

from cleanstretch.ledger.storage.store import Table
from cleanstretch.model.codec import Codec
from cleanstretch_detectors.finding import Finding
from cleanstretch_detectors.run import Approval


class _Step(Struct, omit_defaults=True, gc=False):
    index: int
    tool: str
    status: str
    arguments: Any = None
    error: str = ""
    effect: str = ""
    action: str = ""
    rung: str = ""
    approval: Approval | None = None
    start_ns: int = 0
    end_ns: int = 0


class _Run(Struct, omit_defaults=True, gc=False):
    """The fields of a `Receipt` that are shown."""

    run_id: str
    trace_id: str
    agent: str
    environment: str
    release: str
    path: str
    outcome: str
    complete: bool
    crashed: bool
    revision: int
    steps: list[_Step]
    findings: list[Finding]
    model: str = ""
    tenant: str = ""
    conversation: str = ""
    labels: dict[str, str] = {}
    tokens: dict[str, int] | None = None
    start_ns: int = 0
    end_ns: int = 0


SHOWN: dict[Table, Codec[Any]] = {
    Table.RECEIPTS: Codec(_Run, compressed=True),
    Table.HISTORY: Codec(dict[str, Any]),
}
_NUL = re.compile(rb"(\\\\)|\\u0000")


def shown(table: Table, value: bytes) -> bytes | None:
    """The JSON that the views show for a row. None for a row that is not a record, which they leave out."""
    try:
        text = msgspec.json.encode(SHOWN[table].decode(value))
    except (msgspec.DecodeError, zstandard.ZstdError):
        return None
    # PostgreSQL's text cannot hold a NUL.
    return _NUL.sub(lambda found: found[1] or "\ufffd".encode(), text) if rb"\u0000" in text else text


def _time(nanoseconds: str) -> str:
    return f"to_timestamp(nullif({nanoseconds}, 0) / 1e9)"


_STARTED_AT = _time("(shown ->> 'start_ns')::bigint")

STATEMENTS = [
    f"CREATE INDEX IF NOT EXISTS runs_by_start ON cleanstretch.ledger_receipts (({_STARTED_AT}))",
    f"""
    CREATE OR REPLACE VIEW cleanstretch.runs AS
    SELECT run_id, agent, environment, release, path, outcome, {_STARTED_AT} AS started_at,
           {_time("end_ns")} AS ended_at, trace_id, complete, crashed, revision, model, tenant, conversation,
           coalesce(labels, '{{}}') AS labels, jsonb_array_length(steps) AS calls,
           (tokens ->> 'input')::bigint AS input_tokens, (tokens ->> 'output')::bigint AS output_tokens
    FROM cleanstretch.ledger_receipts, jsonb_to_record(shown) AS run (
        run_id text, agent text, environment text, release text, path text, outcome text, end_ns bigint,
        trace_id text, complete boolean, crashed boolean, revision integer, model text, tenant text,
        conversation text, labels jsonb, steps jsonb, tokens jsonb)
    WHERE shown IS NOT NULL
    """,
    f"""
    CREATE OR REPLACE VIEW cleanstretch.steps AS
    SELECT run_id, agent, environment, release, index, tool, status, arguments, error, effect, action, rung,
           approval ->> 'decision' AS approval, approval ->> 'by' AS approved_by,
           {_time("start_ns")} AS started_at, {_time("end_ns")} AS ended_at
    FROM cleanstretch.ledger_receipts,
        jsonb_to_record(shown) AS run (run_id text, agent text, environment text, release text, steps jsonb),
        jsonb_to_recordset(steps) AS step (
            index integer, tool text, status text, arguments jsonb, error text, effect text, action text,
            rung text, approval jsonb, start_ns bigint, end_ns bigint)
    """,
    f"""
    CREATE OR REPLACE VIEW cleanstretch.findings AS
    SELECT id AS finding_id, run_id, agent, environment, release, detector, severity, nullif(tool, '') AS tool,
           steps, message, observed, nullif(waived, '') AS waived, review ->> 'decision' AS review,
           review ->> 'by' AS reviewed_by, {_STARTED_AT} AS started_at
    FROM cleanstretch.ledger_receipts,
        jsonb_to_record(shown) AS run (run_id text, agent text, environment text, release text, findings jsonb),
        jsonb_to_recordset(findings) AS finding (
            id text, detector text, severity text, tool text, steps integer[], message text, observed boolean,
            waived text, review jsonb)
    """,
    f"""
    CREATE OR REPLACE VIEW cleanstretch.decisions AS
    SELECT number, kind, {_time("at_ns")} AS decided_at, owner, reason, agent, action, from_rung, to_rung,
           rollback, overridden, release, from_release, finding AS finding_id, detector, environment, run_id
    FROM cleanstretch.ledger_history, jsonb_to_record(shown) AS decision (
        number bigint, kind text, at_ns bigint, owner text, reason text, agent text, action text, from_rung text,
        to_rung text, rollback text, overridden text[], release text, from_release text, finding text,
        detector text, environment text, run_id text)
    WHERE key >= '\\x616c6c1f' AND key < '\\x616c6c20' -- The listing `all`. The others repeat it.
    """,
]
"""A view that is replaced keeps its grants and the views built on it, but may only gain columns, at its end."""
