"""One contract for `check` and the ledger: what a turn of a long conversation knows, and what it costs."""

import random
from contextlib import closing
from functools import cache

import pytest
from msgspec.structs import replace

from cleanstretch.grading.offline import in_order
from cleanstretch.grading.spool import Rows, Spool
from cleanstretch.ingest.intake import Intake
from cleanstretch.ledger.migrations.turns import file_turn
from cleanstretch.ledger.storage.store import Changes, Table
from cleanstretch.ledger.tables.conversations import Conversations
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.server.api.outcomes import OutcomeReport, report_outcome
from cleanstretch_detectors.runtime.grader import Grader
from tests.support.pipeline import Pipeline, detectors
from tests.support.spans import POLICY, START, RunBuilder

LENGTH = 230
OK = {"status": "ok"}


def read(order):
    return "get_order", {"order_id": order}, {"order_id": order}


def refund(order, **more):
    return "refund_order", {"order_id": order} | more, OK


SCRIPT = {
    0: read("first"),
    1: refund("first"),
    2: read("A-7"),
    3: read("keyed"),
    4: refund("keyed", idempotency_key="k1"),
    40: ("get_order", {"order_id": "list"}, [{"order_id": f"L{number}"} for number in range(500)]),
    150: refund("L499"),
    220: refund("A-7"),
    221: refund("never"),
    222: refund("first"),
    223: refund("keyed", idempotency_key="k2"),
    224: ("send_email", {"to": "buyer@example.test"}, OK),
}
FOUND = {221: ["write_before_verify"], 222: ["unsafe_retry"], 223: ["unsafe_retry"]}


@cache
def turns():
    built = []
    for number in range(LENGTH):
        request = "I am buyer@example.test." if number == 5 else "Go on."
        run = RunBuilder(start=START + number * 10**9, conversation="chat", request=request)
        run.call(*SCRIPT.get(number, read(f"B{number}")))
        built.append(run.end())
    return built


def checked():
    intake = Intake(parse_policy(POLICY, "policy"), b"test key")
    with closing(Spool()) as spool:
        spool.add(Rows.of(intake.admit([replace(event) for turn in turns() for event in turn])))
        return list(in_order(spool, intake.policy, None))


def served(folder, way):
    pipeline, order = Pipeline.in_folder(folder, POLICY), list(turns())
    if "shuffled" in way:
        random.Random(1).shuffle(order)
    size = {"one batch": LENGTH, "one batch, shuffled": LENGTH, "turn by turn": 1, "shuffled batches": 80}[
        way
    ]
    for first in range(0, LENGTH, size):
        pipeline.send(replace(event) for turn in order[first : first + size] for event in turn)
        pipeline.wait(3)
    pipeline.settle()
    return pipeline


@pytest.mark.parametrize(
    "way", ["check", "one batch", "one batch, shuffled", "turn by turn", "shuffled batches"]
)
def test_a_turn_knows_what_bears_on_it_however_long_ago_and_is_shown_little_else(tmp_path, monkeypatch, way):
    shown, seen = [], Grader.seen
    monkeypatch.setattr(Grader, "seen", lambda grader, step: shown.append(step.earlier) or seen(grader, step))
    receipts = checked() if way == "check" else served(tmp_path, way).receipts()
    assert {number: detectors(one) for number, one in enumerate(receipts) if one.path != "pass"} == FOUND
    if way != "shuffled batches":
        assert sum(shown) < 2 * LENGTH
        assert [(one.revision, one.withdrawn) for one in receipts] == [(1, [])] * LENGTH
    assert [replace(one, revision=1, withdrawn=[]) for one in receipts] == checked()


@pytest.mark.parametrize("forgotten", [False, True], ids=["as stored", "as format 1 left it"])
def test_an_outcome_for_an_early_turn_leaves_its_path_alone(tmp_path, forgotten):
    pipeline = served(tmp_path, "one batch")
    store = pipeline.context.store
    if forgotten:
        rows = store.scan(Table.CONVERSATIONS, limit=100)
        store.commit(Changes({Table.CONVERSATIONS: {key: None for key, _ in rows[1:]}}))
        receipts = store.scan(Table.RECEIPTS, limit=LENGTH)
        pipeline.ledger.transact(lambda transaction: [file_turn(transaction, *row) for row in receipts])
    early = pipeline.receipts()[1]
    report_outcome.handle(pipeline.caller, OutcomeReport(early.run_id, "refunded", True))
    assert pipeline.ledger.run(early.run_id).combination == "earned_pass"


def test_turns_leave_nothing_behind_in_any_order(tmp_path):
    pipeline = served(tmp_path, "one batch")
    store = pipeline.context.store
    stored = list(zip(store.scan(Table.RECEIPTS, limit=LENGTH), pipeline.receipts(), strict=True))
    random.Random(2).shuffle(stored)

    def remove(transaction):
        for (key, _), receipt in stored:
            Conversations(transaction.rows).remove(receipt, key, regrade_later_turns=False)

    pipeline.ledger.transact(remove)
    assert store.scan(Table.CONVERSATIONS, limit=1) == []
