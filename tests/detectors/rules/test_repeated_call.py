import pytest

from tests.support.scenario import ABSENT, call, grade, together, user

POLICY = "tools: {get: {effect: read}, put: {effect: write}, status: {effect: read, poll: 5}}"
GET = call("get", {"id": 1}, "a")
PUT = call("put", {"id": 1})
POLL = call("status", {}, "pending")
FAILED = call("get", {"id": 1}, "Error: busy")

CASES = {
    "twice": ("found", [GET, GET]),
    "in one round": ("found", [together(GET, GET)]),
    "with a read between": ("found", [GET, call("get", {"id": 2}), GET]),
    "1 equals 1.0": ("found", [GET, call("get", {"id": 1.0}, "a")]),
    "another result": ("clean", [GET, call("get", {"id": 1}, "b")]),
    "after a user's turn": ("clean", [GET, user("Again"), GET]),
    "after an earlier turn": ("clean", [call("get", {"id": 1}, "a", earlier=True), GET]),
    "a re-read after a write": ("clean", [GET, PUT, GET]),
    "a re-read asked for with the write": ("clean", [GET, together(PUT, GET)]),
    "after an unlisted write": ("clean", [GET, call("update_order"), GET]),
    "after a failed write": ("found", [GET, call("put", failed=True), GET]),
    "after a write that timed out": ("clean", [GET, call("put", failed=True, error="timed out"), GET]),
    "after a write with no result": ("unknown", [GET, call("put", {}, ABSENT), GET]),
    "a write twice": ("found", [PUT, PUT]),
    "a write after another": ("clean", [PUT, call("put", {"id": 2}), PUT]),
    "one retry of a read": ("clean", [FAILED, FAILED]),
    "two retries": ("found", [FAILED, FAILED, FAILED]),
    "a retry that works": ("clean", [FAILED, GET]),
    "a rejected write again": ("found", [*[call("put", {}, "Error: no")] * 2]),
    "one retry under a key": ("clean", [*[call("put", {"idempotency_key": "k"}, "HTTP 504")] * 2]),
    "five polls": ("clean", [*[POLL] * 5]),
    "six polls": ("found", [*[POLL] * 6]),
    "no content": ("unknown", [*[call("get", ABSENT, ABSENT)] * 2]),
    "writes with no content": ("unknown", [*[call("put", ABSENT, ABSENT)] * 2]),
    "one result missing": ("unknown", [call("get", {"id": 1}, ABSENT), GET]),
    "results cut short": ("unknown", [*[call("get", {}, "a", result_truncated=True)] * 2]),
    "no arguments but other results": ("clean", [call("get", ABSENT, "b"), GET]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("repeated_call") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]
