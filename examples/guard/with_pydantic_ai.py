from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from shop import CALLS, POLICY, REPLY, REQUEST, get_order, refund_order

from cleanstretch.guard import Guard
from cleanstretch.guard.pydantic_ai import GuardCapability

steps = iter([*(ToolCallPart(tool, args, id) for id, tool, args in CALLS), TextPart(REPLY)])
model = FunctionModel(lambda messages, info: ModelResponse([next(steps)]))
tools = [get_order, refund_order]
guard = Guard(POLICY)

outputs = [str, DeferredToolRequests]
agent = Agent(model, tools=tools, capabilities=[GuardCapability(guard)], output_type=outputs)

result = agent.run_sync(REQUEST)
while isinstance(result.output, DeferredToolRequests):
    print("approving", result.output.approvals[0].tool_name)
    answers = DeferredToolResults(approvals={call.tool_call_id: True for call in result.output.approvals})
    result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)
print(result.output)
