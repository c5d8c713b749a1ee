"""One worker, given its orders by the test."""

import time

import pytest

from cleanstretch.grading.engine import Timing
from cleanstretch.server.single import worker
from cleanstretch.server.single.messages import ExpectResends, Part, Stop
from tests.support.exports import POLICY, refund_request
from tests.support.otlp_requests import as_json
from tests.support.pipeline import Pipeline


def part(number, waited=-1000):
    body = as_json(refund_request(number, blind=True))
    return Part(number, 0, body, "traces", "json", time.monotonic() - waited)


def run(pipeline, orders):
    inbox, reports = worker.Inbox(), []
    for order in orders:
        inbox.put([order])
    worker.Worker(pipeline.context, Timing(close_grace=0, reorder_grace=1000), inbox, reports.append).run()
    return [report.results for report in reports if report.results]


def test_requests_that_wait_share_a_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_GROUP_SECONDS", 1000)
    pipeline = Pipeline.in_folder(tmp_path, POLICY)
    [results] = run(pipeline, [*map(part, range(1, 21)), Stop()])
    assert [(result.number, result.error) for result in results] == [(at, "") for at in range(1, 21)]
    assert len(pipeline.receipts()) == 20


@pytest.mark.parametrize(
    ("seconds", "refusal"),
    [(1000, lambda: part(3, waited=60)), (0, ExpectResends)],
    ids=["here", "elsewhere"],
)
def test_no_run_closes_on_an_absence_just_after_a_refusal(tmp_path, monkeypatch, seconds, refusal):
    monkeypatch.setattr(worker, "_GROUP_SECONDS", seconds)
    pipeline = Pipeline.in_folder(tmp_path, POLICY)
    run(pipeline, [part(1), part(2), refusal(), Stop()])
    assert pipeline.receipts() == []
