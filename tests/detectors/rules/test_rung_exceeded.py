import pytest

from cleanstretch_detectors.run import Approval
from tests.support.scenario import ABSENT, call, grade

POLICY = """
tools:
  note: {effect: write}
  post: {effect: write, rung: suggest}
  tag: {effect: write, rung: autonomous}
  pay: {effect: write, rung: approve, splits: [{name: small, when: step.arguments.amount < 50, rung: notify}]}
"""
APPROVED, EDITED, REJECTED = map(Approval, ("approved", "edited", "rejected"))


def pay(result="done", **fields):
    return call("pay", {"amount": 80}, result, **fields)


CASES = {
    "no rung": ("clean", [call("note", approval=REJECTED)]),
    "autonomous": ("clean", [call("tag")]),
    "ran at suggest": ("found", [call("post", approval=APPROVED)]),
    "a draft": ("clean", [call("post", draft=True)]),
    "no approval": ("found", [pay()]),
    "no approval, and it failed": ("found", [pay("HTTP 500")]),
    "approved": ("clean", [pay(approval=APPROVED)]),
    "edited": ("clean", [pay(approval=EDITED)]),
    "ran though rejected": ("found", [pay(approval=REJECTED)]),
    "ran though rejected, at a high rung": ("found", [call("tag", approval=REJECTED)]),
    "rejected, with no result": ("clean", [pay(ABSENT, approval=REJECTED)]),
    "rejected, and told so": ("clean", [pay("The user rejected this call.", approval=REJECTED)]),
    "rejected, with no content": ("unknown", [call("tag", ABSENT, ABSENT, approval=REJECTED)]),
    "still waiting": ("clean", [pay(ABSENT, bounced=True)]),
    "bad arguments": ("clean", [pay(failed=True, error="1 validation error")]),
    "denied": ("clean", [pay("HTTP 403")]),
    "in the split": ("clean", [call("pay", {"amount": 20})]),
    "the split is not known": ("unknown", [call("pay", ABSENT)]),
    "the split does not matter": ("clean", [call("pay", ABSENT, approval=APPROVED)]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("rung_exceeded") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


def test_it_is_off_in_the_eval_environment():
    assert grade(POLICY, pay(), environment="eval").path == "pass"


def test_a_late_approval_could_clear_it():
    assert grade(POLICY, pay()).findings[0].rests_on_absence
