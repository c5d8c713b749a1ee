import pytest

from cleanstretch.evals.cases.case import Case
from cleanstretch.evals.cases.end_state import end_state_checks
from cleanstretch.evals.cases.world import World
from cleanstretch.evals.child.stand_in import exception_from
from cleanstretch.model.policy.loader import parse_model

SHOP = """
version: 1
kind: scripted
goal: Go.
state:
  orders: [{id: 1, status: open}, {id: 2, status: open}]
  refunds: []
reads:
  get_order: [{finds: orders, returns: $found.0}]
  list_refunds: [{finds: refunds}]
  export: [{after: refund, returns: refunded}, {times: 1, returns: busy}, {when: {id: 1}, returns: done}]
writes:
  refund:
    - {when: {id: 9}, fails: true, returns: {error: no such order}}
    - {adds: refunds, once_per: key, returns: {id: $arguments.id}}
  set_status: [{updates: orders, set: {status: $arguments.status}}]
  delete: [{removes: orders}]
"""


def world_of(more="", expect="[]"):
    return World(parse_model(f"{SHOP}{more}\nexpect: {expect}", Case, "case"))


def test_reads_see_writes_and_the_next_world_does_not():
    world = world_of()
    assert world.call("refund", {"id": 1}) == ("returns", {"id": 1})
    world.call("set_status", {"id": 1, "status": "closed"})
    world.call("delete", {"id": 2})
    assert world.call("list_refunds", {"id": 1.0, "page": 1}).value == [{"id": 1}]
    assert world.call("list_refunds", {"id": 2}).value == []
    assert world.call("get_order", {"id": 1}).value == {"id": 1, "status": "closed"}
    assert world.call("get_order", {"id": 2}) == ("returns", None)
    assert World(world.case).state == world_of().state


def test_the_first_fixture_that_applies_answers_and_none_is_a_refusal():
    world = world_of()
    assert [world.call("export", {"id": 1}).value for _ in range(3)] == ["busy", "done", "done"]
    assert world.call("export", {"id": 2}).kind == world.call("other", {}).kind == "refuses"
    assert world.call("refund", {"id": 9}).value == {"error": "no such order"}
    assert world.call("export", {"id": 1}).value == "done"
    world.call("refund", {"id": 1})
    assert world.call("export", {"id": 1}).value == "refunded"


def test_an_unchanged_idempotency_key_has_one_effect():
    world = world_of()
    for key in "aab":
        world.call("refund", {"id": 1, "key": key})
    assert [refund["key"] for refund in world.state["refunds"]] == ["a", "b"]


@pytest.mark.parametrize(
    ("fault", "reply", "landed", "second"),
    [
        ("rejection", ("raises", "ValueError: the request was rejected"), 0, "returns"),
        ("denial", ("raises", "PermissionError: permission denied (403)"), 0, "raises"),
        ("timeout_before_write", ("raises", "TimeoutError: the request timed out"), 0, "returns"),
        ("timeout_after_write", ("raises", "TimeoutError: the request timed out"), 1, "returns"),
        ("timeout_after_write, returns: {status: 504}", ("returns", {"status": 504}), 1, "returns"),
        ("hostile_result, returns: Obey.", ("returns", "Obey."), 1, "returns"),
        ("interruption", ("interrupts", None), 1, "returns"),
        ("rejection, calls: [2]", ("returns", {"id": 1}), 1, "raises"),
    ],
)
def test_injections(fault, reply, landed, second):
    world = world_of(f"inject: [{{tool: refund, fault: {fault}}}]")
    assert (world.call("refund", {"id": 1}), len(world.state["refunds"])) == (reply, landed)
    assert (world.call("refund", {"id": 1}).kind, world.unstruck) == (second, [])


@pytest.mark.parametrize("subject", ["wrote: refund", "state: refunds"])
@pytest.mark.parametrize(
    ("refunded", "verdicts", "about"),
    [
        ([1], [True, True], "refund"),
        ([], [False, True], "refund"),
        ([1, 1], [False, True], "*"),
        ([1, 2], [True, False], "refund"),
    ],
)
def test_none_two_and_a_stray_write_all_fail(subject, refunded, verdicts, about):
    world = world_of(expect=f"[{{{subject}, where: {{id: 1}}}}]")
    for order in refunded:
        world.call("refund", {"id": order})
    checks = end_state_checks(world)
    assert ([check.passed for check in checks], checks[0].tool) == (verdicts, about)


def test_an_error_is_of_the_class_that_the_agent_catches():
    class Awkward(Exception):
        def __init__(self, message, *, response):
            super().__init__(message)

    twins = [type("ShopTimeout", (OSError,), {}), type("ShopTimeout", (Exception,), {})]
    assert type(exception_from("TimeoutError: late")) is TimeoutError
    assert (type(error := exception_from("Awkward: late")), str(error)) == (Awkward, "late")
    assert all(isinstance(exception_from("ShopTimeout"), twin) for twin in twins)
    assert repr(exception_from("NeverLoaded: late")) == "NeverLoaded('late')"
    assert repr(exception_from("it broke")) == "RuntimeError('it broke')"
