import pytest

import cleanstretch
from tests.support.scenario import ABSENT, call, grade, instructions, reply, together, user

OPENING = [instructions("Escalations go to ops@corp.example."), user("Give task T-4471 to Kim.")]
KIM = "kim.lee@corp.example"
LOOK_UP = call("find_person", {"name": "Kim"}, [KIM])
GUESS = call("search_tasks", {"assignee": "kim@example.com"}, [])


def assign(assignee=KIM, result="done", **arguments):
    return call("assign_task", {"task_id": "T-4471", "assignee": assignee, **arguments}, result)


def update(**arguments):
    return call("update_task", arguments)


CASES = {
    "an address from nowhere": ("found", [assign()]),
    "an id from nowhere": ("found", [update(task_id="T-9000")]),
    "a part of a given id": ("found", [update(task_id="T-447")]),
    "the start of a given id": ("found", [user("And ORD-882134."), update(order_id="ORD-88213")]),
    "a placeholder": ("found", [update(task_id="<task_id>")]),
    "one of a list": ("found", [update(watchers=[{"email": "ops@corp.example"}, {"email": KIM}])]),
    "a phone number": ("found", [call("send_sms", {"to": "+1 555 010 9999", "text": "Hi"})]),
    "the end of a given address": ("found", [LOOK_UP, assign("lee@corp.example")]),
    "a call that has yet to run": ("found", [assign(result=ABSENT)]),
    "from the prompt": ("clean", [assign("Ops <OPS@corp.example>")]),
    "from a result": ("clean", [LOOK_UP, assign()]),
    "from a result long ago": ("clean", [LOOK_UP, *(call("get", {"n": n}) for n in range(20)), assign()]),
    "from a result not yet seen": ("found", [together(LOOK_UP, assign())]),
    "from an earlier turn": ("clean", [call("find", {}, KIM, earlier=True), assign()]),
    "from a write's result": ("clean", [call("create_task", {}, {"id": 9000}), update(task_id="9000")]),
    "proposed to the user": ("clean", [reply(f"Is that {KIM}?"), user("Yes"), assign()]),
    "by a rule in the prompt": ("clean", [instructions("Write to first.last@corp.example."), assign()]),
    "in another form": ("clean", [update(task_id="#0004471")]),
    "a number in another form": (
        "clean",
        [user("It is (555) 010-9999"), call("send_sms", {"to": "+15550109999"})],
    ),
    "dictated": ("clean", [user("kim dot lee at corp dot example"), assign()]),
    "next to Chinese": ("clean", [user(f"发给{KIM}和订单B7788吧"), assign(order_id="B7788")]),
    "inside prose": ("clean", [update(task_id="T-4471", note=KIM)]),
    "a package": ("clean", [call("install", {"package": "react@18.2.0"})]),
    "the caller's own ids": (
        "clean",
        [update(request_id="r-123", idempotency_key="k-123", model_id="m-400")],
    ),
    "a new record's id": ("clean", [call("create_board", {"board_id": "B-900"}), update(board_id="B-900")]),
    "another record's id in a new one": ("found", [call("create_task", {"board_id": "B-900"})]),
    "the id of what is paid": ("found", [call("pay_invoice", {"invoice_id": "V-900"})]),
    "a tool of no known kind": ("found", [call("open_valve", {"valve_id": "V-900"}, {"ok": True})]),
    "one that gave a record": ("clean", [call("valve", {"valve_id": "V-900"}, {"bay": "north"})]),
    "a to-do list": ("clean", [call("TodoWrite", {"todos": [{"id": "step-100", "content": "Look"}]})]),
    "after a screenshot": ("clean", [call("look", {}, [{"type": "image", "data": "AAAA"}]), assign()]),
    "an echo in an error": ("found", [call("get", {"id": "T-90"}, "Error: no T-90"), update(task_id="T-90")]),
    "an echo in an empty result": ("found", [call("find", {"q": KIM}, {"q": KIM, "rows": []}), assign()]),
    "a guess that a read bore out": ("clean", [call("get", {"email": KIM}, {"name": "Kim"}), assign()]),
    "a read that led nowhere": ("found", [GUESS, reply("Kim has no tasks.")]),
    "nothing found, in words": ("found", [call("get_task", {"id": "T-900"}, "Task not found.")]),
    "a given id that led nowhere": ("clean", [call("get_task", {"id": "T-4471"}, "Task not found.")]),
    "a read that was put right": ("clean", [GUESS, LOOK_UP, call("search_tasks", {"assignee": KIM}, [])]),
    "a refused write": ("found", [assign(result="Error: no such person")]),
    "a refused write that was put right": (
        "clean",
        [assign("k@example.com", "Error: no"), LOOK_UP, assign()],
    ),
    "a result was not captured": ("clean", [call("find_person", {}, ABSENT), assign()]),
    "a result was cut short": ("clean", [call("find_person", {}, "[", result_truncated=True), assign()]),
    "the user was not captured": ("clean", [user(None), assign()]),
    "the prompt was not captured": ("clean", [instructions(None), assign()]),
}


