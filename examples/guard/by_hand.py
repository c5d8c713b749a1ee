import shop
from shop import CALLS, POLICY, REPLY, REQUEST

from cleanstretch import agent
from cleanstretch.guard import Guard

tools = {"get_order": agent.tool(shop.get_order), "refund_order": agent.tool(shop.refund_order)}
guard = Guard(POLICY)

with agent.run("support-agent", REQUEST, guard=guard) as run:
    for _, tool, arguments in CALLS:
        try:
            result = tools[tool](**arguments)
        except agent.DeniedError as denial:
            result = str(denial)  # The model gets this as the call's result.
        except agent.ApprovalRequiredError:
            print("approving", tool)
            with agent.approval("approved", by="payments-lead"):
                result = tools[tool](**arguments)
    run.answer(REPLY)  # It raises DeniedError for a false reply.
    print(REPLY)
