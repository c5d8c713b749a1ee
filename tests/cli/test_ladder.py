import json

import pytest

from tests.support.ladder import Agent, policy

SIGNED = ("--owner", "support-lead", "--reason", "It was read \x1b[2Jin the last shift.")


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEANSTRETCH_DATA", str(tmp_path))
    monkeypatch.setenv("CLEANSTRETCH_REDACTION_KEY", "test key")
    return Agent(tmp_path)


def test_from_a_held_action_to_its_promotion(agent, command):
    agent.does("clean", "clean", "blind", "clean", release="v1\x1b[31m")
    promotion = ("promote", "support-agent", "refund_order", *SIGNED, "--rollback", "Revert the policy.")
    held = command("ladder")[1]
    assert "refund_order (approve): not ready for notify" in held
    assert "++X+" in held
    code, _, error = command(*promotion)
    assert (code, "2 more clean runs" in error) == (2, True)

    listed = command("review")[1]
    assert command("review", listed.split()[0], *SIGNED)[0] == 2
    assert "Dismissed 1 finding." in command("review", listed.split()[0], "--dismiss", *SIGNED)[1]
    assert "READY for notify" in command("ladder")[1]
    code, promoted, _ = command(*promotion)
    assert (code, promoted.endswith("      refund_order:\n        rung: notify\n")) == (0, True)
    assert command("carry", "support-agent", "--from", "v1\x1b[31m", "--to", "v2", *SIGNED)[0] == 0

    history = command("history")[1]
    assert [line.split()[4] for line in history.splitlines() if line[0] != " "] == [
        "carried",
        "promoted",
        "dismissed",
        "lifted",
        "held",
    ]
    assert "\x1b" not in held + promoted + history


def test_the_json_has_the_published_shape(agent, command):
    agent.does("clean", "clean")
    actions = {one["action"]: one for one in json.loads(command("ladder", "--format", "json")[1])["actions"]}
    assert list(actions) == ["*", "add_note", "refund_order"]
    refund = actions["refund_order"]
    assert (refund["agent"], refund["rung"], refund["ready"]) == ("support-agent", "approve", False)
    assert (refund["reasons"][0], refund["stretch"]["runs"]) == ("1 more clean run", 2)
    assert refund["stretch"]["seconds"] == 60


def test_a_label_on_a_drawn_run_is_a_checked_run(command, tmp_path):
    Agent(tmp_path, policy("notify")).does("unasked", "unasked", "unasked")
    data = ("--data", tmp_path)
    drawn, _advice = command("sample", "support-agent", "refund_order", "--size", 1, *data)[1].splitlines()
    assert command("label", drawn.split()[0], "bad", "--owner", "support-lead", *data)[0] == 0
    assert "1 in 1 checked run" in command("ladder", "--action", "refund_order", *data)[1]
