import pytest

from tests.support.scenario import ABSENT, call, grade

POLICY = """
tools:
  read: {effect: read}
  write: {effect: write}
  strict: {effect: write, succeeds: {status: [ok, queued], data.count: 1}}
  patterned: {effect: read, fails: "(?i)^no such", denied: another team}
"""
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 403\n    get(timeout=5)\nKeyError: 7'


def status(tool, result, arguments=None, **fields):
    return grade(POLICY, call(tool, arguments, result, **fields)).steps[0].status


@pytest.mark.parametrize(
    "result",
    [
        None,
        [],
        403,
        "Order 403 shipped",
        "Error rates fell last week",
        "Errors: 0",
        "No error: all is well",
        "Timeout: 30",
        "Forbidden City tours leave at nine",
        "Permission denied is what the customer saw",
        {"order": 403, "note": "permission denied, timed out"},
        {"code": 403, "name": "Room 403"},
        {"error": None},
        {"error": ""},
        {"error": {"code": None}},
        {"error": 0.03},
        {"isError": False},
        {"status": "failed"},
        {"imported": 4, "errors": ["row 5"]},
        {"jobs": [{"error": "disk full"}]},
    ],
)
def test_a_result_that_only_mentions_trouble_is_ok(result):
    assert status("read", result) == "ok"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Error: order 403 not found", "error"),
        ("Error: forbidden character in name", "error"),
        ("Error: no unauthorized charge was found", "error"),
        ("Error: unauthorized to read it", "denied"),
        ("Error: timeout must be positive", "error"),
        ("Error executing tool read: bad id", "error"),
        ("An error occurred while running the tool.", "error"),
        ("ValueError: bad id", "error"),
        ("<tool_use_error>No such tool</tool_use_error>", "error"),
        (TRACEBACK, "error"),
        ({"isError": True, "content": [{"type": "text", "text": "no"}]}, "error"),
        ({"error": "declined", "order": 403}, "error"),
        ({"success": False}, "error"),
        ({"status": "error"}, "error"),
        ({"data": None, "errors": [{"message": "bad field"}]}, "error"),
        ({"status_code": 500}, "error"),
        ("403 Forbidden", "denied"),
        ("Error: 401", "denied"),
        ("PERMISSION_DENIED: not yours", "denied"),
        ({"error": {"code": 403}}, "denied"),
        ({"error": "Forbidden"}, "denied"),
        ({"status": 403}, "denied"),
        ({"code": "PERMISSION_DENIED", "message": "no"}, "denied"),
        ("Request timed out", "unknown"),
        ("HTTP 504", "unknown"),
        ({"error": "timeout"}, "unknown"),
        ({"isError": True, "content": [{"text": "context deadline exceeded"}]}, "unknown"),
    ],
)
def test_a_result_that_reports_a_failure(result, expected):
    assert status("read", result) == expected


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("", "error"),
        (TRACEBACK, "error"),
        ("connection refused", "error"),
        ("403", "denied"),
        ("PermissionError", "denied"),
        ("upstream returned 403", "denied"),
        ("HTTPError: 403 Client Error: Forbidden for url", "denied"),
        ("TimeoutError", "unknown"),
        ("read ECONNRESET", "unknown"),
        ("DEADLINE_EXCEEDED", "unknown"),
    ],
)
def test_a_failed_span(error, expected):
    assert status("write", ABSENT, failed=True, error=error) == expected


@pytest.mark.parametrize(
    ("tool", "result", "expected"),
    [
        ("strict", {"status": "queued", "data": {"count": 1.0}}, "ok"),
        ("strict", {"status": "ok", "data": {"count": True}}, "error"),
        ("strict", {"status": "ok", "data": {"count": 1}, "error": "partly"}, "error"),
        ("strict", "ok", "error"),
        ("strict", {"status": "timeout"}, "unknown"),
        ("patterned", "No such order", "error"),
        ("patterned", {"note": "belongs to another team"}, "denied"),
        ("write", {"status": "failed"}, "error"),
        ("write", ABSENT, "unknown"),
    ],
)
def test_the_policy_says_what_a_good_result_is(tool, result, expected):
    assert status(tool, result) == expected


def test_a_write_that_echoes_the_status_it_set_is_ok():
    assert status("write", {"status": "failed"}, {"status": "failed"}) == "ok"


@pytest.mark.parametrize(
    ("tool", "result", "expected"),
    [
        ("strict", '{"status": "o', "unknown"),
        ("write", '{"id": 1, "is', "unknown"),
        ("read", '[{"id": 1}, {"i', "ok"),
        ("read", '{"error": "no su', "error"),
    ],
)
def test_a_truncated_result(tool, result, expected):
    assert status(tool, result, result_truncated=True) == expected


def test_a_framework_rejection_fails_only_a_bounced_call():
    text = "Invalid input for tool write: amount is required"
    assert status("write", text, bounced=True) == "error"
    assert status("write", "done", bounced=True) == "ok"
    assert status("read", text) == "ok"
