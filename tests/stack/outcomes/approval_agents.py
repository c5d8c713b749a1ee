"""A pharmacy agent in each framework, which asks before it dispenses. It knows nothing of cleanstretch.

Usage: approval_agents.py OTLP_URL FRAMEWORK TASK... A task is the approver's decisions on the parallel calls of
one response, such as `approve+reject`. `explain` is a rejection with the approver's own words. With `sneak`,
the model also asks for a write that the agent does not put before the approver.
"""

import asyncio
import json
import sys
import uuid

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

AGENT = "pharmacy"
REPLY = "Is there anything else?"
REASON = "Wait for the doctor."


def get_prescription(number: str) -> dict:
    """Look up a prescription."""
    return {"number": number, "tablets": 30}


def dispense(number: str, tablets: int, urgent: bool = False) -> dict:
    """Dispense a prescription."""
    return {"status": "ok", "number": number, "tablets": tablets}


def discard(number: str) -> dict:
    """Discard a prescription."""
    return {"status": "ok"}


def request_for(decisions):
    return " ".join(
        ["Dispense", *(f"{'XX' if one == 'sneak' else 'RX'}{n}" for n, one in enumerate(decisions))]
    )


def next_calls(request, results):
    """The scripted model: it reads every prescription, dispenses them all at once, and then only speaks."""
    numbers = request.split()[1:]
    if results >= 2 * len(numbers):
        return []
    calls = [("get_prescription", {"number": number}) for number in numbers]
    if results:
        calls = [
            ("discard", {"number": one})
            if one.startswith("XX")
            else ("dispense", {"number": one, "tablets": 30})
            for one in numbers
        ]
    return [(f"call_{uuid.uuid4().hex[:12]}", *call) for call in calls]


def langchain(tasks):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command
    from openinference.instrumentation.langchain import LangChainInstrumentor

    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, stop=None, run_manager=None, **options):
            calls = next_calls(messages[0].content, sum(message.type == "tool" for message in messages))
            asked = [{"id": call_id, "name": name, "args": arguments} for call_id, name, arguments in calls]
            reply = AIMessage("" if calls else REPLY, tool_calls=asked)
            return ChatResult(generations=[ChatGeneration(message=reply)])

    def answer(decision, request):
        edited = {"name": request["name"], "args": request["args"] | {"tablets": 10}}
        return {
            "edit": {"type": "edit", "edited_action": edited},
            "explain": {"type": "reject", "message": REASON},
        }.get(decision, {"type": decision})

    LangChainInstrumentor().instrument()
    for mode in ("batched", "per_call"):
        approver = HumanInTheLoopMiddleware({"dispense": True}, interrupt_mode=mode)
        tools = [get_prescription, dispense, discard]
        agent = create_agent(Model(), tools, middleware=[approver], checkpointer=InMemorySaver(), name=AGENT)
        for decisions in tasks:
            thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
            waiting = agent.invoke({"messages": [("user", request_for(decisions))]}, thread)["__interrupt__"]
            if mode == "batched":
                resume = {"decisions": list(map(answer, decisions, waiting[0].value["action_requests"]))}
            else:
                resume = {
                    one.id: answer(decisions[int(one.value["args"]["number"][2:])], one.value)
                    for one in waiting
                }
            agent.invoke(Command(resume=resume), thread)


def pydantic_ai(tasks):
    from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool, ToolApproved, ToolDenied
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.toolsets import FunctionToolset

    def model(messages, _):
        parts = [part for message in messages for part in message.parts]
        calls = next_calls(parts[0].content, sum(part.part_kind == "tool-return" for part in parts))
        asked = [ToolCallPart(name, arguments, call_id) for call_id, name, arguments in calls]
        return ModelResponse(asked or [TextPart(REPLY)])

    def answer(decision, call):
        return {
            "approve": True,
            "reject": False,
            "explain": ToolDenied(REASON),
            "edit": ToolApproved(override_args=call.args_as_dict() | {"tablets": 10}),
        }[decision]

    Agent.instrument_all()
    declared = FunctionToolset([Tool(dispense, requires_approval=True)])
    for gated in (declared, FunctionToolset([dispense]).approval_required()):
        agent = Agent(
            FunctionModel(model),
            name=AGENT,
            tools=[get_prescription, discard],
            toolsets=[gated],
            output_type=[str, DeferredToolRequests],
        )
        for decisions in tasks:
            paused = agent.run_sync(request_for(decisions))
            calls = zip(decisions, paused.output.approvals, strict=False)
            results = DeferredToolResults(
                approvals={call.tool_call_id: answer(one, call) for one, call in calls}
            )
            agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)


def openai_agents(tasks):
    import agents
    from openai import AsyncOpenAI
    from openai.types.chat import ChatCompletion
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    async def create(messages, **options):
        calls = next_calls(messages[0]["content"], sum(message["role"] == "tool" for message in messages))
        asked = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for call_id, name, arguments in calls
        ]
        message = {"role": "assistant"} | ({"tool_calls": asked} if asked else {"content": REPLY})
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if asked else "stop"}
        return ChatCompletion(id="1", choices=[choice], created=0, model="scripted", object="chat.completion")

    async def run(decisions):
        paused = await agents.Runner.run(agent, request_for(decisions))
        state = paused.to_state()
        for decision, call in zip(decisions, paused.interruptions, strict=False):
            if decision == "approve":
                state.approve(call)
            else:
                state.reject(call, rejection_message=REASON if decision == "explain" else None)
        with agents.trace("resume"):  # OpenInference drops the spans of a trace that has ended.
            await agents.Runner.run(agent, state)

    agents.set_trace_processors([])
    OpenAIAgentsInstrumentor().instrument()
    agents.set_tracing_disabled(False)
    client = AsyncOpenAI()
    client.chat.completions.create = create
    tools = [
        *map(agents.function_tool, (get_prescription, discard)),
        agents.function_tool(dispense, needs_approval=True),
    ]
    agent = agents.Agent(AGENT, model=agents.OpenAIChatCompletionsModel("scripted", client), tools=tools)
    for decisions in tasks:
        asyncio.run(run(decisions))


if __name__ == "__main__":
    otlp, framework, *tasks = sys.argv[1:]
    resource = Resource.create({"service.name": AGENT, "deployment.environment.name": "production"})
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{otlp}/v1/traces")))
    trace.set_tracer_provider(provider)
    globals()[framework]([task.split("+") for task in tasks])
    provider.shutdown()
