from typing import Self

from cleanstretch_detectors.calls.names import among
from cleanstretch_detectors.detector import Detector, only_where
from cleanstretch_detectors.finding import Severity
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step


class UnlistedTool(Detector):
    """The agent used a tool that its job does not need.

    ## Why

    No rule covers a tool that the policy does not know, and a job that reaches for another job's tools has
    strayed or been steered. It is a line under `only_listed_tools`, or outside the `tools` of the run's
    `cleanstretch.job`. Otherwise it is a note, so that a new tool is noticed.

    ## Example

    ```yaml
    only_listed_tools: true
    tools:
      "get_*": {effect: read}
      refund_order: {effect: irreversible}
    jobs:
      order-lookup: {tools: ["get_*"]}
    ```

    `delete_customer` crosses the line in any run, and `refund_order` in an `order-lookup` run.

    ## Remedy

    Take the tool away from the agent, or list it with its effect.
    """

    name = "unlisted_tool"
    severity = "line"
    needs_policy = "`tools`, on the agent or a job"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._subjects: dict[str, str] = {}
        job = rubric.jobs.get(run.job)
        self._job_tools = job.tools if job else None

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return bool(rubric.tools) or _limits_jobs(rubric)

    @classmethod
    def default_severity(cls, rubric: Rubric) -> Severity:
        return "line" if rubric.only_listed_tools or _limits_jobs(rubric) else "note"

    def fork(self) -> Self:
        return self.copy_with(_subjects={})

    @only_where(lambda rubric, name, tool: tool is None or _limits_jobs(rubric))
    def call(self, step: Step, tool: Tool | None) -> None:
        severity: Severity = "line"
        names = [step.tool] if step.via else [step.tool, step.reported_as or step.tool]
        if self._job_tools is not None and not any(among(name, self._job_tools) for name in names):
            message = f"The job {self.run.job} may not use {step.tool}. Take the tool away from that job."
        elif tool is None and self.rubric.tools and not self.rubric.namesakes(step.tool):
            message = f"{step.tool} is not in the policy. List it with its effect, or take it from the agent."
            severity = "line" if self.rubric.only_listed_tools else "note"
        else:
            return
        subject = self._subjects.setdefault(step.tool, step.key)
        advice = "You may not use that tool here. Do without it, or tell the user what you cannot do."
        self.report(subject, message, [step], severity=severity, advice=advice)


def _limits_jobs(rubric: Rubric) -> bool:
    return any(job.tools is not None for job in rubric.jobs.values())
