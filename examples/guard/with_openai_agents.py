from agents import Agent, function_tool, set_tracing_disabled
from agents.testing.model import ScriptedModel, assistant_message, function_call
from shop import CALLS, POLICY, REPLY, REQUEST, get_order, refund_order

from cleanstretch.guard import Guard
from cleanstretch.guard.openai_agents import GuardedRunner

set_tracing_disabled(True)  # The SDK would send this made-up run to OpenAI.
steps = [[function_call(tool, args, call_id=id)] for id, tool, args in CALLS]
model = ScriptedModel([*steps, [assistant_message(REPLY)]])
agent = Agent("support-agent", model=model, tools=[function_tool(get_order), function_tool(refund_order)])
guard = Guard(POLICY)

runner = GuardedRunner(guard)  # in the place of Runner

result = runner.run_sync(agent, REQUEST)
while result.interruptions:
    print("approving", result.interruptions[0].name)
    state = result.to_state()
    for call in result.interruptions:
        state.approve(call)
    result = runner.run_sync(agent, state)
print(result.final_output)
