"""Whether a call succeeded, from its span's marks, its result and the policy."""

from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Status, Step
from cleanstretch_detectors.values import at_path


def status_of(step: Step, tool: Tool | None) -> Status:
    if step.failed:
        return "error"
    if not step.has_result:
        return "unknown"
    if tool and any(at_path(step.result, field) != good for field, good in tool.succeeds.items()):
        return "error"
    return "ok"