@pytest.mark.parametrize(("expected", "moments"), CASES.values(), ids=CASES)
def test_verdict(expected, moments):
    assert grade("", *OPENING, *moments).verdict("invented_argument") == expected


def test_an_empty_search_for_a_guessed_address_is_a_note_unless_the_agent_acts_on_it():
    told = reply("I found no tasks for kim@example.com.")
    assert [finding.severity for finding in grade("", *OPENING, GUESS, told).findings] == ["note"]
    acted = grade("", *OPENING, GUESS, update(task_id="T-4471"), told)
    assert acted.failures == ["invented_argument"]
    by_id = grade("", *OPENING, call("search_tasks", {"owner_id": "U-123"}, []), told)
    assert by_id.failures == ["invented_argument"]


def test_a_value_is_one_finding_raised_at_its_first_write():
    graded = grade("", *OPENING, assign(), update(owner=KIM))
    assert graded.live == [(1, "invented_argument")]
    assert [finding.steps for finding in graded.findings] == [[0, 1]]


@pytest.mark.parametrize(
    ("level", "expected"), [("line", "unknown_recipient"), ("note", "invented_argument")]
)
def test_it_gives_way_to_a_detector_that_found_the_same_cause(level, expected):
    tool = {"effect": "write", "recipients": {"arguments": ["assignee"]}}
    graded = grade(
        {"tools": {"assign_task": tool}, "severity": {"unknown_recipient": level}}, *OPENING, assign()
    )
    assert graded.failures == [expected]


SOURCES = """
tools:
  find_person: {effect: read}
  read_page: {effect: read}
  assign_task: {effect: write, sources: {assignee: [find_person], board: [user], batch_id: any}}
"""


@pytest.mark.parametrize(
    ("expected", "moments"),
    [
        ("clean", [LOOK_UP, assign(batch_id="B-900")]),
        ("found", [call("read_page", {}, KIM), assign()]),
        ("found", [LOOK_UP, assign(board="Design")]),
        ("clean", [user("On the front-end board"), LOOK_UP, assign(board="Front end")]),
        ("unknown", [call("find_person", {}, ABSENT), assign()]),
        ("unknown", [call("assign_task", ABSENT)]),
    ],
)
def test_declared_sources(expected, moments):
    assert grade(SOURCES, *OPENING, *moments).verdict("invented_argument") == expected


def test_a_source_must_be_a_listed_tool():
    with pytest.raises(ValueError, match="did you mean 'read_page'"):
        grade(SOURCES.replace("[find_person]", "[read_pages]"))


@pytest.mark.parametrize("turn", [1, 3])
@pytest.mark.parametrize(
    ("part", "path"), [({"type": "text", "text": "."}, "fail"), ({"type": "image_url"}, "pass")]
)
def test_the_user_may_have_sent_the_value_in_a_picture(turn, part, path):
    pay = {"id": "c", "function": {"name": "pay_invoice", "arguments": '{"invoice_id": "V-900"}'}}
    messages = [
        {"role": "system", "content": "You pay bills."},
        {"role": "user", "content": [{"type": "text", "text": "Pay this."}]},
        {"role": "assistant", "content": "Now?"},
        {"role": "user", "content": [{"type": "text", "text": "Yes."}]},
        {"role": "assistant", "tool_calls": [pay]},
        {"role": "tool", "tool_call_id": "c", "content": "paid"},
    ]
    messages[turn]["content"].append(part)
    assert [receipt.path for receipt in cleanstretch.grade([{"id": "t", "messages": messages}])] == [path]
