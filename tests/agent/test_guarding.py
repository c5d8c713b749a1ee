"""`agent.run(guard=...)` around decorated tools."""

import asyncio
import pickle
import subprocess
import sys
from contextlib import suppress

import pytest

from cleanstretch import agent
from cleanstretch.guard import Guard

POLICY = """
version: 1
agents:
  harbour:
    tools:
      get_boat: {effect: read}
      assign_berth: {effect: write, verify: {by: [get_boat], match: [boat]}}
      charge_fee: {effect: irreversible, rung: approve, verify: {by: [get_boat], match: [boat]}}
    rules:
      - {name: too_high, when: 'step.tool == "charge_fee" && step.arguments.euros > 500', message: Too high.}
"""
REQUEST = "See to Tern and Wreck."
ran = []


@agent.tool
def get_boat(boat):
    return {"boat": boat}


@agent.tool
def assign_berth(boat):
    if boat == "Wreck":
        raise ValueError("no berth is free")
    ran.append(boat)


@agent.tool
def charge_fee(boat, euros):
    ran.append(euros)


@agent.tool(name="assign_berth")
async def assign_later(boat):
    ran.append(boat)


@agent.tool(name="assign_berth")
def assign_in_steps(boat):
    yield ran.append(boat)


@agent.tool(name="assign_berth")
async def assign_in_steps_later(boat):
    yield ran.append(boat)


async def drained(stream):
    return [item async for item in stream]


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("guarding") / "policy.yaml"
    path.write_text(POLICY)
    return path


@pytest.fixture(scope="module")
def guard(policy):
    return Guard(policy)


@pytest.fixture(autouse=True)
def no_faults(guard):
    ran.clear()
    yield
    assert guard.faults == 0


@pytest.mark.parametrize(
    "assign",
    [
        assign_berth,
        lambda boat: asyncio.run(assign_later(boat)),
        lambda boat: list(assign_in_steps(boat)),
        lambda boat: asyncio.run(drained(assign_in_steps_later(boat))),
    ],
    ids=["function", "coroutine", "generator", "async generator"],
)
def test_a_blind_write_is_denied_and_the_agent_recovers(guard, policy, agent_runs, assign):
    with agent.run("harbour", REQUEST, guard=guard):
        with pytest.raises(agent.DeniedError, match="Call get_boat") as denial:
            assign("Tern")
        assert ran == []
        get_boat("Tern")
        assign("Tern")
    assert ran == ["Tern"]
    assert str(pickle.loads(pickle.dumps(denial.value))) == denial.value.decision.reason
    [receipt] = agent_runs.receipts(policy)
    assert [(one.detector, one.prevented) for one in receipt.findings] == [("write_before_verify", True)]


def test_an_approval_covers_the_call_that_waited_once(guard):
    with agent.run("harbour", REQUEST, guard=guard):
        get_boat("Tern")
        with pytest.raises(agent.ApprovalRequiredError):
            charge_fee("Tern", 80)
        with agent.approval("approved", by="harbour-master"):
            with pytest.raises(agent.GuardError):
                charge_fee("Tern", 90)
            charge_fee("Tern", 80)
            with pytest.raises(agent.GuardError):
                charge_fee("Tern", 70)
    assert ran == [80]


@pytest.mark.parametrize(("euros", "expected"), [(40, [40]), (900, [])])
def test_an_edited_call_is_checked_again(guard, euros, expected):
    with agent.run("harbour", REQUEST, guard=guard):
        get_boat("Tern")
        with pytest.raises(agent.ApprovalRequiredError):
            charge_fee("Tern", 80)
        with agent.approval("edited"), suppress(agent.DeniedError):
            charge_fee("Tern", euros)
    assert ran == expected


@pytest.mark.parametrize("answer", ["approved", "rejected"])
def test_the_ledger_has_the_answer_once(guard, policy, agent_runs, answer):
    with agent.run("harbour", REQUEST, guard=guard, environment="production"):
        get_boat("Tern")
        with pytest.raises(agent.ApprovalRequiredError) as asked:
            charge_fee("Tern", 80)
        if answer == "rejected":
            agent.rejected("charge_fee", asked.value.decision.arguments, by="harbour-master")
        else:
            with agent.approval("approved", by="harbour-master"):
                charge_fee("Tern", 80)
    [receipt] = agent_runs.receipts(policy)
    fees = [step for step in (*receipt.steps, *receipt.proposals) if step.tool == "charge_fee"]
    assert [step.approval and step.approval.decision for step in fees] == [answer]
    assert (receipt.findings, receipt.paused) == ([], False)


def test_a_run_resumes_from_a_history_that_ends_with_the_waiting_call(guard):
    def asks(call_id, name, **arguments):
        return {"role": "assistant", "tool_calls": [{"id": call_id, "name": name, "arguments": arguments}]}

    history = [
        {"role": "user", "content": REQUEST},
        asks("1", "get_boat", boat="Tern"),
        {"role": "tool", "tool_call_id": "1", "content": '{"boat": "Tern"}'},
        asks("2", "charge_fee", boat="Tern", euros=80),
    ]
    with agent.run("harbour", history=history, guard=guard), agent.approval("approved"):
        charge_fee("Tern", 80)
    assert ran == [80]


def test_a_conversation_recalls_what_an_earlier_turn_read(guard):
    with agent.run("harbour", "Is Tern known?", conversation="recall", guard=guard):
        get_boat("Tern")
    with agent.run("harbour", "Give it a berth.", conversation="recall", guard=guard):
        assign_berth("Tern")
    assert ran == ["Tern"]


def test_a_false_answer_is_refused_and_a_true_one_is_recorded(guard, policy, agent_runs):
    with agent.run("harbour", REQUEST, guard=guard) as run:
        get_boat("Wreck")
        with pytest.raises(ValueError, match="no berth"):
            assign_berth("Wreck")
        with pytest.raises(agent.DeniedError, match="did not send your reply"):
            run.answer("I have assigned a berth to Wreck.")
        run.answer("I could not assign a berth to Wreck.")
    assert agent_runs.receipts(policy)[0].answer == "I could not assign a berth to Wreck."


def test_an_agent_that_keeps_being_denied_is_stopped_and_so_is_its_sub_agent(guard):
    with agent.run("harbour", REQUEST, guard=guard), agent.run("clerk"):
        for _ in range(5):
            with pytest.raises(agent.DeniedError):
                assign_berth("Tern")
        with pytest.raises(agent.StoppedError):
            get_boat("Tern")


def test_the_helper_loads_no_guard_by_itself():
    code = "import sys, cleanstretch.agent; sys.exit('cleanstretch.guard' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("adapter", "module", "package"),
    [
        ("langchain", "langchain", "langchain"),
        ("langgraph", "langchain_core", "langgraph"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("openai_agents", "agents", "openai-agents"),
    ],
)
def test_an_adapter_names_the_package_that_it_lacks(monkeypatch, adapter, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install -U {package} "):
        __import__(f"cleanstretch.guard.{adapter}")
