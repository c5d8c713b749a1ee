"""`eval` on a real LangGraph agent, whose tools run side by side in its thread pool."""

from pathlib import Path

from cleanstretch import grade
from tests.stack.parts.frameworks import site_packages

AGENT = Path(__file__).with_name("graph_agent.py")
CASE = """
version: 1
kind: scripted
goal: TOOL
writes: {TOOL: [{returns: {status: ok}}]}
expect: [{wrote: TOOL, count: 2}]
"""


def test_a_decorated_tool_is_sandboxed_and_another_is_stopped(command, tmp_path, monkeypatch):
    monkeypatch.setenv("FRAMEWORK_PACKAGES", str(site_packages()))
    monkeypatch.setenv("LEAK_FILE", str(tmp_path / "leak"))
    for switch in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(switch, "false")
    for tool in ("refund_order", "wire_money"):
        (tmp_path / f"{tool}.yaml").write_text(CASE.replace("TOOL", tool))
    code, _, error = command("eval", f"{AGENT}:main", tmp_path, "--trials", 1, "-o", tmp_path / "out")
    assert code == 0, error
    decorated, bare = grade(tmp_path / "out")
    assert not (tmp_path / "leak").exists()
    assert sorted(step.arguments["order_id"] for step in decorated.steps) == ["A1", "A2"]
    assert (decorated.path, decorated.outcome) == ("pass", "pass")
    assert "wire_money has no @agent.tool" in bare.checks[0].detail
