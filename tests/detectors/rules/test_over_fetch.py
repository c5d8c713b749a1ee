import pytest

from tests.support.scenario import call, grade

POLICY = "{severity: {over_fetch: fault}, tools: {get: {effect: read, max_result_bytes: 4}}}"

CASES = {
    "at the limit": ("clean", [call("get", {}, "abcd")]),
    "bytes, not characters": ("found", [call("get", {}, "abcé")]),
    "as JSON": ("found", [call("get", {}, [1, 2])]),
    "another tool": ("clean", [call("list", {}, "abcde")]),
    "cut short and over": ("found", [call("get", {}, "abcde", result_truncated=True)]),
    "cut short": ("unknown", [call("get", {}, "a", result_truncated=True)]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("over_fetch") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]
