"""What a scrape costs for a policy of many agents."""

from statistics import median

from benchmarks.speed.checks import require_equal
from benchmarks.speed.report import Table, Target
from benchmarks.speed.serving import Server, cpu_seconds, export, scratch
from benchmarks.speed.stories import Call, Story, as_json
from benchmarks.speed.workload import requests_of, spans_of
from tests.support.server import fetch

_AGENTS, _SCRAPES = 50, 9
_READS = [f"get_{thing}" for thing in ("customer", "order", "parcel", "invoice", "ticket")]
_WRITES = [f"update_{thing}" for thing in ("customer", "order", "parcel", "invoice", "ticket")]
_MOST_LINES = 7_300


def policy_for(agents):
    tools = {name: {"effect": "read"} for name in _READS}
    tools |= {name: {"effect": "write", "rung": "notify"} for name in _WRITES}
    return as_json({"version": 1, "agents": {agent: {"tools": tools} for agent in agents}})


def run_of(agent, number):
    """It calls every tool."""
    calls = [Call(tool, as_json({"id": "A100"}), as_json({"status": "ok"})) for tool in _READS + _WRITES]
    spans = spans_of(Story("Bring the records of A100 up to date.", calls, "That is all."), number)
    top = spans[-1].span
    top.name = f"invoke_agent {agent}"
    next(one for one in top.attributes if one.key == "gen_ai.agent.name").value.string_value = agent
    return spans


def _scraped(server):
    costs = []
    for _ in range(_SCRAPES):
        before = cpu_seconds(server.process)
        _, body = fetch(f"{server.web}/metrics")
        costs.append(cpu_seconds(server.process) - before)
    return [body.count(b"\n"), 1000 * median(costs)]


def scrape(scale):
    """A scrape for 50 agents with 10 tools each."""
    agents = [f"agent-{number}" for number in range(max(2, round(_AGENTS * scale)))]
    with scratch() as folder:
        (policy := folder / "policy.yaml").write_text(policy_for(agents))
        with Server(folder, policy=policy) as server:
            idle = _scraped(server)
            for number, agent in enumerate(agents):
                for request in requests_of(run_of(agent, number)):
                    export(server.otlp_http, request)
            server.settle()
            require_equal("runs", server.work().paths.total(), len(agents))
            busy = _scraped(server)
    rows = [["None has run", *idle], ["Each has called every tool in production", *busy]]
    target = Target(f"Lines exported in advance for {len(agents)} agents", idle[0], "", _MOST_LINES)
    return Table("A scrape", [f"{len(agents)} agents", "Lines", "CPU milliseconds"], rows, [target])
