"""Two processors on one ledger, as the workers of `serve` are."""

import pytest

from cleanstretch.grading.engine import Timing, TurnOrder
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.processor import Processor
from tests.support import pauses
from tests.support.pipeline import Pipeline, detectors
from tests.support.spans import POLICY, READ, REFUND, START, RunBuilder


class Pair:
    def __init__(self, folder, policy=POLICY, ordered=True):
        self.pipeline = Pipeline.in_folder(folder, policy)
        self.orders = [TurnOrder([1]), TurnOrder([0])]
        self.processors = [
            Processor(self.pipeline.ledger, Timing(), 0, order=order if ordered else None)
            for order in self.orders
        ]

    def send(self, to, events):
        self.processors[to].ingest([self.pipeline.context.intake.admit(list(events))], self.pipeline.now)

    def wait(self, seconds, awake=(1, 0)):
        """The second processor goes first, so it would close its turns before the earlier ones."""
        for _ in range(round(seconds * 10)):
            now = self.pipeline.now = self.pipeline.now + 0.1
            for one in awake:
                self.processors[one].advance(now)
                for wait in self.orders[one].take_questions():
                    self.orders[1 - one].asked(one, wait)
                for wait in self.orders[one].take_answers().get(1 - one, ()):
                    if self.orders[1 - one].answered(one, wait, now):
                        self.processors[1 - one].wake(wait.trace_id)

    def paths(self):
        return [(run.path, run.revision) for run in self.pipeline.receipts()]


def turn(number, call):
    run = RunBuilder(start=START + number * 10**9, conversation="chat")
    run.call(*call)
    return run.end()


@pytest.mark.parametrize(("ordered", "false_alarms"), [(True, 0), (False, 1)])
def test_a_write_waits_for_the_turn_with_its_read(tmp_path, ordered, false_alarms):
    pair = Pair(tmp_path, ordered=ordered)
    pair.send(0, turn(0, READ))
    pair.send(1, turn(1, REFUND))
    pair.wait(3)
    assert pair.paths() == [("pass", 1), ("pass", 1 + false_alarms)]
    assert sum(pair.pipeline.counts(catalog.FINDINGS).values()) == false_alarms


def test_a_run_that_is_still_going_waits_for_a_worker_that_is_behind(tmp_path):
    pair = Pair(tmp_path)
    pair.send(0, turn(0, READ))
    pair.send(1, turn(1, REFUND)[:-2])
    pair.wait(5, awake=[1])
    pair.wait(15)
    assert (pair.paths(), pair.pipeline.counts(catalog.FINDINGS)) == ([("pass", 1)], {})


def test_a_true_finding_is_not_delayed(tmp_path):
    pair = Pair(tmp_path)
    pair.send(1, turn(1, REFUND))
    pair.send(0, turn(2, READ))
    pair.wait(2.2)
    assert detectors(pair.pipeline.receipts()[0]) == ["write_before_verify"]


@pytest.mark.parametrize(("call", "seconds"), [(READ, 3), (REFUND, 12)])
def test_a_worker_that_never_answers_delays_a_turn_only_so_long(tmp_path, call, seconds):
    pair = Pair(tmp_path)
    pair.send(1, turn(1, call))
    pair.wait(seconds - 0.2, awake=[1])
    assert pair.paths() == []
    pair.wait(0.5, awake=[1])
    assert len(pair.paths()) == 1


@pytest.mark.parametrize("conversation", ["chat", ""])
def test_the_halves_of_a_paused_task_are_joined_at_once(tmp_path, conversation):
    paused = pauses.pause(pauses.refund(), conversation=conversation)
    resumed = pauses.resume(paused, "approved")
    pauses.runs(resumed, pauses.refund())
    pair = Pair(tmp_path, pauses.POLICY)
    pair.send(0, paused.events)
    pair.send(1, resumed.end())
    pair.wait(3)
    second = pair.pipeline.ledger.run(resumed.run_id)
    assert (second.resumes, second.path, second.revision) == (paused.run_id, "pass", 1)
