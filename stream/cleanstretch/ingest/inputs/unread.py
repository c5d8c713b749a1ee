"""Formats that hold runs and are not read. Each is named, with the way to get one that is."""

import re

from cleanstretch.ingest.inputs.reader import Document
from cleanstretch.model.errors import InputError

_TO_OTLP = "Send the agent's spans to `cleanstretch serve` over OTLP, or save its messages as transcripts"
_RECORDS = 'to_json("spans.jsonl", orient="records", lines=True, date_format="iso", date_unit="us")'

_BY_KEYS = {
    ("dotted_order",): f"a LangSmith export. {_TO_OTLP}",
    ("run_type", "inputs"): f"a LangSmith export. {_TO_OTLP}",
    ("span_attributes", "root_span_id"): f"a Braintrust export. {_TO_OTLP}",
    ("span_data", "trace_id"): f"a trace of the OpenAI Agents SDK's own. {_TO_OTLP}",
    ("info", "data"): f"an MLflow trace. {_TO_OTLP}",
    ("op_name", "trace_id"): f"a Weave export. {_TO_OTLP}",
    ("start_ns", "span_id", "meta"): f"a Datadog export. {_TO_OTLP}",
    ("Traces",): f"an AWS X-Ray export. {_TO_OTLP}",
    ("binaryAnnotations",): "Zipkin's v1 JSON. Download the trace from /api/v2/trace/ID",
    (
        "rootServiceName",
    ): "a Tempo search result, which has no whole spans. Download each trace from /api/traces/ID",
    ("context.span_id",): f"a table of Phoenix spans, saved by column. Save it with {_RECORDS}",
    ("run_id", "steps", "findings"): "a receipt that cleanstretch wrote. Give the traces that it came from",
}
_BY_START = {
    rb"PAR1": f'a Parquet file. If it holds Phoenix spans, convert it with pandas.read_parquet("FILE").{_RECORDS}',
    rb"SQLite format 3": "a SQLite database. Export Phoenix's spans as JSONL, or give a ledger's folder as --data",
    rb"(?i)(?![\s\[{])[^\n{]*\b(?:span_?id|parent_?observation_?id)\"?[,;\t\r\n]": (
        "a CSV file of spans. Export them again as JSON or JSONL"
    ),
    rb"(?ms).*^ +Trace ID +: [0-9a-f]{32}": "the output of the Collector's `debug` exporter. Use its `file` exporter",
    rb"(?ms).*^  traceId: '[0-9a-f]{32}'": (
        "the output of the JavaScript SDK's console exporter, which is not JSON. Use its OTLP exporter"
    ),
}


def refuse_known_json(document: Document) -> None:
    for keys, what in _BY_KEYS.items():
        if all(key in document for key in keys):
            raise InputError(f"this is not read: it is {what}")


def refuse_known_file(head: bytes) -> None:
    if what := known_file(head):
        raise InputError(f"this is not read: it is {what}")


def known_file(head: bytes) -> str | None:
    if head.startswith((b'{"', b"[{")):
        return None
    return next((what for start, what in _BY_START.items() if re.match(start, head)), None)
