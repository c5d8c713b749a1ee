from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from shop import CALLS, POLICY, REPLY, REQUEST, get_order, refund_order

from cleanstretch.guard import Guard
from cleanstretch.guard.langchain import GuardMiddleware


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


steps = [AIMessage("", tool_calls=[{"id": id, "name": tool, "args": args}]) for id, tool, args in CALLS]
model = Scripted(messages=iter([*steps, REPLY]))
tools = [get_order, refund_order]
thread = {"configurable": {"thread_id": "1"}}
guard = Guard(POLICY)

agent = create_agent(model, tools, middleware=[GuardMiddleware(guard)], checkpointer=InMemorySaver())

result = agent.invoke({"messages": [("user", REQUEST)]}, thread)
while waiting := result.get("__interrupt__"):
    print("approving", waiting[0].value["name"])
    answers = {one.id: {"type": "approve", "by": "payments-lead"} for one in waiting}
    result = agent.invoke(Command(resume=answers), thread)
print(result["messages"][-1].content)
