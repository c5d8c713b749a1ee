"""A user's Python detector, written with no thought of the guard."""

import pytest

from cleanstretch_detectors import NO_CONTENT, Detector
from tests.support.guarding import Guarded, guard_of


class Total(Detector):
    name, severity = "total", "line"

    def __init__(self, rubric, run):
        super().__init__(rubric, run)
        self.spent = {"amounts": []}

    def call(self, step, tool):
        if step.tool == "add_note" and step.status == "ok":
            self.spent["amounts"].append(step.arguments["amount"])
            if sum(self.spent["amounts"]) > 100:
                self.report("over", "That is too much.", [step])


class Receipts(Detector):
    name, severity = "receipts", "line"

    def call(self, step, tool):
        if not step.has_result:
            self.cannot_check(NO_CONTENT, "No result.", step)
        if step.result["status"] != "ok":
            self.report(step.key, "No receipt.", [step])


class Consent(Detector):
    name, severity = "consent", "line"
    has_read = False

    def seen(self, step, tool):
        self.has_read |= step.earlier and step.tool == "get_order"

    def call(self, step, tool):
        if step.writes and not self.has_read:
            self.report(step.key, "Read it in an earlier turn.", [step])


@pytest.fixture(autouse=True)
def _installed(monkeypatch):
    kinds = {kind.name: kind for kind in (Total, Receipts, Consent)}
    for module in ("plan", "consistency"):
        monkeypatch.setattr(f"cleanstretch_detectors.runtime.{module}.load_detector", kinds.get)


def note(amount):
    return "add_note", {"amount": amount}


def test_its_state_follows_the_calls_that_ran_and_no_others():
    agent = Guarded(guard_of("detectors: {total: {}}"))
    agent.proposes(note(60), note(70), note(30))
    for _ in range(3):
        assert [one.decision for one in agent.conversation.check().decisions] == ["allow", "deny", "allow"]
    agent = Guarded(guard_of("detectors: {total: {}}"))
    assert [agent.verdicts(note(amount))[0] for amount in (60, 70, 71, 30, 20)] == [
        "allow",
        "deny",
        "deny",
        "allow",
        "deny",
    ]
    agent.user("And now?")
    assert agent.verdicts(note(80)) == ["allow"]


def test_one_that_needs_the_result_has_no_say():
    guard = guard_of("detectors: {receipts: {}}")
    assert (Guarded(guard).verdicts(note(1)), guard.faults) == (["allow"], 0)


def test_it_hears_of_earlier_turns_as_in_grading():
    agent = Guarded(guard_of("detectors: {consent: {}}"))
    agent.does(("get_order", {}))
    assert agent.verdicts(note(1)) == ["deny"]
    agent.user("Yes.")
    assert agent.verdicts(note(1)) == ["allow"]


def test_one_that_has_raised_makes_writes_ask_for_the_rest_of_the_run():
    guard = guard_of("detectors: {total: {}}")
    agent = Guarded(guard)
    (asked,) = agent.proposes(("add_note", {})).decisions
    assert (asked.decision, asked.detectors, guard.faults) == ("ask", ["total"], 1)
    agent.conversation.approve(asked)
    agent.conversation.end(asked.call_id, "Saved.")
    assert agent.verdicts(("get_order", {}), note(1)) == ["allow", "ask"]
