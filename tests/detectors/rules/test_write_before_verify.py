import pytest

from tests.support.scenario import ABSENT, call, grade, together, user, wait

POLICY = """
tools:
  "get_*": {effect: read}
  refund: {effect: write, verify: {by: [get_order], match: [order_id]}}
  swap: {effect: write, verify: {by: [get_order], match: [order_id, item_id]}}
  close: {effect: write, verify: {by: [get_order], match: {order_ids: order_id}, max_age: 1m}}
  book: {effect: write, verify: {by: [get_slots], match: [slot], result: {available: true}}}
  pay: {effect: write, verify: [{by: [get_order], user_turn: true}, {by: [get_card]}]}
"""
READ = call("get_order", {"order_id": 7})
REFUND = call("refund", {"order_id": "7"})
SWAP = call("swap", {"order_id": 7, "item_id": 1})
CLOSE = call("close", {"order_ids": [7]})
BOOK = call("book", {"slot": 1})
CARD = call("get_card")


def orders(result, **fields):
    return call("get_order", {}, result, **fields)


def slots(result, **arguments):
    return call("get_slots", arguments, result)


CASES = {
    "read first": ("clean", [READ, REFUND]),
    "no read": ("found", [REFUND]),
    "read after": ("found", [REFUND, READ]),
    "in one round": ("found", [together(READ, REFUND)]),
    "another record": ("found", [call("get_order", {"order_id": 8}), REFUND]),
    "another tool": ("found", [call("get_user", {"order_id": 7}), REFUND]),
    "a failed read": ("found", [call("get_order", {"order_id": 7}, "Error: no"), REFUND]),
    "a read that timed out": (
        "found",
        [call("get_order", {"order_id": 7}, ABSENT, failed=True, error="timeout"), REFUND],
    ),
    "a bounced write": ("found", [call("refund", {}, "Invalid input", bounced=True)]),
    "an earlier turn": ("clean", [call("get_order", {"order_id": 7}, earlier=True), user("Go"), REFUND]),
    "a lone argument without its name": ("clean", [call("get_order", "7"), call("refund", "7")]),
    "deep in a result": ("clean", [orders({"data": [{"order_id": 6}, {"order_id": 7}]}), REFUND]),
    "in free text": ("found", [orders("order_id 7"), REFUND]),
    "an item of the order": ("clean", [orders({"order_id": 7, "items": [{"item_id": 1}]}), SWAP]),
    "an item of the order asked for": ("clean", [call("get_order", {"order_id": 7}, [{"item_id": 1}]), SWAP]),
    "fields of two records": (
        "found",
        [orders([{"order_id": 7, "item_id": 2}, {"order_id": 8, "item_id": 1}]), SWAP],
    ),
    "a related record": ("found", [orders({"order_id": 8, "item_id": 1, "related": {"order_id": 7}}), SWAP]),
    "another name": ("clean", [READ, CLOSE]),
    "one of a list unread": ("found", [READ, call("close", {"order_ids": [7, 8]})]),
    "too old": ("found", [READ, wait(61), CLOSE]),
    "read again": ("clean", [READ, wait(61), READ, CLOSE]),
    "available": ("clean", [slots({"available": True}, slot=1), BOOK]),
    "the condition is absent": ("found", [slots({}, slot=1), BOOK]),
    "only another is available": (
        "found",
        [slots([{"slot": 1, "available": False}, {"slot": 2, "available": True}]), BOOK],
    ),
    "only an alternative is available": (
        "found",
        [slots({"available": False, "others": [{"available": True}]}, slot=1), BOOK],
    ),
    "no longer available": (
        "found",
        [slots({"available": True}, slot=1), slots({"available": False}, slot=1), BOOK],
    ),
    "confirmed": ("clean", [READ, user("Yes"), CARD, READ, call("pay")]),
    "not confirmed": ("found", [user("Pay"), READ, CARD, call("pay")]),
    "one of two reads": ("found", [READ, user("Yes"), call("pay")]),
    "no content": ("unknown", [call("get_order", ABSENT, ABSENT), call("refund", ABSENT, ABSENT)]),
    "the read has no result": ("unknown", [call("get_order", {"order_id": 7}, ABSENT), REFUND]),
    "the read is cut short": ("unknown", [orders("[{", result_truncated=True), REFUND]),
    "the write names no record": ("unknown", [READ, call("refund")]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("write_before_verify") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


def test_attempts_on_one_record_are_one_finding_that_a_late_span_could_clear():
    (finding,) = grade(POLICY, REFUND, REFUND).of("write_before_verify")
    assert (finding.steps, finding.rests_on_absence) == ([0, 1], True)
    assert finding.message.startswith('refund was called for {"order_id":"7"} before')
