import re
from pathlib import Path

import pytest

import cleanstretch_detectors.limits
from cleanstretch.ingest.otlp.decode import decode
from cleanstretch.model import limits
from cleanstretch.model.errors import OverloadedError
from tests.support import refunds
from tests.support.exports import attributes, refund_request, spans_in
from tests.support.otlp_requests import as_json, nested
from tests.support.pipeline import Pipeline

MANUAL = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text()
POLICY = """
version: 1
agents:
  support-agent:
    tenant: {key: tenant_id, value: acme}
    tools:
      get_order: {effect: read}
      refund_order: {effect: irreversible, tenant: sql}
"""
QUERY = "SELECT 1 FROM orders WHERE tenant_id = 'acme'"


def test_the_manual_lists_every_limit_with_its_value():
    stated = {
        name: f"{value // limits.MIB:,} MiB" if name.endswith("_BYTES") else f"{value:,}"
        for module in (limits, cleanstretch_detectors.limits)
        for name, value in vars(module).items()
        if name.isupper() and name != "MIB"
    }
    assert dict(re.findall(r"^\| `([A-Z_]+)` \| ([^|]+) \| [^|]+ \|$", MANUAL, re.MULTILINE)) == stated


def graded(folder, arguments=None, said=""):
    request = refund_request(1, said=said)
    sent = spans_in(request)[1]["attributes"]
    sent[2] = attributes({sent[2]["key"]: arguments or {"sql": QUERY}})[0]
    if arguments == "nested":
        sent[2]["value"] = nested(limits.NESTING + 1)
    pipeline = Pipeline.in_folder(folder, POLICY)
    pipeline.processor.ingest([pipeline.context.intake.read(decode(as_json(request), "traces", "json"))], 0)
    pipeline.settle()
    [receipt] = pipeline.receipts()
    return receipt


def test_the_run_is_clean_within_the_limits(tmp_path):
    assert graded(tmp_path).path == "pass"


@pytest.mark.parametrize(
    "past",
    [
        {"arguments": {"note": "x" * limits.PAYLOAD_CHARACTERS, "sql": QUERY}},
        {"arguments": "nested"},
        {"arguments": {"sql": QUERY + " " * limits.SQL_CHARACTERS + "AND true"}},
        {
            "arguments": {
                "sql": f"{QUERY} AND {'(' * (limits.SQL_DEPTH + 1)}true{')' * (limits.SQL_DEPTH + 1)}"
            }
        },
        {"said": "x" * limits.MESSAGE_CHARACTERS},
    ],
    ids=["payload", "nesting", "sql length", "sql depth", "message"],
)
def test_a_run_that_lost_content_to_a_limit_is_unknown(tmp_path, past):
    assert graded(tmp_path, **past).path == "unknown"


@pytest.mark.parametrize(("limit", "enough"), [("STEPS_PER_RUN", 2), ("SPANS_PER_TRACE", 6)])
def test_a_run_that_lost_calls_to_a_limit_is_unknown(tmp_path, monkeypatch, limit, enough):
    pipeline = Pipeline.in_folder(tmp_path, refunds.POLICY)
    for room in (enough, enough - 1):
        monkeypatch.setattr(limits, limit, room)
        refunds.send(pipeline, refunds.refund())
        pipeline.settle()
    within, past = pipeline.receipts()
    assert (within.path, past.path) == ("pass", "unknown")
    assert "over_limit" in [gap.cause for gap in past.unchecked]


def test_past_the_limit_of_open_traces_only_spans_that_could_close_one_are_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_TRACES", 2)
    pipeline = Pipeline.in_folder(tmp_path, refunds.POLICY)
    going, _ = refunds.send(pipeline, refunds.refund(ended=False), refunds.refund(ended=False))
    new = pipeline.context.intake.admit(refunds.refund().events)
    with pytest.raises(OverloadedError, match="2 traces are open"):
        pipeline.processor.require_room(new)
    pipeline.processor.require_room(pipeline.context.intake.admit(going.end()))
    refunds.send(pipeline, going)
    pipeline.processor.require_room(new)
