"""A library's agent in each framework, with a scripted model and no tracing code of its own."""

import os

FRAMEWORK = os.environ["FRAMEWORK"]
REQUEST, ANSWER = "Renew loan L7.", "I have renewed loan L7."
CALLS = [("get_loan", {"loan_id": "L7"}), ("renew_loan", {"loan_id": "L7"})]


def get_loan(loan_id: str) -> dict:
    """Looks a loan up."""
    return {"loan_id": loan_id, "title": "Middlemarch"}


def renew_loan(loan_id: str) -> dict:
    """Renews a loan."""
    return {"loan_id": loan_id, "status": "ok"}


def with_langchain():
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Model(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    script = [AIMessage("", tool_calls=[{"name": name, "args": args, "id": name}]) for name, args in CALLS]
    model = Model(messages=iter([*script, AIMessage(ANSWER)]))
    create_agent(model, [get_loan, renew_loan], name=FRAMEWORK).invoke({"messages": [("user", REQUEST)]})


def with_pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    exec(os.environ["SETUP_LINE"], {"Agent": Agent})
    script = iter([*(ToolCallPart(name, args) for name, args in CALLS), TextPart(ANSWER)])
    model = FunctionModel(lambda *_: ModelResponse([next(script)]))
    Agent(model, tools=[get_loan, renew_loan], name=FRAMEWORK).run_sync(REQUEST)


def with_openai_agents():
    import json

    import agents
    import httpx2
    from openai import AsyncOpenAI

    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args in CALLS
    ]
    script = iter([*({"tool_calls": [call]} for call in calls), {"content": ANSWER}])

    def answer(_):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant"} | next(script)}
        return httpx2.Response(200, json={"id": "1", "model": "scripted", "choices": [choice]})

    # The instrumentation must have replaced the SDK's own exporter before tracing is let on.
    (processor,) = agents.tracing.get_trace_provider()._multi_processor._processors
    assert "OpenInference" in type(processor).__name__
    agents.set_tracing_disabled(False)
    client = AsyncOpenAI(http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(answer)))
    tools = [agents.function_tool(get_loan), agents.function_tool(renew_loan)]
    model = agents.OpenAIChatCompletionsModel("scripted", client)
    agents.Runner.run_sync(agents.Agent(FRAMEWORK, tools=tools, model=model), REQUEST)


def with_own_loop():
    names = {}
    exec(os.environ["SETUP_LINE"], names)
    agent = names["agent"]
    with agent.run(FRAMEWORK, request=REQUEST) as run:
        agent.tool(get_loan)("L7")
        agent.tool(renew_loan)("L7")
        run.answer(ANSWER)


globals()[f"with_{FRAMEWORK.replace('-', '_')}"]()
