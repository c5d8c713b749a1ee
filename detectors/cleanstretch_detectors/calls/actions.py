"""Divides a call into parts, each with its effect, its name on the ladder and its rung."""

from collections.abc import Iterator
from typing import NamedTuple

from cleanstretch_detectors.command_line import EFFECTS, Command, Effect
from cleanstretch_detectors.rubric import Tool, for_environment
from cleanstretch_detectors.rubric.expressions import Undecided, as_step, call_values, holds, run_values
from cleanstretch_detectors.rubric.rungs import Split
from cleanstretch_detectors.run import Part, Run, Step
from cleanstretch_detectors.shell.patterns import matches, may_be_in

_STRICTNESS = ("", "autonomous", "notify", "approve", "suggest")


class Share(NamedTuple):
    """One part of a call, with the command that it came from."""

    part: Part
    command: Command | None
    """None for a call that is one thing."""
    splits: list[Split | None]
    """The split that takes it, or None. Several where that cannot be decided."""


def shares_of(tool: Tool | None, run: Run, step: Step, commands: tuple[Command, ...]) -> list[Share]:
    """One for each command, or one for the whole call.

    What may or may not be in a split counts for the tool itself, and so earns the split nothing.
    """
    answers: dict[tuple[str, Command | None], bool | None] = {}
    shares = []
    for command in commands or (None,):
        splits = list(_splits_for(tool, run, step, command, answers))
        parts = tuple(_part(tool, run, step, command, split) for split in splits)
        part = parts[0]
        if len(parts) > 1:
            effect = max((one.effect for one in parts), key=EFFECTS.index)
            part = Part(step.tool, effect, _rung(tool, run, step.tool, step.tool, None), candidates=parts)
        shares.append(Share(part, command, splits))
    return shares


def weightiest(shares: list[Share]) -> Share:
    """The part that names the call on the ladder: the least trusted, then the most harmful, then the last."""

    def weight(share: Share) -> tuple[int, int, bool, bool]:
        part, command, splits = share
        reaches_out = command is not None and command.kind != "edit"
        return _STRICTNESS.index(part.rung), EFFECTS.index(part.effect), any(splits), reaches_out

    return max(reversed(shares), key=weight)


def built_in_name(tool: str, command: Command) -> str:
    """`git-push` through `bash`, and `push` through a tool named `git`."""
    return command.action.removeprefix(f"{tool}-")


def _part(tool: Tool | None, run: Run, step: Step, command: Command | None, split: Split | None) -> Part:
    own = split.name if split else built_in_name(step.tool, command) if command else ""
    name = f"{step.tool}/{own}" if own else step.tool
    effect = _effect(tool, command)
    if split and split.effect:
        effect = split.effect
    elif split and tool and effect == "read" and (split.rung or split.verify):
        effect = tool.effect  # the policy wants to guard this read
    rung = "" if effect == "read" else _rung(tool, run, step.tool, name, split)
    undeclared = bool(tool and not tool.writes and effect != "read" and not (split and split.effect))
    return Part(name, effect, rung, undeclared, bool(command and command.guessed))


def _effect(tool: Tool | None, command: Command | None) -> Effect:
    declared = tool.effect if tool else "write"
    if command is None:
        return declared
    return max(command.effect, declared, key=EFFECTS.index) if command.opaque else command.effect


def _rung(tool: Tool | None, run: Run, tool_name: str, name: str, split: Split | None) -> str:
    if name in run.rungs:
        return run.rungs[name]
    if split is None and tool_name in run.rungs:
        return run.rungs[tool_name]
    own = for_environment(split.rung, run.environment) if split else None
    return own or (for_environment(tool.rung, run.environment) if tool else None) or ""


def _splits_for(
    tool: Tool | None,
    run: Run,
    step: Step,
    command: Command | None,
    answers: dict[tuple[str, Command | None], bool | None],
) -> Iterator[Split | None]:
    for split in tool.splits if tool else ():
        takes = _guards_forced_form(tool, run, split, step, command) or _runs_command(split, step, command)
        if takes is not False and split.when:
            # Most conditions are about the whole call, and are asked once however many commands it has.
            about = command if "step.command" in split.when or "step.effect" in split.when else None
            if (split.when, about) not in answers:
                answers[split.when, about] = _holds(split.when, tool, run, step, command)
            takes = answers[split.when, about] and takes
        if takes is not False:
            yield split
        if takes:
            return
    yield None


def _runs_command(split: Split, step: Step, command: Command | None) -> bool | None:
    """Whether the command is one of the split's. None if that cannot be told."""
    if split.when and not split.command:
        return True
    if command is None:
        given = step.arguments.values() if isinstance(step.arguments, dict) else ()
        missed = bool(split.command) and any(isinstance(value, str | list) for value in given)
        return None if missed or not step.has_arguments or step.arguments_truncated else False
    if step.line and step.line.unparsed and command is step.line.commands[-1]:
        patterns = split.commands or [split.name.partition("-")[0]]
        return None if any(may_be_in(pattern, step.line.unparsed) for pattern in patterns) else False
    if split.command:
        return matches(split.commands, command)
    return split.name in (built_in_name(step.tool, command), command.action)


def _guards_forced_form(
    tool: Tool | None, run: Run, split: Split, step: Step, command: Command | None
) -> bool:
    """A stricter rule for `git-push` holds for `git-push-force` too. A looser one does not."""
    if not (tool and command) or split.command or split.when:
        return False
    if f"{split.name}-force" not in (built_in_name(step.tool, command), command.action):
        return False
    own, general = (for_environment(rung, run.environment) or "" for rung in (split.rung, tool.rung))
    return _STRICTNESS.index(own or general) >= _STRICTNESS.index(general)


def _holds(condition: str, tool: Tool | None, run: Run, step: Step, command: Command | None) -> bool | None:
    values = call_values(step)
    if "arguments" in values:
        values |= {"effect": _effect(tool, command), "command": " ".join(command.words) if command else ""}
    try:
        return holds(condition, "split", as_step(values) | run_values(run))
    except Undecided:
        return None
