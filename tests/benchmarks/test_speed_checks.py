"""The speed benchmarks refuse a figure whose work was not done. Nothing here is timed."""

from collections import Counter
from contextlib import closing, nullcontext
from dataclasses import replace

import pytest

from benchmarks.speed import __main__ as command
from benchmarks.speed import floor, grading, kills, latency
from benchmarks.speed.checks import WorkNotDoneError, require
from benchmarks.speed.report import Table, Target
from benchmarks.speed.serving import Server, export
from benchmarks.speed.stories import ABSENCE, PROOF, WASTE
from benchmarks.speed.workload import SDK_BATCH, Request, bytes_per_span, concurrent_runs, wave_of
from tests.support.server import eventually

WAVE = wave_of(concurrent_runs(0))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("speed"), "--close-grace", "200ms") as served:
        served.send([WAVE])
        eventually(lambda: not served.metric("cleanstretch_open_traces"))
        yield served


def test_the_workload_is_as_the_docs_state():
    assert WAVE.work.paths == {"pass": 91, "fail": 9}
    assert WAVE.work.findings == {PROOF: 3, ABSENCE: 3, WASTE: 3}
    assert {request.spans for request in WAVE.requests[:-1]} == {SDK_BATCH}
    assert 450 < bytes_per_span([WAVE]) < 550
    assert 2700 < bytes_per_span([wave_of(concurrent_runs(0, history=True))]) < 3300


def test_a_server_that_did_the_work_passes(server):
    server.require_work(WAVE.work)
    kills.require_counted_once(server, WAVE.work)
    assert kills.lost_spans(server.data, WAVE.requests) == 0


@pytest.mark.parametrize(
    "other",
    [
        {"spans": WAVE.work.spans + 1},
        {"paths": WAVE.work.paths + Counter(["pass"])},
        {"findings": WAVE.work.findings + Counter([PROOF])},
    ],
    ids=lambda other: next(iter(other)),
)
def test_one_missing_span_run_or_finding_fails(server, other):
    with pytest.raises(WorkNotDoneError):
        server.require_work(replace(WAVE.work, **other))


def test_a_run_counted_once_too_often_fails(server):
    with pytest.raises(WorkNotDoneError, match="runs counted"):
        kills.require_counted_once(server, replace(WAVE.work, paths=WAVE.work.paths - Counter(["pass"])))


def test_runs_that_a_late_request_revises_still_count_once(tmp_path):
    late, *others = WAVE.requests
    with Server(tmp_path, "--close-grace", "200ms") as served:
        for requests in (others, [late]):
            served.send([WAVE._replace(requests=requests)])
            eventually(lambda: not served.metric("cleanstretch_open_traces"))
        assert served.work().paths["fail"] > WAVE.work.paths["fail"]
        kills.require_counted_once(served, WAVE.work)


def test_spans_that_the_journal_lacks_are_lost(server):
    unsent = wave_of(concurrent_runs(1)).requests[0]
    assert kills.lost_spans(server.data, [*WAVE.requests, unsent]) == unsent.spans


def test_a_refused_request_fails(server):
    with pytest.raises(WorkNotDoneError, match="found 400"):
        export(server.otlp_http, Request(b"\xff", 1))


def test_only_a_finding_in_the_ledger_counts_as_raised(tmp_path):
    planted = [offence for request in WAVE.requests for offence in request.offences]
    with closing(floor.InProcess(tmp_path)) as pipeline:
        assert latency.raised_among(pipeline.context.ledger, planted) == []
        pipeline.send(WAVE.requests)
        pipeline.settle()
        assert latency.raised_among(pipeline.context.ledger, [*planted, (planted[0][0], "loop")]) == planted


def test_runs_that_never_close_fail():
    cut_short = WAVE._replace(requests=WAVE.requests[:-1])
    with pytest.raises(WorkNotDoneError, match="verdicts"):
        floor.microseconds_by_step([cut_short, cut_short])


@pytest.mark.parametrize(("calls", "loop", "complaint"), [(299, True, "calls"), (300, False, "planted loop")])
def test_a_peer_that_skips_calls_or_misses_the_loop_fails(monkeypatch, calls, loop, complaint):
    lazy = nullcontext(lambda line: grading.Graded(1.0, 1.0, calls, loop))
    monkeypatch.setattr(grading, "_peer_grader", lambda peer: lazy)
    with pytest.raises(WorkNotDoneError, match=f"tracelint.*{complaint}|{complaint}.*tracelint"):
        grading.beside_peers(0.01)


@pytest.mark.parametrize(
    ("benchmark", "status", "printed"),
    [
        (lambda _: Table("T", ["A"], [[1]], [Target("M", 3.0, "x", 3, True)]), 0, "| at least 3x | yes |"),
        (lambda _: Table("T", ["A"], [[1]], [Target("M", 3.0, "x", 2)]), 1, "| at most 2x | **no** |"),
        (lambda _: require(False, "nothing was stored"), 1, "FAILED: nothing was stored"),
    ],
)
def test_the_exit_status_tells_of_missed_targets_and_undone_work(
    monkeypatch, capsys, benchmark, status, printed
):
    monkeypatch.setattr(command, "BENCHMARKS", {"one": benchmark})
    monkeypatch.setattr("sys.argv", ["speed"])
    assert command.main() == status
    assert printed in "".join(capsys.readouterr())
