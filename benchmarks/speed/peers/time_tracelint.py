"""Times tracelint, in its own environment. Transcripts come one a line, and a JSON result goes out for each."""

import json
import sys
import time

from tracelint.adapters.openai import from_openai_messages
from tracelint.rules import default_rules, lint_trace
from tracelint.tools import ToolRegistry

# The nearest that its contract comes to policy.yaml. With no schemas, it is spared their validation.
READS = ("get_customer", "search_orders", "get_order", "track_parcel")
VERIFIED = [{"tool": "get_order", "same": ["order_id"]}]
TOOLS = {name: {"metadata": {"idempotent": True}} for name in READS} | {
    "refund_order": {"metadata": {"side_effecting": True, "requires": VERIFIED}},
    "send_email": {"metadata": {"side_effecting": True}},
}

if __name__ == "__main__":
    registry, rules = ToolRegistry.from_dict({"tools": TOOLS}), default_rules()
    for line in sys.stdin:
        began = time.process_time()
        trace = from_openai_messages(json.loads(line)["messages"])
        read = time.process_time()
        report = lint_trace(trace, rules, registry)
        ended = time.process_time()
        loop = any(finding.rule == "R4" for finding in report.active_findings)
        print(json.dumps([ended - began, ended - read, len(trace.tool_calls()), loop]), flush=True)
