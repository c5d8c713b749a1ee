"""Earlier turns from the ledger, for runs whose model input shows none."""

from itertools import permutations

import pytest
from msgspec.structs import replace

from tests.support.pipeline import Pipeline, detectors
from tests.support.spans import POLICY, READ, REFUND, START, RunBuilder

MINUTE = 60 * 10**9


def turn(minute, *calls, conversation="chat-1", request="Go on.", paused=False, **options):
    run = RunBuilder(start=START + minute * MINUTE, conversation=conversation, request=request, **options)
    for call in calls:
        run.call(*call, paused=paused, failed=paused)
    return run.end(None, paused=True, failed=True) if paused else run.end()


def receipts_of(folder, turns, policy=POLICY, together=False):
    pipeline = Pipeline.in_folder(folder, policy)
    for events in turns:
        pipeline.send(map(replace, events))
        if not together:
            pipeline.settle()
    pipeline.settle()
    return [replace(receipt, revision=1, withdrawn=[]) for receipt in pipeline.receipts()]


@pytest.mark.parametrize("together", [False, True])
def test_reads_recipients_and_irreversible_calls_count_across_turns_in_any_order(tmp_path, together):
    mail = ("send_email", {"to": "buyer@example.test"}, {"status": "ok"})
    turns = [turn(0, READ, request="I am buyer@example.test."), turn(1, REFUND, mail), turn(2, REFUND)]
    results = [
        receipts_of(tmp_path / str(number), order, together=together)
        for number, order in enumerate(permutations(turns))
    ]
    assert [detectors(receipt) for receipt in results[0]] == [[], [], ["unsafe_retry"]]
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("elsewhere", [{"conversation": "chat-2"}, {"environment": "staging"}])
def test_a_read_elsewhere_verifies_nothing(tmp_path, elsewhere):
    receipts = receipts_of(tmp_path, [turn(0, READ, **elsewhere), turn(1, REFUND)])
    assert detectors(receipts[1]) == ["write_before_verify"]


@pytest.mark.parametrize(("minutes", "found"), [(9, []), (11, ["write_before_verify"])])
def test_a_remembered_read_stays_good_for_max_age(tmp_path, minutes, found):
    policy = POLICY.replace("match: [order_id]", "match: [order_id], max_age: 10m")
    assert detectors(receipts_of(tmp_path, [turn(0, READ), turn(minutes, REFUND)], policy)[1]) == found


def test_a_call_resumed_in_a_new_trace_after_a_pause_is_no_retry(tmp_path):
    receipts = receipts_of(tmp_path, [turn(0, READ), turn(1, REFUND, paused=True), turn(2, REFUND)])
    assert [(receipt.path, receipt.crashed) for receipt in receipts] == [("pass", False)] * 3
