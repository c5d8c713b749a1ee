import pytest

from tests.support.scenario import call, grade

LISTED = {"tools": {"get_*": {"effect": "read"}, "refund": {"effect": "write"}}}
JOBS = LISTED | {"jobs": {"lookup": {"tools": ["get_*"]}}}


@pytest.mark.parametrize(
    ("policy", "job", "tool", "expected"),
    [
        ({"only_listed_tools": True}, "", "delete", []),
        (LISTED, "", "shop-get_order", []),
        (LISTED, "", "delete", ["note"]),
        (LISTED | {"only_listed_tools": True}, "", "delete", ["line"]),
        (JOBS, "lookup", "mcp__shop__get_order", []),
        (JOBS, "lookup", "refund", ["line"]),
        (JOBS, "other", "refund", []),
        (JOBS, "other", "delete", ["note"]),
    ],
)
def test_one_finding_for_each_tool(policy, job, tool, expected):
    graded = grade(policy, call(tool, {"n": 1}), call(tool, {"n": 2}), job=job)
    assert [finding.severity for finding in graded.of("unlisted_tool")] == expected
