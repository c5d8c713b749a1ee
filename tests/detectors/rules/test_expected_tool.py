import pytest

from tests.support.scenario import call, grade

POLICY = "{expected_tools: ['search_*'], jobs: {refunds: {expected_tools: [get_order]}}}"

CASES = {
    "called": ("clean", [call("mcp__kb__search_policy")]),
    "never called": ("found", [call("get_order")]),
    "called in an earlier turn": ("clean", [call("search_policy", earlier=True)]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("expected_tool") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


def test_a_job_adds_its_own():
    graded = grade(POLICY, call("search_policy"), job="refunds")
    assert ([finding.tool for finding in graded.findings], graded.path) == (["get_order"], "pass")


def test_an_incomplete_run_is_not_judged():
    assert grade(POLICY, complete=False).findings == []
