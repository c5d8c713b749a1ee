"""The rate on what real frameworks send."""

import gzip
from collections import Counter
from hashlib import blake2b
from typing import NamedTuple

from benchmarks.speed.checks import require_equal
from benchmarks.speed.report import Table, times
from benchmarks.speed.serving import serve_rate
from benchmarks.speed.workload import SDK_BATCH, Request, Wave, Work, bytes_per_span, support_waves, work_of
from cleanstretch.grading.offline import grade
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.ingest.otlp.to_protobuf import traces_message
from cleanstretch.model.policy.loader import load_policy
from tests.support.captures import CAPTURES, SUPPORT_POLICY

_COPIES = 8


class _Capture(NamedTuple):
    name: str
    text: str
    ids: set[str]
    """Of its traces and conversations."""
    work: Work
    """As `check` grades it."""


def _spans_in(text):
    return [span for line in text.splitlines() for span in decode(line.encode(), "traces", "json").spans]


def _read(path, policy):
    text = gzip.decompress(path.read_bytes()).decode()
    spans, receipts = _spans_in(text), list(grade(path, policy))
    ids = {span.trace_id for span in spans} | {run.conversation for run in receipts if run.conversation}
    findings = Counter(one.detector for run in receipts for one in run.findings if one.severity != "note")
    work = Work(len(spans), Counter(run.path for run in receipts), findings)
    return _Capture(f"{path.parent.name}/{path.name}", text, ids, work)


def _copy(capture, number):
    """With ids of its own, so that it is neither a duplicate nor a later turn of another copy."""
    text = capture.text.replace("A100", f"A{100 + number}")
    for old in capture.ids:
        text = text.replace(
            old, blake2b(f"{capture.name} {number} {old}".encode(), digest_size=16).hexdigest()
        )
    spans = _spans_in(text)
    require_equal(f"spans in a copy of {capture.name}", len(spans), capture.work.spans)
    return spans


def _wave(members, number):
    spans = [span for capture in members for span in _copy(capture, number)]
    batches = [spans[first : first + SDK_BATCH] for first in range(0, len(spans), SDK_BATCH)]
    requests = [Request(traces_message(batch).SerializeToString(), len(batch)) for batch in batches]
    return Wave(requests, work_of(members))


def captures(scale):
    """The framework captures in tests/data/traces, beside as many spans of the large workload."""
    policy = load_policy(SUPPORT_POLICY)
    read = [_read(path, policy) for path in CAPTURES if path.name.endswith(".otlp.jsonl.gz")]
    real = [_wave(read, number) for number in range(1 + max(1, round(_COPIES * scale)))]
    made = list(support_waves(work_of(real[1:]).spans, history=True))
    real_rate, made_rate = serve_rate(real, SUPPORT_POLICY), serve_rate(made)
    header = ["Captures", "Bytes a span", "Spans", "On the captures", "On the large workload", "Ratio"]
    row = [len(read), round(bytes_per_span(real)), work_of(real[1:]).spans, real_rate, made_rate]
    return Table("Spans per CPU-second on real captures", header, [[*row, times(real_rate / made_rate)]])
