"""Whether a run costs more for the runs around it: in one conversation, or in one trace."""

import time
from contextlib import closing
from statistics import median

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.speed.checks import require_equal
from benchmarks.speed.floor import InProcess
from benchmarks.speed.report import Table, Target, times
from benchmarks.speed.serving import scratch
from benchmarks.speed.stories import POLICY, support_story
from benchmarks.speed.workload import Emitted, requests_of, spans_of
from cleanstretch.grading.offline import grade
from cleanstretch.model.policy.loader import load_policy
from cleanstretch.server.api.operation import Caller
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome

_SIZES, _ROUNDS = (100, 1000), 3
_OUTCOMES = 100
_FAILING_PERIOD = 10
_MINUTE = 60 * 10**9
_TRACE, _JOB = b"t" * 16, b"j" * 8


def _runs(count):
    first = time.time_ns() - (count + 1) * _MINUTE
    return [spans_of(support_story(number), number, first + number * _MINUTE) for number in range(count)]


def _requests(runs):
    return requests_of([one for run in runs for one in run])


def _turns(count, together):
    """No input shows the history, so every turn has to find the earlier ones in the ledger."""
    runs = _runs(count)
    for one in (one for run in runs for one in run) if together else ():
        one.span.attributes.add(key="gen_ai.conversation.id").value.string_value = "chat"
    return _requests(runs)


def _verdicts(receipts):
    return sorted((receipt.run_id, receipt.path) for receipt in receipts)


def _served_turns(folder, count, together):
    with closing(InProcess(folder)) as pipeline:
        pipeline.send(_turns(count, together))
        pipeline.settle()
        return pipeline.spent.total() / count, _verdicts(pipeline.receipts())


def _checked_turns(folder, count, together):
    path, policy = folder / "turns.pb", load_policy(POLICY)
    path.write_bytes(b"".join(request.body for request in _turns(count, together)))
    before = time.process_time()
    receipts = list(grade(path, policy))
    return (time.process_time() - before) / count, _verdicts(receipts)


def _outcomes(folder, count, together):
    runs = _runs(count)
    if together:
        for run in runs:
            run[-1].span.parent_span_id = _JOB
            for one in run:
                one.span.trace_id = _TRACE
        began, ended = runs[0][-1].span.start_time_unix_nano, runs[-1][-1].span.end_time_unix_nano
        job = Span(
            trace_id=_TRACE, span_id=_JOB, name="job", start_time_unix_nano=began, end_time_unix_nano=ended
        )
        runs.append([Emitted(job)])
    with closing(InProcess(folder)) as pipeline:
        pipeline.send(_requests(runs))
        pipeline.settle()
        chosen = [receipt.run_id for receipt in pipeline.receipts()][:: max(count // _OUTCOMES, 1)]
        caller, before = Caller(pipeline.context), time.process_time()
        for number, run_id in enumerate(chosen):
            report = OutcomeReport(run_id, "refunded", number % _FAILING_PERIOD > 0, tool="refund_order")
            report_outcome.handle(caller, report)
        seconds = (time.process_time() - before) / len(chosen)
        return seconds, [(receipt.path, receipt.outcome) for receipt in pipeline.receipts()]


_WAYS = {
    "Turns of one conversation, `serve`": _served_turns,
    "Turns of one conversation, `check`": _checked_turns,
    "Outcomes in one trace": _outcomes,
}


def _milliseconds(way, count):
    costs, verdicts = [], []
    for together in (False, True):
        with scratch() as folder:
            seconds, found = way(folder, count, together)
        costs.append(1000 * seconds)
        verdicts.append(found)
    require_equal("runs", len(verdicts[0]), count)
    require_equal("verdicts, together and apart", *verdicts)
    return costs


def neighbours(scale):
    """Turns of one conversation, and outcomes in a crowded trace, against separate runs."""
    rows, targets = [], []
    for name, way in _WAYS.items():
        for count in (max(20, round(size * scale)) for size in _SIZES):
            rounds = [_milliseconds(way, count) for _ in range(_ROUNDS if count <= _SIZES[0] else 1)]
            apart, together = map(median, zip(*rounds, strict=True))
            rows.append([name, count, apart, together, times(together / apart)])
            targets.append(Target(f"{name}, against separate runs, at {count:,}", together / apart, "x", 2))
    return Table(
        "CPU milliseconds for each, among neighbours",
        ["Each of", "Runs", "Apart", "Together", "Ratio"],
        rows,
        targets,
    )
