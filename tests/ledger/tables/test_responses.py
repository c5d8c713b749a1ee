"""An evaluation that names a model's response reaches that response's run, from a file as from a stream."""

import pytest

from cleanstretch.grading.offline import grade
from cleanstretch.ingest.otlp.records import Batch, LogRecord, Source, Span
from cleanstretch.ledger.retention import removal
from cleanstretch.ledger.storage.store import Table
from cleanstretch.ledger.tables import journal
from cleanstretch.model.responses import waiting_trace
from tests.support.pipeline import Pipeline
from tests.support.spans import START

SOURCE = Source({}, "app")
ONE, OTHER = "01" * 16, "02" * 16


def run(trace_id, response_id, number=1):
    top, start = f"{number:016x}", START + 100 * number
    chat = {"gen_ai.operation.name": "chat", "gen_ai.response.id": response_id}
    return Batch(
        [
            Span(trace_id, f"c{number:015x}", top, "chat", start + 1, start + 2, chat, SOURCE),
            Span(trace_id, top, "", "invoke_agent bot", start, start + 3, {}, SOURCE),
        ]
    )


def evaluation(response_id, trace_id="", span_id=""):
    fields = {"gen_ai.evaluation.score.label": "fail", "gen_ai.response.id": response_id}
    return Batch(
        logs=[LogRecord(trace_id, span_id, "gen_ai.evaluation.result", START + 999, None, fields, SOURCE)]
    )


@pytest.mark.parametrize(
    ("batches", "outcomes"),
    [
        ([run(ONE, "a"), run(OTHER, "b", 2), evaluation("b")], ["unknown", "fail"]),
        ([evaluation("a"), run(ONE, "a")], ["fail"]),
        ([run(ONE, "a"), run(ONE, "b", 2), evaluation("b")], ["unknown", "fail"]),
        ([run(ONE, "a"), run(OTHER, "judge", 2), evaluation("a", OTHER, f"{2:016x}")], ["fail", "unknown"]),
        ([run(ONE, "cached"), run(OTHER, "cached", 2), evaluation("cached")], ["unknown", "unknown"]),
    ],
    ids=["after", "before", "two runs in a trace", "in the judge's trace", "an id that two traces have"],
)
def test_an_evaluation_finds_its_run(tmp_path, batches, outcomes):
    assert [receipt.outcome for receipt in grade(batches)] == outcomes
    pipeline = Pipeline.in_folder(tmp_path)
    for batch in batches:
        pipeline.processor.ingest([pipeline.context.intake.read(batch)], pipeline.now)
        pipeline.settle()
    assert [receipt.outcome for receipt in pipeline.receipts()] == outcomes


def test_the_ids_go_with_the_events(tmp_path):
    pipeline = Pipeline.in_folder(tmp_path)
    pipeline.processor.ingest([pipeline.context.intake.read(run(ONE, "a"))], pipeline.now)
    pipeline.settle()
    assert pipeline.context.store.scan(Table.LOCATIONS, limit=9)
    pipeline.ledger.transact(lambda transaction: removal.freeze(transaction, transaction.trace(ONE)))
    assert not pipeline.context.store.scan(Table.LOCATIONS, limit=9)


@pytest.mark.parametrize("remove", [removal.freeze, journal.forget])
def test_an_evaluation_whose_response_never_comes_leaves_nothing(tmp_path, remove):
    pipeline = Pipeline.in_folder(tmp_path)
    pipeline.processor.ingest([pipeline.context.intake.read(evaluation("a"))], pipeline.now)
    pipeline.settle()
    assert pipeline.context.store.scan(Table.LOCATIONS, limit=9)
    pipeline.ledger.transact(lambda transaction: remove(transaction, transaction.trace(waiting_trace("a"))))
    assert not pipeline.context.store.scan(Table.LOCATIONS, limit=9)
