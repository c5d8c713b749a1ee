import pytest

from tests.support.dialects import read_span, read_tool


def raised(kind, message=""):
    return [("exception", {"exception.type": kind, "exception.message": message})]


@pytest.mark.parametrize(
    ("attributes", "options", "error"),
    [
        ({}, {"failed": True}, ""),
        (
            {},
            {"failed": True, "status_message": "timed out\nTraceback (most recent call last):\n  x"},
            "timed out",
        ),
        (
            {},
            {"failed": True, "status_message": "Traceback (most recent call last):\n  x\nOops: 403"},
            "Oops: 403",
        ),
        ({}, {"events": raised("TimeoutError", "after 5 s")}, "TimeoutError: after 5 s"),
        ({"error.type": "timeout"}, {}, "timeout"),
        ({"error.type": "_OTHER", "http.response.status_code": 403}, {}, "(HTTP 403)"),
        ({"error.type": "TOOL_ERROR", "gen_ai.tool.call.result": "timed out"}, {}, "TOOL_ERROR: timed out"),
    ],
)
def test_each_mark_fails_the_call(attributes, options, error):
    call = read_tool(attributes, **options).call
    assert (call.failed, call.error) == (True, error)


def test_an_exception_that_the_tool_got_over_is_no_failure():
    assert not read_tool({"gen_ai.tool.call.result": '{"id": 1}'}, events=raised("TimeoutError")).call.failed


@pytest.mark.parametrize("kind", ["langgraph.errors.GraphInterrupt", "ApprovalRequired", "CallDeferred"])
def test_waiting_for_a_person_is_no_failure(kind):
    event = read_tool(events=raised(kind), failed=True)
    assert (event.paused, event.failed, event.call.failed) == (True, False, False)


@pytest.mark.parametrize("kind", ["KeyboardInterrupt", "InterruptedError"])
def test_other_interruptions_are_failures(kind):
    event = read_tool(events=raised(kind), failed=True)
    assert (event.paused, event.call.failed) == (False, True)


@pytest.mark.parametrize(
    ("kind", "exhausted"),
    [
        ("pydantic_ai.exceptions.UsageLimitExceeded", True),
        ("GraphRecursionError", True),
        ("RateLimitError", False),
    ],
)
def test_only_a_frameworks_limit_exhausts_a_run(kind, exhausted):
    assert read_span({}, events=raised(kind), failed=True).exhausted is exhausted


@pytest.mark.parametrize("escaped", [True, False])
def test_an_exception_that_escaped_is_a_failure_with_no_status(escaped):
    raised = ("exception", {"exception.type": "KeyError", "exception.escaped": escaped})
    assert read_span({"gen_ai.operation.name": "invoke_agent"}, events=[raised]).failed == escaped
