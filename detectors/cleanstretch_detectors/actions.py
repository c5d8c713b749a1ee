"""Which action on the autonomy ladder a step is."""

from cleanstretch_detectors.rubric import Rubric, for_environment
from cleanstretch_detectors.run import Run, Step


def step_action(rubric: Rubric, run: Run, step: Step) -> tuple[str, str]:
    name, tool = rubric.find_tool(step.tool)
    if tool is None or not tool.writes:
        return "", ""
    return name, for_environment(tool.rung, run.environment) or ""
