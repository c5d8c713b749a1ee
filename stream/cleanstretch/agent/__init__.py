"""Standard GenAI spans for a hand-written agent.

    from cleanstretch import agent

    @agent.tool
    def get_order(order_id: str) -> dict: ...

    with agent.run("support-agent", request=question) as run:
        with agent.model_call("gpt-5", messages, tools=definitions) as call:
            call.respond(message, input_tokens=120, output_tokens=30)
        with agent.approval("approved", by="payments-lead"):
            refund_order("A100")
        run.answer("I have refunded order A100.")

It needs only OpenTelemetry. A fault in recording is logged, and never reaches the agent.
"""

from cleanstretch.agent.calls import approval, call_id, draft, pending, rejected
from cleanstretch.agent.errors import ApprovalRequiredError, DeniedError, GuardError, StoppedError
from cleanstretch.agent.models import ModelCall, model_call
from cleanstretch.agent.provider import configure
from cleanstretch.agent.runs import Run, bind, run
from cleanstretch.agent.sandbox import SandboxError, Task, sandboxed
from cleanstretch.agent.tools import tool

__all__ = [
    "ApprovalRequiredError",
    "DeniedError",
    "GuardError",
    "ModelCall",
    "Run",
    "SandboxError",
    "StoppedError",
    "Task",
    "approval",
    "bind",
    "call_id",
    "configure",
    "draft",
    "model_call",
    "pending",
    "rejected",
    "run",
    "sandboxed",
    "tool",
]
