"""Spans that come in export order, a few at a time, end in the receipt that a file gives."""

import pytest

import cleanstretch
from cleanstretch.grading.engine import Engine, Timing
from cleanstretch.grading.runs.turns import NoTurns
from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ingest.intake import Intake
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.model.policy.loader import parse_policy
from tests.support.captures import CAPTURES, SUPPORT_POLICY
from tests.support.pipeline import graded
from tests.support.spans import MS, POLICY, READ, REFUND, RunBuilder


def streamed(batches, policy):
    engine = Engine(policy, NoTurns(), Timing())
    for number, events in enumerate(batches):
        engine.observe(events[0].trace_id, events, number, 0, 0)
        engine.advance(0)
    return engine.advance(10)[-1].closed


def test_every_capture_in_export_order_in_batches_of_any_size():
    policy = cleanstretch.load_policy(SUPPORT_POLICY)
    intake = Intake(policy, b"key")
    for capture in CAPTURES:
        spans = [span for batch in read_inputs([capture]) for span in batch.spans]
        if len(spans) > 64 or len({span.trace_id for span in spans}) > 1 or ".pb" in capture.name:
            continue
        expected = list(cleanstretch.grade(capture, policy, redaction_key=b"key"))
        for size in {1, 2, 3, 5, max(len(spans) - 1, 1)}:
            parts = [Batch(spans[first : first + size]) for first in range(0, len(spans), size)]
            batches = [events for part in parts for events in intake.read(part).values()]
            assert streamed(batches, intake.policy) == expected, capture


@pytest.mark.parametrize(
    ("rules", "top"),
    [
        ("", {}),
        ("    budget: {duration: 1h}\n", {}),
        ("    budget: {duration: 30s}\n", {}),
        ("    rules: [{name: early, when: 'step.tool == \"get_order\"', message: Read.}]\n", {}),
        ("", {"draft": True}),
        ("", {"job": "returns"}),
    ],
)
def test_a_top_span_that_changes_the_past_is_heeded(rules, top):
    run = RunBuilder(**top)
    context, run.context = run.context, None
    run.now += 60_000 * MS
    run.call(*READ)
    run.call(*REFUND)
    *steps, root = run.end(context=context)
    assert streamed([steps, [root]], parse_policy(POLICY + rules, "policy")) == graded(
        run.events, POLICY + rules
    )
