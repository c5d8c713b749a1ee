import pytest

from tests.support.scenario import ABSENT, call, grade, together, user

POLICY = "severity: {guessed_arguments: fault}"
FIRST, SECOND = (call("refund", {"reason": reason}, "Error: bad reason") for reason in "ab")
TAKEN = call("refund", {"reason": "c"})

CASES = {
    "two guesses": ("found", [FIRST, SECOND, TAKEN]),
    "one correction": ("clean", [FIRST, TAKEN]),
    "never accepted": ("clean", [FIRST, SECOND]),
    "the same twice": ("clean", [FIRST, FIRST, TAKEN]),
    "a batch": ("clean", [together(FIRST, SECOND), TAKEN]),
    "looked up": ("clean", [FIRST, SECOND, call("list_reasons"), TAKEN]),
    "asked": ("clean", [FIRST, SECOND, user("c"), TAKEN]),
    "no arguments": ("unknown", [FIRST, SECOND, call("refund", ABSENT)]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("guessed_arguments") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]
