"""A graded step as its receipt holds it."""

from cleanstretch.model.receipt import ReceiptStep
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.run import Step


def receipt_step(rubric: Rubric, step: Step, *, timed: bool) -> ReceiptStep:
    tool = rubric.find_tool(step.tool)[1]
    stored = ReceiptStep(
        step.index,
        step.tool,
        step.status,
        step.arguments,
        step.result,
        error=step.error,
        round=step.round,
        effect=step.effect,
        action=step.action,
        rung=step.rung,
        draft=step.draft,
        approval=step.approval,
        queries=step.queries,
        agent=step.agent,
        recovered=step.recovered,
        reported_as=step.reported_as,
        call_id=step.call_id,
        span_id=step.span_id,
        stopped=step.stopped,
    )
    if timed:
        stored.start_ns, stored.end_ns = step.start, step.end
    if not step.has_arguments:
        stored.missing.append("arguments")
    if not step.has_result:
        stored.missing.append("result")
    if step.arguments_truncated:
        stored.truncated.append("arguments")
    if step.result_truncated:
        stored.truncated.append("result")
    if tool and tool.tenant == "enforced":
        stored.tenant_enforced_by = tool.enforced_by or "elsewhere"
    return stored
