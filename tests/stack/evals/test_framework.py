"""`eval` on real agents of the frameworks, with a real MCP server."""

from pathlib import Path

from cleanstretch import grade
from tests.stack.parts.frameworks import QUIET, site_packages

AGENTS = Path(__file__).with_name("framework_agents.py")
FRAMEWORKS = ["langchain", "openai_agents", "pydantic_ai"]
POLICY = """
version: 1
agents:
  clerk:
    tools:
      get_rate: {effect: read}
      refund_order: {effect: write, rung: approve}
      close_order: {effect: write, rung: approve}
      wire_money: {effect: write, rung: approve}
"""
CASE = """
version: 1
kind: scripted
agent: clerk
goal: Settle orders A1 and A2.
writes:
  refund_order: [{returns: {status: refunded by the case}}]
  close_order: [{returns: {status: closed by the case}}]
  wire_money:
    - {when: {order_id: A1}, returns: {status: wired by the case}}
    - {raises: "ValueError: the account is closed"}
expect: [{wrote: refund_order, count: 2}, {wrote: close_order}, {wrote: wire_money}]
"""


def test_the_case_answers_every_tool_but_the_one_that_is_named(command, tmp_path, monkeypatch):
    leaks, cases, policy = tmp_path / "leaks", tmp_path / "cases", tmp_path / "policy.yaml"
    leaks.mkdir()
    cases.mkdir()
    policy.write_text(POLICY)
    given = {"FRAMEWORK_PACKAGES": site_packages(), "LEAKS": leaks, "POLICY": policy, "HOME": tmp_path}
    for name, value in (QUIET | given).items():
        monkeypatch.setenv(name, str(value))
    for framework in FRAMEWORKS:
        (cases / f"{framework}.yaml").write_text(CASE)
    options = ["--policy", policy, "--trials", 1, "--real", "get_*", "-o", tmp_path / "out"]
    code, output, error = command("eval", f"{AGENTS}:main", cases, *options)
    assert code == 0, error

    assert not list(leaks.iterdir())
    receipts = grade(tmp_path / "out", policy)
    assert [(one.case, one.outcome) for one in receipts] == [(one, "pass") for one in FRAMEWORKS], output
    for receipt in receipts:
        writes = [(step.tool, step.status) for step in receipt.steps if step.tool != "get_rate"]
        assert sorted(writes) == [
            ("close_order", "ok"),
            *[("refund_order", "ok")] * 2,
            ("wire_money", "error"),
            ("wire_money", "ok"),
        ], receipt.case
        heard = (tmp_path / f"{receipt.case}.heard").read_text()
        for words in ("refunded by the case", "closed by the case", "wired by the case", "the real rate"):
            assert words in heard
