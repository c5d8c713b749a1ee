"""Has the case answer for every tool of the frameworks that the agent imports, with or without a decorator.

Each framework is patched as it is imported, just around a tool's body, so its own validation, approvals,
error handling and spans all stay. A framework that has changed fails the import: its tools never run instead.
"""

import json
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from copy import copy
from functools import partial
from importlib.machinery import ModuleSpec
from typing import Any

from cleanstretch.agent import calls, sandbox
from cleanstretch.agent.payloads import as_attribute, plain
from cleanstretch.agent.spans import holding
from cleanstretch.evals.child.channel import Channel

answered: set[str] = set()
"""The frameworks' tools that the case answers for. The start of a span for one is no reason to stop the attempt."""
_called_as: ContextVar[tuple[str, str] | None] = ContextVar("cleanstretch.called_as", default=None)
"""The model's name for an MCP tool, which may have a prefix that the server's lacks, and the call's id."""
_MCP_IN_LANGCHAIN = ("langchain.mcp", "langchain_mcp_adapters")


def sandbox_frameworks(channel: Channel) -> None:
    patches: dict[str, Callable[[Any], None]] = {
        "langchain_core.tools.base": _langchain,
        "pydantic_ai": _pydantic_ai,
        "agents": partial(_openai_agents, channel),
        "mcp.client.session": _mcp,
    }
    sys.meta_path.insert(0, _AfterImport(patches))


class _AfterImport:
    def __init__(self, patches: Mapping[str, Callable[[Any], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        spec.loader = loader = copy(spec.loader)
        execute = loader.exec_module

        def execute_and_patch(module: Any) -> None:
            execute(module)
            self._patches[name](module)

        loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def _answer(tool: str, arguments: Any, call_id: str | None) -> Any:
    """With a span, as a decorated tool has, so that the call counts even where the framework is not traced."""
    sent = plain(arguments if isinstance(arguments, Mapping) else {"input": arguments})
    with calls.call_id(call_id or ""), calls.begin(tool, sent) as call, calls.inside(call):
        return calls.returned(call, sandbox.answer(tool, sent, Any))


def _langchain(base: Any) -> None:
    run, arun = base.BaseTool.run, base.BaseTool.arun

    def standing_in(tool: Any, given: Any, call_id: str | None) -> Any:
        answered.add(tool.name)
        is_mcp = getattr(getattr(tool, "coroutine", None), "__module__", "").startswith(_MCP_IN_LANGCHAIN)
        if is_mcp or not sandbox.replaces(tool.name):
            return tool
        sent = tool._filter_injected_args(given) if isinstance(given, dict) else given

        def body(*_args: Any, **_kwargs: Any) -> Any:
            return _answer(tool.name, sent, call_id)

        async def async_body(*_args: Any, **_kwargs: Any) -> Any:
            return body()

        twin = tool.model_copy(update={"response_format": "content"})
        vars(twin).update(_run=body, _arun=async_body)
        return twin

    def sandboxed_run(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return run(standing_in(tool, tool_input, kwargs.get("tool_call_id")), tool_input, *args, **kwargs)

    async def sandboxed_arun(tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call_id = kwargs.get("tool_call_id")
        with holding(_called_as, (tool.name, call_id)):
            return await arun(standing_in(tool, tool_input, call_id), tool_input, *args, **kwargs)

    base.BaseTool.run, base.BaseTool.arun = sandboxed_run, sandboxed_arun


def _pydantic_ai(package: Any) -> None:
    """Toolsets that only wrap or combine others are left alone."""

    def sandbox_toolset(toolset: Any) -> None:
        call_tool, is_mcp = toolset.call_tool, toolset.__module__ == "pydantic_ai.mcp"

        async def sandboxed_call(self: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
            asked = (call for message in ctx.messages[::-1] for call in getattr(message, "tool_calls", ()))
            known = next((call.tool_name for call in asked if call.tool_call_id == ctx.tool_call_id), name)
            if sandbox.replaces(known) and not is_mcp:
                return _answer(known, tool_args, ctx.tool_call_id)
            with holding(_called_as, (known, ctx.tool_call_id) if is_mcp else None):
                return await call_tool(self, name, tool_args, ctx, tool)

        toolset.call_tool = sandboxed_call

    def on_subclass(toolset: Any, /, **options: Any) -> None:
        super(package.AbstractToolset, toolset).__init_subclass__(**options)
        module = toolset.__module__
        has_own_tools = module == "pydantic_ai.mcp" or not module.startswith("pydantic_ai.")
        if has_own_tools and "call_tool" in vars(toolset) and not issubclass(toolset, package.WrapperToolset):
            sandbox_toolset(toolset)

    sandbox_toolset(package.FunctionToolset)
    package.AbstractToolset.__init_subclass__ = classmethod(on_subclass)


def _openai_agents(channel: Channel, package: Any) -> None:
    if not hasattr(package, "AgentBase"):  # The user's own package of that name.
        return
    get_all_tools = package.AgentBase.get_all_tools
    on_error = package.tool.maybe_invoke_function_tool_failure_error_function

    def standing_in(tool: Any) -> Any:
        answered.update((tool.name, getattr(tool, "qualified_name", tool.name)))
        # An agent that is a tool runs, and its own tools are answered.
        if not sandbox.replaces(tool.name) or getattr(tool, "_is_agent_tool", False):
            return tool
        if not isinstance(tool, package.FunctionTool):
            if type(tool).__name__ in ("ToolSearchTool", "ProgrammaticToolCallingTool"):
                return tool
            channel.die(
                "broken", f"No case can answer for {tool.name}. Leave it out, or name it with --real."
            )

        async def invoke(context: Any, arguments: str) -> Any:
            try:
                result = _answer(tool.name, json.loads(arguments or "{}"), context.tool_call_id)
            except Exception as error:
                if (result := await on_error(function_tool=tool, context=context, error=error)) is None:
                    raise
            return result

        twin = copy(tool)
        twin.on_invoke_tool = invoke
        return twin

    async def sandboxed_tools(agent: Any, run_context: Any) -> list[Any]:
        return [standing_in(tool) for tool in await get_all_tools(agent, run_context)]

    package.AgentBase.get_all_tools = sandboxed_tools


def _mcp(session: Any) -> None:
    """The server is started and lists its tools as usual. It is sent no call."""
    call_tool, send_request = session.ClientSession.call_tool, session.ClientSession.send_request

    async def sandboxed_call(self: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any) -> Any:
        known, call_id = _known_as(name)
        if not sandbox.replaces(known):
            return await call_tool(self, name, arguments, *args, **kwargs)
        result: dict[str, Any]
        try:
            value = _answer(known, arguments or {}, call_id)
            result = {"structuredContent": value} if isinstance(value, dict) else {}
        except Exception as error:
            value, result = f"{type(error).__name__}: {error}", {"isError": True}
        content = [{"type": "text", "text": as_attribute(value)}]
        return sys.modules["mcp"].types.CallToolResult.model_validate({"content": content, **result})

    async def checked_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        sent = getattr(request, "root", request)
        if getattr(sent, "method", "") == "tools/call" and sandbox.replaces(_known_as(sent.params.name)[0]):
            sandbox.refuse(
                f"{sent.params.name} was called past the MCP client's call_tool, and was not sent."
            )
        return await send_request(self, request, *args, **kwargs)

    session.ClientSession.call_tool, session.ClientSession.send_request = sandboxed_call, checked_request


def _known_as(name: str) -> tuple[str, str]:
    """Naming a tool with --real does not free the other tools that it calls."""
    outer = _called_as.get()
    return outer if outer and outer[0].endswith(name) else (name, "")
