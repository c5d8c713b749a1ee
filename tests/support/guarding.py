"""An agent under the guard, a line for each response."""

import json
from functools import cache
from itertools import count

import yaml

from cleanstretch.guard import Guard
from cleanstretch.model.policy.loader import parse_policy

SHOP = """
tenant: {key: tenant_id, value: acme}
tools:
  get_order: {effect: read}
  run_sql: {effect: read, tenant: sql}
  add_note: {effect: write}
  refund_order: {effect: irreversible, verify: {by: [get_order], match: [order_id]}}
"""
A100, B200 = {"order_id": "A100"}, {"order_id": "B200"}
READ, REFUND = ("get_order", A100), ("refund_order", A100)
OK = '{"status": "ok"}'

_ids = count()


@cache
def policy_of(entry=SHOP, more=""):
    """`more` adds to the entry, and to its tools."""
    base, added = yaml.safe_load(entry), yaml.safe_load(more) or {}
    tools = base.get("tools", {})
    tools |= {name: tools.get(name, {}) | keys for name, keys in added.pop("tools", {}).items()}
    return parse_policy(json.dumps({"version": 1, "agents": {"shop": base | added | {"tools": tools}}}))


def guard_of(more="", **options):
    return Guard(policy_of(SHOP, more), **options)


def response(*calls, text=None):
    asked = [
        {
            "id": f"c{next(_ids)}",
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(arguments)},
        }
        for tool, arguments in calls
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": asked} if asked else {})


def result(call_id, content=OK):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


class Guarded:
    def __init__(self, guard, request="Refund A100 and B200.", **options):
        self.conversation = guard.conversation(**options)
        self.messages = []
        self.user(request)

    def add(self, *messages):
        self.messages += messages
        self.conversation.add(*messages)

    def user(self, text):
        self.add({"role": "user", "content": text})

    def proposes(self, *calls, text=None):
        self.add(response(*calls, text=text))
        return self.conversation.check()

    def does(self, *calls, returns=OK):
        """Runs those that are allowed, and gives each call's decision."""
        decisions = self.proposes(*calls).decisions
        self.add(*(result(one.call_id, returns if one.allowed else one.reason) for one in decisions))
        return decisions

    def verdicts(self, *calls, returns=OK):
        return [one.decision for one in self.does(*calls, returns=returns)]
