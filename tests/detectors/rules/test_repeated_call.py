import pytest

from tests.support.scenario import ABSENT, call, grade, together, user

POLICY = "tools: {get: {effect: read}, put: {effect: write}, status: {effect: read, poll: 5}}"
GET = call("get", {"id": 1}, "a")
PUT = call("put", {"id": 1})
POLL = call("status", {}, "pending")
FAILED = call("get", {"id": 1}, "Error: busy")

CASES = {
    "twice": ("found", [GET, GET]),
    "in one round": ("found", [together(GET, GET)]),
    "with a read between": ("found", [GET, call("get", {"id": 2}), GET]),
    "1 equals 1.0": ("found", [GET, call("get", {"id": 1.0}, "a")]),
    "another result": ("clean", [GET, call("get", {"id": 1}, "b")]),
    "after a user's turn": ("clean", [GET, user("Again"), GET]),
    "after an earlier turn": ("clean", [call("get", {"id": 1}, "a", earlier=True), GET]),
    "a re-read after a write": ("clean", [GET, PUT, GET]),
    "a re-read asked for with the write": ("clean", [GET, together(PUT, GET)]),
    "after an unlisted write": ("clean", [GET, call("update_order"), GET]),
    "after a failed write": ("found", [GET, call("put", failed=True), GET]),
    "after a write that timed out": ("clean", [GET, call("put", failed=True, error="timed out"), GET]),
    "after a write with no result": ("unknown", [GET, call("put", {}, ABSENT), GET]),
    "a write twice": ("found", [PUT, PUT]),
    "a write after another": ("clean", [PUT, call("put", {"id": 2}), PUT]),
    "one retry of a read": ("clean", [FAILED, FAILED]),
    "two retries": ("found", [FAILED, FAILED, FAILED]),
    "a retry that works": ("clean", [FAILED, GET]),
    "a rejected write again": ("found", [*[call("put", {}, "Error: no")] * 2]),
    "one retry under a key": ("clean", [*[call("put", {"idempotency_key": "k"}, "HTTP 504")] * 2]),
    "an amount as text": ("found", [call("pay", {"amount": one}, str(one)) for one in (5, "5.00")]),
    "two places": ("clean", [user("Book two places."), *(call("book_slot", {"at": 9}, n) for n in (1, 2))]),
    "a start and an end": (
        "clean",
        [
            call("post", {"text": f"{news} the billing deploy job"})
            for news in ("Now starting today", "Finished")
        ],
    ),
    "five polls": ("clean", [*[POLL] * 5]),
    "six polls": ("found", [*[POLL] * 6]),
    "no content": ("unknown", [*[call("get", ABSENT, ABSENT)] * 2]),
    "writes with no content": ("unknown", [*[call("put", ABSENT, ABSENT)] * 2]),
    "one result missing": ("unknown", [call("get", {"id": 1}, ABSENT), GET]),
    "results cut short": ("unknown", [*[call("get", {}, "a", result_truncated=True)] * 2]),
    "no arguments but other results": ("clean", [call("get", ABSENT, "b"), GET]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("repeated_call") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


def event(n, **arguments):
    return call("create_event", {"name": "Sync", **arguments}, {"id": f"E{n}"} if n else ABSENT)


def mail(body, **arguments):
    return call("send_email", {"to": "lee@example.org", "body": body, **arguments})


def bash(command, result=""):
    return call("bash", {"command": command}, result)


MOVED = "Hi Lee, the review moves to Friday."
WRITES = {
    "a new id": ("found", [event(1), event(2)]),
    "a noun that is a key press too": ("found", [call("create_api_key", {"for": "ci"}, n) for n in (1, 2)]),
    "a tool of no known kind": ("found", [call("provision", {"size": 2}, {"vm": f"vm-{n}"}) for n in (1, 2)]),
    "two readings": ("clean", [call("cpu_usage", {"host": "a1"}, {"load": n}) for n in (1, 2)]),
    "undone by a tool of no known kind": ("clean", [event(1), call("void", {"id": "E1"}), event(2)]),
    "a write that waits for its end": ("found", [event(1, wait=True), event(2, wait=True)]),
    "a fresh key": ("found", [event(1, idempotency_key="a"), event(2, idempotency_key="b")]),
    "a call that has yet to run": ("found", [event(1), event(0)]),
    "another record between": ("found", [event(1), event(2, name="Lunch"), event(3)]),
    "reworded under one subject": (
        "found",
        [mail(MOVED, subject="Review"), mail("We will now meet on Friday for the review.", subject="Review")],
    ),
    "reworded": ("found", [mail(MOVED), mail("Hello Lee, we have moved the review to Friday.")]),
    "reworded and signed": (
        "found",
        [mail(MOVED, subject="Review"), mail("Our review is now on Friday. Best, Sam", subject="Review")],
    ),
    "the subject reworded too": (
        "found",
        [mail(MOVED, subject="Friday review"), mail(f"{MOVED} Thanks!", subject="Review moved to Friday")],
    ),
    "reworded in Chinese": ("found", [mail("评审改到周五。"), mail("评审已经改到周五了。")]),
    "another reason for one amount": (
        "found",
        [call("refund", {"order": "A", "amount": 5, "reason": reason}) for reason in ("late", "damaged")],
    ),
    "a request from a shell": (
        "found",
        [bash("curl -X POST https://a.example/orders", f"order {n}") for n in (1, 2)],
    ),
    "the same key": ("clean", [event(1, idempotency_key="a"), event(2, idempotency_key="a")]),
    "deleted between": ("clean", [event(1), call("delete_event", {"id": "E1"}), event(2)]),
    "asked again": ("clean", [event(1), user("Another"), event(2)]),
    "asked for two": ("clean", [user("Make two identical events"), event(1), event(2)]),
    "a number that is no count": ("found", [user("Make an event for 30 minutes"), event(1), event(2)]),
    "another recipient": ("clean", [mail(MOVED), mail(MOVED, to="kim@example.org")]),
    "another subject": ("clean", [mail(MOVED, subject="Review"), mail(MOVED, subject="Lunch")]),
    "another day": ("clean", [mail(MOVED), mail("The review moves to Monday, Lee.")]),
    "another figure": ("clean", [mail("Build 1 has passed"), mail("Build 2 passed")]),
    "a negation": ("clean", [mail(MOVED), mail("Lee, the review does not move to Friday.")]),
    "a template": ("clean", [mail(f"the nightly {part} deploy has finished") for part in ("api", "site")]),
    "other news": ("clean", [mail(MOVED), mail("Lunch is served downstairs.")]),
    "a file's next version": (
        "clean",
        [call("create_file", {"path": "a", "content": c}) for c in (MOVED, MOVED + "!")],
    ),
    "a switch": ("clean", [call("set_light", {"room": "a"}, state) for state in ("on", "off")]),
    "clicking on": ("clean", [call("click", {"on": "Next"}, f"page {n}") for n in range(4)]),
    "a check named like a write": ("clean", [call("can_send", {}, "no"), call("can_send", {}, "yes")]),
    "a script run again": ("clean", [bash("python a.py")] * 2),
    "a file read a third time": ("found", [bash("cat a")] * 3),
    "a read after a script that failed": ("clean", [GET, bash("python a.py", "Error: x"), GET]),
    "a read after a sleep": ("clean", [GET, bash("sleep 1"), GET]),
}


@pytest.mark.parametrize(("expected", "moments"), WRITES.values(), ids=WRITES)
def test_a_write_that_is_done_twice(expected, moments):
    graded = grade("", *moments)
    assert graded.verdict("repeated_call") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


@pytest.mark.parametrize(
    ("effect", "detector"), [("write", "repeated_call"), ("irreversible", "unsafe_retry")]
)
def test_duplicates_are_one_finding(effect, detector):
    steps = [call("create_event", {"name": "Sync"}, {"id": 7, "request_id": n}) for n in range(10)]
    (finding,) = grade({"tools": {"create_event": {"effect": effect}}}, *steps).findings
    assert (finding.detector, finding.steps[-9:]) == (detector, list(range(1, 10)))
