"""Moving an action on its page, through to the policy's edit."""

import pytest
import yaml
from playwright.sync_api import expect

from cleanstretch.ledger.tables.evidence.projection import SECOND
from tests.stack.web.traffic import refund
from tests.support.ladder import Agent, policy
from tests.support.server import Served

ACTION = "/action?agent=support-agent&action=refund_order"


@pytest.fixture
def server(tmp_path):
    """`refund_order` has earned `notify` in the release v1, and v2 is being evaluated."""
    agent = Agent(tmp_path / "data", text := policy().replace("eval_trials: 0", "eval_trials: 1"))
    agent.pipeline.ledger.clock = lambda: agent.start + SECOND
    agent.start -= 200 * 86_400 * SECOND
    agent.does("clean", "clean", "clean")
    for release in ("v1", "v2"):
        agent.outcome(True, *agent.does("clean", environment="eval", release=release))
    agent.store.close()
    (tmp_path / "policy.yaml").write_text(text)
    with Served(tmp_path, "--policy", tmp_path / "policy.yaml") as server:
        yield server


def record(page, *texts):
    for text in texts[:-1]:
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.type(f"{texts[-1]}\n")


def decide(page, choice, *texts):
    page.get_by_text(choice).click()
    record(page, *texts)


def test_a_promotion_goes_from_the_ladder_to_the_policy_and_a_crossing_takes_it_back(
    browser, page, server, tmp_path
):
    file = tmp_path / "policy.yaml"
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(server.web)
    page.get_by_role("link", name="Decide on this action").click()
    other = browser.new_page()
    other.goto(server.web + ACTION)
    other.get_by_text("Promote to notify").click()
    decide(page, "Promote to notify", "Earned.", "Set it back.", "lead")
    expect(page.get_by_text("Decided, waiting for the policy")).to_be_visible()
    expect(page.get_by_text("Promote to notify")).to_be_hidden()
    record(other, "Earned too.", "Set it back.", "on-call")
    expect(other.get_by_role("status")).to_contain_text("lead has already decided on notify")

    page.get_by_role("button", name="Copy the edit").click()
    expect(page.get_by_role("status")).to_have_text("Copied.")
    edit = page.evaluate("navigator.clipboard.readText()")
    keys = yaml.safe_load(file.read_text())
    file.write_text(file.read_text() + edit)
    expect(page.get_by_role("alert")).to_contain_text("the last good policy stays in force")

    # The ladder is open meanwhile, with the keyboard on a row.
    other.goto(server.web)
    other.keyboard.type("jj")
    row = other.get_by_role("row").filter(has=other.locator(":focus"))
    expect(row).to_contain_text("waiting for the policy")
    tools = keys["agents"]["support-agent"]["tools"]
    tools["refund_order"] |= yaml.safe_load(edit)["agents"]["support-agent"]["tools"]["refund_order"]
    keys["agents"]["a-first-agent"] = {"tools": {"send": {"effect": "write"}}}
    file.write_text(yaml.safe_dump(keys))
    expect(row).to_contain_text("Rung: notify")
    expect(row).to_contain_text("refund_order")
    expect(page.get_by_role("heading", name="The bar for autonomous")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()

    page.get_by_text("Promote to autonomous").click()
    page.get_by_label("Go ahead without the evidence").check()
    page.locator("#promote").get_by_label("Reason").press_sequentially("A trial.")
    page.get_by_label("Rollback").fill("Set it back.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The bar was overridden")).to_be_visible()
    refund(server, blind=True)
    expect(page.get_by_text("Look again before you make this edit.")).to_be_visible()
    decide(page, "Demote to approve", "It crossed a line.")
    expect(page.locator("#policy-edit")).to_contain_text("rung: approve")
    decide(page, "Keep at notify", "It was a drill.")
    expect(page.get_by_text("Decided, waiting for the policy")).to_be_hidden()

    expect(page.locator("#hold")).to_contain_text("A crossing placed the hold")
    decide(page, "Lift the hold", "The prompt is mended.")
    expect(page.locator("#hold")).to_be_hidden()
    decide(page, "Hold at approve", "For the sale.")
    expect(page.locator("#hold")).to_contain_text("lead placed the hold")
    expect(page.locator("#events")).to_contain_text("A hold was lifted by lead: The prompt is mended.")
    other.reload()
    expect(other.get_by_role("row").filter(has_text="on hold")).to_contain_text("refund_order")
    assert server.get("/api/guard/holds")["held"] == {"support-agent": ["refund_order"]}
    kinds = [one["kind"] for one in server.get("/api/history")["decisions"]]
    assert kinds == ["held", "lifted", "kept", "demoted", "held", "promoted", "promoted"]


def test_evidence_is_carried_with_its_figures_in_view(page, server):
    page.goto(server.web + ACTION)
    expect(page.locator("#decide")).to_contain_text(
        "That brings 3 runs, with 0 failures. The newer release passed 1 of 1"
    )
    decide(page, "Carry the evidence", "Only the wording changed.", "lead")
    expect(page.locator("#events")).to_contain_text("Evidence carried from v1 to v2 by lead")
    expect(page.get_by_text("Carry the evidence")).to_be_hidden()
