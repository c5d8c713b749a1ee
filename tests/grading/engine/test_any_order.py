"""A verdict does not depend on how spans arrived."""

import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import cleanstretch
from cleanstretch.grading.engine import engine
from cleanstretch.ingest.inputs.files import read_inputs
from cleanstretch.ingest.otlp.records import Batch
from cleanstretch.ledger.metrics import catalog
from tests.support.pipeline import DATA, Pipeline

CAPTURES = [
    (path, DATA / "policies" / policy)
    for folder, policy in (("traces", "support.yaml"), ("traces-clinic", "clinic.yaml"))
    for path in sorted((DATA / folder).glob("*/*.otlp.jsonl.gz"))
    if "long_loop" not in path.name
]


@cache
def spans_and_receipts(capture, policy):
    spans = [span for batch in read_inputs([capture]) for span in batch.spans]
    return spans, list(cleanstretch.grade(capture, policy, redaction_key=b"test key"))


@st.composite
def deliveries(draw):
    """A capture, and its spans shuffled, some twice, in batches with what happens after each."""
    capture = draw(st.sampled_from(CAPTURES))
    spans, _ = spans_and_receipts(*capture)
    order = draw(st.permutations(spans + draw(st.lists(st.sampled_from(spans), max_size=4))))
    afterwards = st.sampled_from(
        ["same batch", "same batch", 0, 0, 1, 3, 301, "restart", "killed before grading"]
    )
    return capture, [(span, draw(afterwards)) for span in order]


@pytest.mark.parametrize("working_set", [engine.WORKING_SET_BYTES, 0])
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(deliveries())
def test_any_order_batching_duplication_and_restart_ends_in_the_receipts_of_check(working_set, delivery):
    (capture, policy), steps = delivery
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "WORKING_SET_BYTES", working_set)
        pipeline = Pipeline.in_folder(Path(folder), policy.read_text())
        batch = []
        for position, (span, afterwards) in enumerate(steps):
            batch.append(span)
            if afterwards == "same batch" and position < len(steps) - 1:
                continue
            pipeline.processor.ingest([pipeline.context.intake.read(Batch(batch))], pipeline.now)
            batch = []
            if afterwards != "killed before grading":
                pipeline.wait(0)
            if isinstance(afterwards, int):
                pipeline.wait(afterwards)
            else:
                pipeline.restart()
        pipeline.settle()

        expected = spans_and_receipts(capture, policy)[1]
        assert [replace(receipt, revision=1, withdrawn=[]) for receipt in pipeline.receipts()] == expected
        assert pipeline.counts(catalog.OPEN_TRACES) == {}
        lines = sum(found.severity == "line" for receipt in expected for found in receipt.findings)
        assert sum(pipeline.counts(catalog.UNREVIEWED_CROSSINGS).values()) == lines
        pipeline.context.store.close()
