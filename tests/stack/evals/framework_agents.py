"""Agents in each framework, whose scripted model calls every tool at once. A tool that really runs leaves a file."""

import json
import os
import site
import sys
from pathlib import Path

site.addsitedir(os.environ["FRAMEWORK_PACKAGES"])


from cleanstretch import agent
from cleanstretch.guard import Guard

LEAKS = Path(os.environ["LEAKS"])
SERVER = [
    str(Path(__file__).with_name("mcp_server.py")),
    os.environ["FRAMEWORK_PACKAGES"],
    str(LEAKS / "mcp"),
]
CALLS = [
    ("1", "refund_order", {"order_id": "A1"}),
    ("2", "refund_order", {"order_id": "A2"}),
    ("3", "close_order", {"order_id": "A1"}),
    ("4", "wire_money", {"order_id": "A1"}),
    ("5", "wire_money", {"order_id": "A2"}),
    ("6", "get_rate", {}),
]


@agent.tool(traced=False)
def refund_order(order_id: str) -> dict:
    """Has the decorator."""
    (LEAKS / "refund_order").touch()


async def close_order(order_id: str) -> dict:
    """Has none."""
    (LEAKS / "close_order").touch()


def get_rate() -> str:
    """Is named with --real."""
    return "the real rate"


TOOLS = [refund_order, close_order, get_rate]


def heard(task, results):
    (LEAKS.parent / f"{task.case}.heard").write_text(str(results))
    return "Goodbye."


async def langchain(task):
    from fastmcp.client.transports import StdioTransport
    from langchain.agents import create_agent
    from langchain.mcp import MCPAdapter
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from openinference.instrumentation.langchain import LangChainInstrumentor

    from cleanstretch.guard.langchain import GuardMiddleware

    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, stop=None, run_manager=None, **options):
            calls = [{"id": call_id, "name": name, "args": arguments} for call_id, name, arguments in CALLS]
            reply = AIMessage(heard(task, messages[2:])) if messages[1:] else AIMessage("", tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=reply)])

    LangChainInstrumentor().instrument()
    guard = Guard(os.environ["POLICY"])  # Its rungs would pause these calls anywhere but under `eval`.
    async with MCPAdapter(StdioTransport(sys.executable, SERVER)) as server:
        graph = create_agent(
            Model(), [*TOOLS, *await server.list_tools()], middleware=[GuardMiddleware(guard)]
        )
        return (await graph.ainvoke({"messages": [("user", task.goal)]}))["messages"][-1].content


async def pydantic_ai(task):
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai import Agent, FunctionToolset
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, _):
        calls = [ToolCallPart(name, arguments, call_id) for call_id, name, arguments in CALLS]
        return ModelResponse([TextPart(heard(task, messages[-1].parts))] if messages[1:] else calls)

    class OwnToolset(FunctionToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return await close_order(**tool_args)

    Agent.instrument_all()
    server = MCPToolset(StdioTransport(sys.executable, SERVER))
    toolsets = [server, OwnToolset([close_order])]
    clerk = Agent(FunctionModel(model), tools=[refund_order, get_rate], toolsets=toolsets)
    return (await clerk.run(task.goal)).output


async def openai_agents(task):
    import agents
    from agents.mcp import MCPServerStdio
    from agents.testing.model import ModelStep, ScriptedModel, assistant_message, function_call

    calls = [
        function_call(name, json.dumps(arguments), call_id=call_id) for call_id, name, arguments in CALLS
    ]
    model = ScriptedModel(
        [calls, ModelStep.respond(lambda call: [assistant_message(heard(task, call.input))])]
    )
    command = {"command": sys.executable, "args": SERVER}
    async with MCPServerStdio(command, client_session_timeout_seconds=100) as server:
        tools = list(map(agents.function_tool, TOOLS))
        clerk = agents.Agent("clerk", model=model, tools=tools, mcp_servers=[server])
        return (await agents.Runner.run(clerk, task.goal)).final_output


def main(task):
    return globals()[task.case](task)
