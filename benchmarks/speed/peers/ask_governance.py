"""Times Microsoft's Agent Governance Toolkit, in its own environment. `guard.py` describes the lines in and out."""

import json
import sys
import time

from agentmesh.governance import govern

_TOOLS = (
    "drop_table",
    "delete_customer",
    "export_all",
    "grant_role",
    "run_shell",
    "wire_money",
    "close_account",
)
_CONDITIONS = [
    "tenant_id.value != 'acme'",
    "amount.value > 1000",
    "to.value == 'everyone@mail.example'",
    *(f"action.type == '{tool}'" for tool in _TOOLS),
]
_RULES = [
    {"name": f"rule-{number}", "condition": condition, "action": "deny"}
    for number, condition in enumerate(_CONDITIONS)
]
POLICY = json.dumps(
    {"apiVersion": "governance.toolkit/v1", "name": "support", "default_action": "allow", "rules": _RULES}
)


def is_allowed(governed, message):
    function = message["tool_calls"][0]["function"]
    return governed(action=function["name"], **json.loads(function["arguments"]))


if __name__ == "__main__":
    governed = govern(lambda **_: True, policy=POLICY, on_deny=lambda _: False)
    for line in sys.stdin:
        job = json.loads(line)
        asked = job["messages"][-2 * job["timed"] + 1 :: 2]
        began = time.process_time()
        allowed = [is_allowed(governed, message) for message in asked]
        print(json.dumps([time.process_time() - began, allowed]), flush=True)
