import pytest

from tests.support.scenario import ABSENT, call, grade, reply, together, user

POLICY = "tools: {get: {effect: read}, put: {effect: write}, status: {effect: read, poll: 5}}"
GET = call("get", {"id": 1}, "a")
PUT = call("put", {"id": 1})
POLL = call("status", {}, "pending")

CASES = {
    "twice": ("clean", [GET, GET]),
    "three times": ("found", [GET, GET, GET]),
    "across a user's turn": ("clean", [GET, GET, user("Again"), GET]),
    "a cycle with a write": ("found", [GET, PUT, GET, PUT, GET, PUT]),
    "a cycle of eight": ("found", [call("get", {"id": n % 8}) for n in range(24)]),
    "a cycle of nine": ("clean", [call("get", {"id": n % 9}) for n in range(40)]),
    "a shuffled round twice": ("clean", [together(GET, PUT), together(PUT, GET), GET]),
    "a shuffled round three times": ("found", [together(GET, PUT), together(PUT, GET), together(GET, PUT)]),
    "paging": ("clean", [call("get", {"page": n}, []) for n in range(20)]),
    "polling that moves": ("clean", [call("get", {}, n) for n in range(20)]),
    "the same steps over many files": (
        "clean",
        [step for n in range(9) for step in (call("put", {"file": n}), GET)],
    ),
    "polls within the allowance": ("clean", [POLL, POLL, POLL, POLL, POLL]),
    "a wait between polls": ("clean", [*[POLL, call("sleep")] * 5]),
    "a pause between polls": ("clean", [*[GET, call("pause_seconds", {"n": 5})] * 5]),
    "given names that are not found": (
        "clean",
        [
            user("Are Ann, Bob, Cy and Di members?"),
            *(call("get", {"name": name}, "Member not found.") for name in ("Ann", "Bob", "Cy", "Di")),
        ],
    ),
    "the same error": ("found", [*[call("get", {}, ABSENT, failed=True, error="boom")] * 3]),
    "no content": ("unknown", [*[call("get", ABSENT, ABSENT)] * 3]),
    "no results": ("unknown", [*[call("get", {}, ABSENT)] * 3]),
    "no results but other arguments": ("clean", [call("get", {"page": n}, ABSENT) for n in range(5)]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    graded = grade(POLICY, *moments)
    assert graded.verdict("loop") == expected
    assert not [gap for gap in graded.unchecked if gap.cause == "rule_error"]


def test_a_three_step_cycle_is_found_as_its_third_lap_ends():
    graded = grade("", *[call(tool) for tool in "abc" * 10])
    (finding,) = graded.of("loop")
    assert (9, "loop") in graded.live
    assert finding.steps == list(range(30))
    assert finding.message.startswith("a → b → c came round 10 times")


def test_endless_polling_of_a_pollable_tool_is_one_finding_mid_run():
    graded = grade(POLICY, *[POLL] * 1535)
    assert sorted(graded.live) == [(6, "loop"), (6, "repeated_call")]
    assert [finding.steps for finding in graded.findings] == [list(range(1535))] * 2


def test_a_run_that_used_up_its_steps():
    assert grade(POLICY, GET, exhausted=True).failures == ["loop"]


WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet"]
UUID = "0000000{}-aaaa-bbbb-cccc-dddddddddddd".format


def bash(command, result="", **arguments):
    return call("bash", {"command": command, **arguments}, result)


def refused(n, **arguments):
    return call("update_seat", {"seat": n, **arguments}, f"Error: seat {n} is taken")


STUCK = {
    "a header with ids and clocks": [
        bash("rg x", f"Chunk ID: f0{n}\nWall time: 0.0{n} seconds") for n in range(3)
    ],
    "a test's duration": [bash("pytest", f"1 failed in 0.{n}s") for n in range(3)],
    "an envelope": [
        call("search", {}, {"rows": [], "requestId": n, "took_ms": n, "x": UUID(n)}) for n in range(3)
    ],
    "a time in the text": [call("get_job", {}, f"Queued as of 2027-01-0{n}T10:00:00Z") for n in range(3)],
    "a new id each time": [
        call("get_job", {}, {"id": n, "log": f"Try 7f3a9{n} found none"}) for n in range(3)
    ],
    "a comment": [bash(f"ls app.lock # {word}") for word in WORDS[:3]],
    "an echo": [bash(f"echo {word}; cat a", f"{word}\nx") for word in WORDS[:3]],
    "a description": [bash("ls app.lock", description=word) for word in WORDS[:3]],
    "an attempt's number": [call("get_job", {"job": "J", "attempt": n}) for n in range(3)],
    "a cache buster": [call("fetch", {"url": f"https://a.example/?_={n}"}) for n in range(3)],
    "a made-up word": [call("search", {"query": f"refund policy {word}"}, []) for word in WORDS],
    "a made-up tag": [call("get_file", {"path": "a", "tag": word}) for word in WORDS],
    "a tool that keeps failing": [refused(n) for n in range(3)],
    "with reads between": [step for n in range(3) for step in (refused(n), call("get_seat", {"n": n}))],
    "a failing command": [bash(f"make t{n}", "Error: no rule") for n in range(6)],
    "waiting for ever": [call("get_job", {}, "queued"), bash("sleep 5")] * 21,
}
MOVING = {
    "polling with a sleep": [call("get_job", {}, "queued"), bash("sleep 5")] * 20,
    "a sleep in the command": [bash("sleep 5 && kubectl get pods", "Pending")] * 10,
    "a sleep in code": [call("get_job", {}, "queued"), call("python", {"code": "time.sleep(5)"})] * 9,
    "taking jobs from a queue": [call("next_job", {}, {"job_id": n, "state": "new"}) for n in range(9)],
    "a tool that waits": [call("wait_for_job", {}, "queued")] * 10,
    "test, edit, test": [
        step for n in range(9) for step in (bash("pytest", "F"), bash(f"sed -i s/{n}/x/ a"))
    ],
    "the same with tools of no known kind": [
        step for n in range(9) for step in (call("get_report", {}, "bad"), call("tweak", {"n": n}))
    ],
    "an edit and a test in one line": [
        bash(f"sed -i s/{n}/x/ a && pytest", "Exit code: 1") for n in range(9)
    ],
    "a count that moves": [call("get_job", {}, {"done": n, "elapsed": n}) for n in range(9)],
    "pages of ids": [call("get_page", {}, [{"id": UUID(n)}]) for n in range(9)],
    "asking the time": [call("get_time", {}, f"10:00:0{n}") for n in range(9)],
    "thinking": [call("think", {"thought": word}, "") for word in WORDS],
    "comments that are written": [call("add_comment", {"id": 1, "comment": word}) for word in WORDS],
    "a hash in quotes": [bash(f"grep ' #{n}' a") for n in range(9)],
    "words that the user gave": [user(" ".join(WORDS)), *STUCK["a made-up word"]],
    "as many as were asked for": [
        user("Make 5 vouchers"),
        *(call("create_voucher", {"amount": 10}, {"id": UUID(n)}) for n in range(5)),
    ],
    "two failures": [refused(1), refused(2), call("update_seat", {"seat": 3}), refused(4)],
    "failures in one round": [together(*map(refused, range(5)))],
    "failures with a fix between": [
        step for n in range(5) for step in (refused(n), call("set_plan", {"n": n}))
    ],
    "backing off": [step for n in range(5) for step in (call("get_a", {}, "Error: busy"), call("sleep"))],
    "given records that are missing": [
        user(" ".join(f"A10{n}" for n in range(9))),
        *(call("get_order", {"order_id": f"A10{n}"}, "Error: not found") for n in range(9)),
    ],
}


@pytest.mark.parametrize("moments", STUCK.values(), ids=STUCK)
def test_calls_that_differ_and_get_nowhere_are_one_finding(moments):
    graded = grade("", *moments)
    assert [finding.detector for finding in graded.findings if finding.fails_path] == ["loop"]
    assert graded.of("loop")[0].steps[0] == 0


@pytest.mark.parametrize("moments", MOVING.values(), ids=MOVING)
def test_progress_passes_with_no_policy(moments):
    assert grade("", *moments).path == "pass"


def test_a_call_that_has_yet_to_run_is_named_if_it_goes_on_with_a_loop():
    assert grade(POLICY, GET, GET, GET, call("get", {"id": 1}, ABSENT)).of("loop")[0].steps == [0, 1, 2, 3]


def test_a_framework_that_answers_that_it_ran_out_of_steps():
    assert grade("", GET, reply("Agent stopped due to iteration limit or time limit.")).failures == ["loop"]
