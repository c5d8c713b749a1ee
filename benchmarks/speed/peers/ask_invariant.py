"""Times Invariant's LocalPolicy, which calls no service. `guard.py` describes the lines in and out."""

import json
import os
import sys
import time

from invariant.analyzer import LocalPolicy

POLICY = """
raise "another tenant" if:
    (call: ToolCall)
    call.function.arguments.tenant_id != "acme"

raise "refunded twice" if:
    (first: ToolCall) -> (second: ToolCall)
    first is tool:refund_order
    second is tool:refund_order
    first.function.arguments.order_id == second.function.arguments.order_id
"""

if __name__ == "__main__":
    os.environ["INVARIANT_MAX_ITERATIONS"] = (
        "1000000"  # Its default of 100 is too few for a run of 100 calls.
    )
    policy = LocalPolicy.from_string(POLICY)
    for line in sys.stdin:
        job = json.loads(line)
        messages = job["messages"]
        for message in messages[1::2]:
            function = message["tool_calls"][0]["function"]
            function["arguments"] = json.loads(function["arguments"])
        places = range(len(messages) - 2 * job["timed"] + 1, len(messages), 2)
        began = time.process_time()
        allowed = [not policy.analyze_pending(messages[:at], [messages[at]]).errors for at in places]
        print(json.dumps([time.process_time() - began, allowed]), flush=True)
