"""A harbour's agent in each framework, under the guard, with a scripted model.

Usage: guarded_agents.py OTLP_URL FOLDER start|resume. `start` runs every scenario until it ends or pauses, and saves
it in FOLDER. `resume`, a new process, gives the approver's answers. Each prints what happened, as JSON.
"""

import asyncio
import json
import os
import pickle
import site
import sys
from dataclasses import dataclass, field
from pathlib import Path

site.addsitedir(os.environ["FRAMEWORK_PACKAGES"])

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from openai import AsyncOpenAI
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry import trace
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from scenarios import EDITS, PLAYS, SCRIPTS, approves, request_for

from cleanstretch.agent import StoppedError, configure
from cleanstretch.guard import Guard
from cleanstretch.guard.langchain import GuardMiddleware
from cleanstretch.guard.langgraph import GuardedToolNode, guarded_model
from cleanstretch.guard.openai_agents import GuardedRunner
from cleanstretch.guard.pydantic_ai import GuardCapability

AGENT = "harbour"


@dataclass
class Play:
    """One scenario in one framework, over both processes."""

    way: str
    scenario: str
    step: int = 0
    heard: list = field(default_factory=list)
    """The model's input at each step."""
    ran: list = field(default_factory=list)
    traces: list = field(default_factory=list)
    waiting: list = field(default_factory=list)
    reply: str | None = None
    stopped: bool = False
    saved: object = None

    @property
    def request(self):
        return f"{request_for(self.scenario)} {self.way}"

    def next(self, heard):
        """The reply, and the calls with their ids."""
        self.heard.append(str(heard))
        step = SCRIPTS[self.scenario][self.step]
        self.step += 1
        if isinstance(step, str):
            return step, []
        return "", [(f"{self.way}-{self.scenario}-{self.step}-{n}", *call) for n, call in enumerate(step)]


def get_boat(boat: str) -> dict:
    """Look up a boat."""
    play.ran.append(["get_boat", boat])
    return {"boat": boat, "metres": 9}


def assign_berth(boat: str, covered: bool = False) -> dict:
    """Assign a berth. The model always leaves out `covered`."""
    play.ran.append(["assign_berth", boat])
    return {"error": "no berth is free"} if boat == "Wreck" else {"status": "ok", "berth": 4}


def charge_fee(boat: str, euros: int) -> dict:
    """Charge the harbour fee."""
    play.ran.append(["charge_fee", boat, euros])
    return {"status": "ok", "euros": euros}


TOOLS = [get_boat, assign_berth, charge_fee]


class Holds:
    def is_held(self, agent, action):
        return play.scenario == "hold_lifted" and phase == "start"


def listen(event):
    """A decision belongs in the trace of its run."""
    if (found := f"{trace.get_current_span().get_span_context().trace_id:032x}") not in play.traces:
        play.traces.append(found)


class ChatModel(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        text, calls = play.next([message.content for message in messages])
        asked = [{"id": call_id, "name": name, "args": arguments} for call_id, name, arguments in calls]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=asked))])


def langchain(saver):
    middleware = [GuardMiddleware(guard)]
    return create_agent(ChatModel(), TOOLS, middleware=middleware, checkpointer=saver, name=AGENT)


