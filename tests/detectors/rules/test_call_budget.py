import pytest

from tests.support.scenario import call, grade, spent, wait

POLICY = """
budget: {calls: 3, tokens: 100, duration: 1m}
jobs: {big: {budget: {calls: 9}}}
tools: {pay: {effect: write, max_calls: 1}}
"""
GET = call("get")

CASES = {
    "at every limit": ("clean", [spent(100), GET, GET, call("pay"), wait(56)]),
    "calls": ("found", [GET, GET, GET, GET]),
    "calls of one tool": ("found", [call("pay"), call("pay")]),
    "tokens": ("found", [spent(60), spent(41)]),
    "time": ("found", [spent(1), wait(60)]),
    "earlier turns are free": ("clean", [*[call("pay", earlier=True)] * 4, spent(1)]),
    "a count is missing": ("unknown", [spent(None), spent(1)]),
    "no model call": ("unknown", [GET]),
    "over in spite of a missing count": ("found", [spent(None), spent(101)]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("call_budget") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


def test_missing_tokens_matter_only_under_a_token_budget():
    assert grade("budget: {calls: 3}", spent(None), GET).path == "pass"


def test_a_job_replaces_only_what_it_sets():
    (finding,) = grade(POLICY, *[GET] * 9, spent(101), job="big").of("call_budget")
    assert "101 tokens" in finding.message


def test_a_transcript_cannot_be_timed():
    assert [gap.cause for gap in grade(POLICY, spent(1), wait(99), start=0).unchecked] == ["no_clock"]
