"""Which action on the autonomy ladder a step is."""

from cleanstretch_detectors.rubric import Rubric, Tool, for_environment
from cleanstretch_detectors.rubric.expressions import Undecided, as_step, call_values, holds, run_values
from cleanstretch_detectors.run import Run, Step


def step_action(rubric: Rubric, run: Run, step: Step) -> tuple[str, str]:
    """The action (`tool`, `tool/split`, or "" for a read or an unlisted tool) and its rung, or "".

    A call that may or may not be in a split counts for the tool itself, and so earns the split nothing.
    """
    name, tool = rubric.find_tool(step.tool)
    if tool is None or not tool.writes:
        return "", ""
    actions = possible_actions(name, tool, run, step)
    return (
        actions[0]
        if len(actions) == 1
        else (name, run.rungs.get(name, for_environment(tool.rung, run.environment) or ""))
    )


def possible_actions(name: str, tool: Tool, run: Run, step: Step) -> list[tuple[str, str]]:
    """One action and rung, or several where a split's condition cannot be decided for this call."""
    rung = for_environment(tool.rung, run.environment) or ""
    actions: list[tuple[str, str]] = []
    for split in tool.splits:
        part = f"{name}/{split.name}"
        action = part, run.rungs.get(part, for_environment(split.rung, run.environment) or rung)
        try:
            if holds(split.when, "split", as_step(call_values(step)) | run_values(run)):
                return [*actions, action]
        except Undecided:
            actions.append(action)
    return [*actions, (name, run.rungs.get(name, rung))]