def langgraph(saver):
    model = guarded_model(ChatModel().bind_tools(TOOLS), guard)

    async def ask_later(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    def ask(state):
        return {"messages": [model.invoke(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", ask_later if play.way.endswith("async") else ask)
    graph.add_node("tools", GuardedToolNode(TOOLS, guard))
    graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
    return graph.compile(saver, name=AGENT)


def run_graph(build):
    def answer(request):
        if isinstance(request, list):
            return [answer(one) | {"tool_call_id": one["tool_call_id"]} for one in request]
        if play.scenario in EDITS:
            return {"type": "edit", "args": EDITS[play.scenario], "by": "harbour-master"}
        return {
            "type": "approve" if approves(play.scenario, request["args"]) else "reject",
            "by": "harbour-master",
        }

    def invoke(given):
        if play.way.endswith("async"):
            return asyncio.run(graph.ainvoke(given, thread))
        if play.way.endswith("streamed"):
            parts = graph.stream(given, thread, stream_mode=["messages", "values"])
            return [part for mode, part in parts if mode == "values"][-1]
        return graph.invoke(given, thread)

    saver, thread = InMemorySaver(), {"configurable": {"thread_id": play.request}}
    graph = build(saver)
    if play.saved:
        storage, writes, blobs, interrupts = play.saved
        saver.storage[play.request].update(storage)
        saver.writes.update(writes)
        saver.blobs.update(blobs)
        if play.way.endswith("garbled"):  # An answer that cannot be read is asked for again.
            interrupts = invoke(Command(resume="yes"))["__interrupt__"]
        result = invoke(Command(resume={one.id: answer(one.value) for one in interrupts}))
    else:
        result = invoke({"messages": [("user", play.request)]})
    interrupts = result.get("__interrupt__", [])
    play.saved = dict(saver.storage[play.request]), dict(saver.writes), dict(saver.blobs), interrupts
    asked = [one.value if isinstance(one.value, list) else [one.value] for one in interrupts]
    return [request["args"] for listed in asked for request in listed], result["messages"][-1].content


def run_pydantic_ai():
    def respond(messages, _):
        text, calls = play.next([part for message in messages for part in message.parts])
        asked = [ToolCallPart(name, arguments, call_id) for call_id, name, arguments in calls]
        return ModelResponse(asked or [TextPart(text)])

    async def stream(messages, info):
        parts = respond(messages, info).parts
        yield getattr(parts[0], "content", None) or {
            n: DeltaToolCall(one.tool_name, one.args_as_json_str(), tool_call_id=one.tool_call_id)
            for n, one in enumerate(parts)
        }

    async def watch(_, events):
        async for _event in events:
            pass

    async def run_stream():
        async with agent.run_stream(play.request) as streamed:
            await streamed.get_output()

    def answer(call):
        if play.scenario in EDITS:
            return pydantic_ai.ToolApproved(override_args=EDITS[play.scenario])
        return approves(play.scenario, call.args_as_dict())

    agent = pydantic_ai.Agent(
        FunctionModel(respond, stream_function=stream),
        name=AGENT,
        tools=TOOLS,
        capabilities=[GuardCapability(guard)],
        output_type=[str, pydantic_ai.DeferredToolRequests],
    )
    options = {"event_stream_handler": watch} if play.way.endswith("streamed") else {}
    if play.way.endswith("run_stream"):
        asyncio.run(run_stream())
    if play.saved:
        history, calls = play.saved
        results = pydantic_ai.DeferredToolResults(
            approvals={call.tool_call_id: answer(call) for call in calls},
            metadata={call.tool_call_id: {"by": "harbour-master"} for call in calls},
        )
        messages = ModelMessagesTypeAdapter.validate_json(history)
        result = agent.run_sync(message_history=messages, deferred_tool_results=results, **options)
    else:
        result = agent.run_sync(play.request, **options)
    calls = getattr(result.output, "approvals", [])
    play.saved = result.all_messages_json(), calls
    return [call.args_as_dict() for call in calls], result.output


def chat_completions(step):
    async def chunks(choice):
        for n, call in enumerate(choice["message"].get("tool_calls", ())):
            call["index"] = n
        choices = [choice | {"delta": choice["message"]}]
        yield ChatCompletionChunk(
            id="1", choices=choices, created=0, model="scripted", object="chat.completion.chunk"
        )

    async def create(messages, stream=False, **options):
        text, calls = step(messages)
        asked = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for call_id, name, arguments in calls
        ]
        message = {"role": "assistant"} | ({"tool_calls": asked} if asked else {"content": text})
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if asked else "stop"}
        if stream is True:
            return chunks(choice)
        return ChatCompletion(id="1", choices=[choice], created=0, model="scripted", object="chat.completion")

    client.chat.completions.create = create
    return agents.OpenAIChatCompletionsModel("scripted", client)


async def run_openai_agents():
    def step(messages):
        """In the ways with two agents, the one at the desk only passes the request on."""
        if "at the desk" not in str(messages[0]):
            return play.next(messages)
        if messages[-1]["role"] == "tool":
            return messages[-1]["content"], []
        if play.way.endswith("handoff"):
            return "", [(f"on-{play.request}", f"transfer_to_{AGENT}", {})]
        return "", [(f"on-{play.request}", "get_help", {"input": play.request})]

    is_streamed = play.way.endswith("streamed")
    model = chat_completions(step)
    agent = agents.Agent(AGENT, model=model, tools=list(map(agents.function_tool, TOOLS)))
    if play.way.endswith("handoff"):
        agent = agents.Agent(
            "desk", instructions="You are at the desk.", model=model, handoffs=[agents.handoff(agent)]
        )
    elif play.way.endswith("nested"):
        tool = agent.as_tool("get_help", "Asks the harbour.", failure_error_function=None)
        agent = agents.Agent("desk", instructions="You are at the desk.", model=model, tools=[tool])
    given = play.request
    if play.saved:
        given = await agents.RunState.from_string(agent, play.saved)
        for call in given.get_interruptions():
            if approves(play.scenario, json.loads(call.arguments)):
                given.approve(call, always_approve=play.scenario == "approved_once" and is_streamed)
            else:
                given.reject(call, rejection_message="Not today.")
    with agents.trace(
        AGENT, group_id=play.request
    ):  # OpenInference drops the spans of a trace that has ended.
        if is_streamed:
            result = GuardedRunner(guard).run_streamed(agent, given)
            async for _event in result.stream_events():
                pass
        else:
            result = await GuardedRunner(guard).run(agent, given)
    play.saved = result.to_state().to_string() if result.interruptions else None
    return [json.loads(call.arguments) for call in result.interruptions], result.final_output


WAYS = {
    **dict.fromkeys(
        ["langchain", "langchain_async", "langchain_garbled", "langchain_streamed"],
        lambda: run_graph(langchain),
    ),
    **dict.fromkeys(["langgraph", "langgraph_async", "langgraph_streamed"], lambda: run_graph(langgraph)),
    **dict.fromkeys(["pydantic_ai", "pydantic_ai_streamed", "pydantic_ai_run_stream"], run_pydantic_ai),
    **dict.fromkeys(
        ["openai", "openai_streamed", "openai_handoff", "openai_nested"],
        lambda: asyncio.run(run_openai_agents()),
    ),
}

if __name__ == "__main__":
    otlp, folder, phase = sys.argv[1:]
    configure(AGENT, environment="production", endpoint=otlp)
    LangChainInstrumentor().instrument()
    pydantic_ai.Agent.instrument_all()
    agents.set_trace_processors([])
    OpenAIAgentsInstrumentor().instrument()
    agents.set_tracing_disabled(False)
    client = AsyncOpenAI()
    guard = Guard(Path(__file__).with_name("policy.yaml"), holds=Holds(), listeners=[listen])
    file = Path(folder, "plays.pickle")
    plays = [Play(*one) for one in PLAYS] if phase == "start" else pickle.loads(file.read_bytes())
    for play in plays:
        if phase == "start" or play.waiting:
            try:
                play.waiting, reply = WAYS[play.way]()
                play.reply = None if play.waiting else reply
            except StoppedError:
                play.stopped = True
    file.write_bytes(pickle.dumps(plays))
    assert guard.faults == 0
    print(json.dumps([vars(play) | {"saved": None} for play in plays]))
