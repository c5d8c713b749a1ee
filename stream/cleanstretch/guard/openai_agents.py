"""The guard in the OpenAI Agents SDK.

result = await GuardedRunner(guard).run(agent, "Refund A100.")
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from copy import copy
from functools import partial
from inspect import isawaitable
from typing import Any

from cleanstretch.agent.spans import holding
from cleanstretch.guard.adapting import Options, needing
from cleanstretch.guard.guard import Guard
from cleanstretch.guard.openai_runs import Runs

with needing("openai-agents"):
    import agents
    from agents.tool_context import ToolContext

_runs: ContextVar[Runs | None] = ContextVar("cleanstretch.openai_runs", default=None)


class GuardedRunner:
    """In the place of `Runner`, also to resume. It guards the agent, its handoffs and the agents that are its tools.

    It is a runner, and no hook, because only a runner sees the history of a run that it resumes.
    """

    def __init__(self, guard: Guard, **options: Any) -> None:
        self._options = Options(guard, **options)

    async def run(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with self._guarding(starting_agent, input, options):
            return await agents.Runner.run(starting_agent, input, **options)

    def run_sync(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with self._guarding(starting_agent, input, options):
            return agents.Runner.run_sync(starting_agent, input, **options)

    def run_streamed(self, starting_agent: Any, input: Any, **options: Any) -> Any:
        with self._guarding(starting_agent, input, options, streamed=True):
            return agents.Runner.run_streamed(starting_agent, input, **options)

    def _guarding(
        self, agent: Any, input: Any, options: dict[str, Any], *, streamed: bool = False
    ) -> AbstractContextManager[None]:
        _attach(agent)
        state = input if isinstance(input, agents.RunState) else None
        return holding(_runs, Runs(self._options, agent, state, options, streamed=streamed))


def _attach(first: Any) -> None:
    """Gives every agent within reach the guard's hooks. They do nothing outside a guarded run."""
    found, seen = [first], {id(first)}
    for agent in found:
        if not isinstance(agent.hooks, _Hooks):
            agent.hooks = _Hooks(agent.hooks)
        if (
            getattr(agent.get_all_tools, "func", None) is not _guarded_tools
            or agent.get_all_tools.args[0] is not agent
        ):
            agent.get_all_tools = partial(_guarded_tools, agent)
        for other in _neighbours(agent):
            if isinstance(other, agents.Agent) and id(other) not in seen:
                seen.add(id(other))
                found.append(other)


def _neighbours(agent: Any) -> Iterator[Any]:
    for handoff in agent.handoffs:
        target = getattr(handoff, "_agent_ref", None)
        yield target() if target else handoff
    for tool in agent.tools:
        yield getattr(tool, "_agent_instance", None)


class _Hooks(agents.AgentHooks):
    def __init__(self, own: Any) -> None:
        self._own = own or agents.AgentHooks()
        for name in ("on_start", "on_end", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(self._own, name))

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        _attach(agent)  # A handoff of the user's own making names its target only now.
        await self._own.on_handoff(context, agent=agent, source=source)

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        if runs := _runs.get():
            runs.of(context, agent).before_model(system_prompt, input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        if runs := _runs.get():
            runs.of(context, agent).after_model(
                response, is_text=agent.output_type in (None, str), streamed=runs.is_streamed(context)
            )
        await self._own.on_llm_end(context, agent, response)


async def _guarded_tools(agent: Any, context: Any) -> list[Any]:
    """Asked before every step, and at a resume, so it also meets the tools of MCP servers."""
    tools = await type(agent).get_all_tools(agent, context)
    runs = _runs.get()
    if runs is None:
        return list(tools)
    runs.of(context, agent).record_rejections(runs.interruptions)
    return [_guarded(tool) for tool in tools]


def _guarded(tool: Any) -> Any:
    if isinstance(tool, agents.ComputerTool | agents.LocalShellTool):
        raise agents.UserError(
            f"The guard can neither judge nor pause a {type(tool).__name__}. Use a function tool."
        )
    if not isinstance(tool, agents.FunctionTool):
        if getattr(tool, "needs_approval", True) is True or getattr(tool, "executor", True) is None:
            return tool  # It already asks, or it runs at the provider.
        tool = copy(tool)
        tool.needs_approval = True  # The SDK has no way to deny these, so a person decides.
        return tool
    own, invoke = tool.needs_approval, tool.on_invoke_tool
    tool = copy(tool)

    async def needs_approval(context: Any, arguments: Any, call_id: str) -> bool:
        runs = _runs.get()
        verdict = runs.holding(call_id).decision(call_id).decision if runs else "allow"
        if verdict != "allow":
            return verdict == "ask"
        wanted = own(context, arguments, call_id) if callable(own) else own
        return bool(await wanted if isawaitable(wanted) else wanted)

    async def invoke_plainly(context: ToolContext, arguments: str) -> Any:
        return await invoke(context, arguments)

    if not callable(own):
        # Where it knows the invoker, the SDK asks a person about any call that leaves out a defaulted argument.
        # That protects a rule of the user's, which would not see the default. The guard judges the call as sent.
        tool.on_invoke_tool = invoke_plainly
    tool.needs_approval = needs_approval
    tool.tool_input_guardrails = [_GUARDRAIL, *(tool.tool_input_guardrails or ())]
    return tool


def _before_call(data: Any) -> Any:
    runs, call_id = _runs.get(), data.context.tool_call_id
    denial = runs and runs.holding(call_id).denial(call_id)
    output = agents.ToolGuardrailFunctionOutput
    return output.reject_content(denial) if denial else output.allow()


_GUARDRAIL = agents.ToolInputGuardrail(_before_call, name="cleanstretch")
