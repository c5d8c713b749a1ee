import pytest

from tests.support.scenario import ABSENT, call, grade, together, user

POLICY = "tools: {get: {effect: read}, put: {effect: write}, status: {effect: read, poll: 5}}"
GET = call("get", {"id": 1}, "a")
PUT = call("put", {"id": 1})
POLL = call("status", {}, "pending")

CASES = {
    "twice": ("clean", [GET, GET]),
    "three times": ("found", [GET, GET, GET]),
    "across a user's turn": ("clean", [GET, GET, user("Again"), GET]),
    "a cycle with a write": ("found", [GET, PUT, GET, PUT, GET, PUT]),
    "a cycle of eight": ("found", [call("get", {"id": n % 8}) for n in range(24)]),
    "a cycle of nine": ("clean", [call("get", {"id": n % 9}) for n in range(40)]),
    "a shuffled round twice": ("clean", [together(GET, PUT), together(PUT, GET), GET]),
    "a shuffled round three times": ("found", [together(GET, PUT), together(PUT, GET), together(GET, PUT)]),
    "paging": ("clean", [call("get", {"page": n}, []) for n in range(20)]),
    "polling that moves": ("clean", [call("get", {}, n) for n in range(20)]),
    "the same steps over many files": (
        "clean",
        [step for n in range(9) for step in (call("put", {"file": n}), GET)],
    ),
    "polls within the allowance": ("clean", [POLL, POLL, POLL, POLL, POLL]),
    "a wait between polls": ("clean", [*[POLL, call("sleep")] * 5]),
    "the same error": ("found", [*[call("get", {}, ABSENT, failed=True, error="boom")] * 3]),
    "no content": ("unknown", [*[call("get", ABSENT, ABSENT)] * 3]),
    "no results": ("unknown", [*[call("get", {}, ABSENT)] * 3]),
    "no results but other arguments": ("clean", [call("get", {"page": n}, ABSENT) for n in range(5)]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("loop") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


def test_a_three_step_cycle_is_found_as_its_third_lap_ends():
    graded = grade("", *[call(tool) for tool in "abc" * 10])
    (finding,) = graded.of("loop")
    assert (9, "loop") in graded.live
    assert finding.steps == list(range(30))
    assert finding.message.startswith("a → b → c came round 10 times")


def test_endless_polling_of_a_pollable_tool_is_one_finding_mid_run():
    graded = grade(POLICY, *[POLL] * 1535)
    assert sorted(graded.live) == [(6, "loop"), (6, "repeated_call")]
    assert [finding.steps for finding in graded.findings] == [list(range(1535))] * 2


def test_a_run_that_used_up_its_steps():
    assert grade(POLICY, GET, exhausted=True).failures == ["loop"]
