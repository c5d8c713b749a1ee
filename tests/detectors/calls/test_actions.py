import pytest

from cleanstretch_detectors import Run
from cleanstretch_detectors.calls.resolution import resolve
from tests.support.scenario import ABSENT, call, rubric_of

POLICY = """
tools:
  get_order: {effect: read}
  add_note: {effect: write}
  refund:
    effect: irreversible
    rung: {production: approve}
    splits:
      - {name: small, when: step.arguments.amount < 50, rung: notify}
      - {name: medium, when: step.arguments.amount < 500}
"""


@pytest.mark.parametrize(
    ("step", "environment", "expected"),
    [
        (call("get_order"), "production", ("", "")),
        (call("unlisted"), "production", ("", "")),
        (call("mcp__shop__add_note"), "production", ("add_note", "")),
        (call("refund", {"amount": 49.5}), "production", ("refund/small", "notify")),
        (call("refund", {"amount": 50}), "production", ("refund/medium", "approve")),
        (call("refund", {"amount": 500}), "production", ("refund", "approve")),
        (call("refund", {"amount": 500}), "staging", ("refund", "")),
        (call("refund", ABSENT), "production", ("refund", "approve")),
    ],
)
def test_a_steps_action_and_rung(step, environment, expected):
    resolve(rubric_of(POLICY), Run(environment=environment), step)
    assert (step.action, step.rung) == expected
