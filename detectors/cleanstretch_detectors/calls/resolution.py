"""Works out what a call does, once, before any detector looks. It needs the arguments and no result."""

from copy import copy
from typing import Any

from cleanstretch_detectors.calls.actions import Share, shares_of, weightiest
from cleanstretch_detectors.calls.names import may_rename, writes
from cleanstretch_detectors.calls.sorts import Sort, calls_listed, dispatched, line_of, request_of, sort_of
from cleanstretch_detectors.calls.status import arguments_gap
from cleanstretch_detectors.command_line import EFFECTS, Command, Effect
from cleanstretch_detectors.gaps import AMBIGUOUS_TOOL, BATCHED_CALLS, RULE_ERROR
from cleanstretch_detectors.rubric import Rubric, Tool, for_environment
from cleanstretch_detectors.rubric.rungs import Split
from cleanstretch_detectors.rubric.verify import Verify
from cleanstretch_detectors.run import Part, Run, Step
from cleanstretch_detectors.shell.catalog import catalog

_DISPATCHERS_DEEP = 4
_NOTHING = Command("", (), "read")


def resolve(rubric: Rubric, run: Run, step: Step) -> Tool | None:
    """Fills in the step's listed name, effect, action, rung and verbs, and gives the entry that holds for it.

    That is the tool's entry with the call's own effect, `verify`, `claims` and `rung` laid over it, and None
    for a tool that the policy does not list.
    """
    reported = step.tool
    step.tool, tool = rubric.find_tool(reported)
    sort = sort_of(step.tool)
    if sort.name_fields or (tool.dispatch if tool else rubric.tools):
        tool = _see_through(rubric, step, tool)
        sort = sort_of(step.tool)
    if step.tool != reported:
        step.reported_as = reported
    if tool is None and (names := rubric.namesakes(step.tool) or _renamed(rubric, step.tool)):
        step.doubt = AMBIGUOUS_TOOL, f"{step.tool} could be {' or '.join(names)} in the policy."
    commands = _commands(sort, tool, step)
    if commands or (tool and tool.splits):
        return _divide(tool, run, step, commands)
    step.writes = writes(step.tool, tool)
    if tool is not None:
        step.effect = tool.effect
        if tool.claims:
            step.verbs = frozenset(tool.claims)
        if step.writes:
            step.action = step.tool
            step.rung = run.rungs.get(step.tool, for_environment(tool.rung, run.environment) or "")
    return tool


def _renamed(rubric: Rubric, name: str) -> list[str]:
    """The listed tools with rules of their own that an unlisted one could be, under a prefix or a suffix."""
    return [
        listed
        for listed, tool in rubric.tools.items()
        if (tool.verify or tool.rung or tool.tenant or tool.recipients) and may_rename(name, listed)
    ]


def as_listed(rubric: Rubric, step: Step) -> tuple[Step, Tool | None]:
    """A copy with the name and arguments that the receipt will show, for use before the step is graded."""
    listed = copy(step)
    listed.tool, tool = rubric.find_tool(step.tool)
    return listed, _see_through(rubric, listed, tool)


def _see_through(rubric: Rubric, step: Step, tool: Tool | None) -> Tool | None:
    """Makes a dispatcher's step that of the tool that it names, unless only the dispatcher is listed."""
    for _ in range(_DISPATCHERS_DEEP):
        sort = sort_of(step.tool)
        if gap := arguments_gap(step):
            if rubric.tools and (tool.dispatch if tool else "name" in sort.name_fields):
                step.doubt = gap, f"The tool that {step.tool} called was not captured in full."
            break
        named = [] if tool else calls_listed(step.tool, step.arguments, rubric)
        named = named or dispatched(sort, tool, step.arguments)
        calls = [(*rubric.find_tool(name), inner) for name, inner in named]
        if len(calls) != 1:
            if any(entry and (entry.writes or entry.tenant or entry.splits) for _, entry, _ in calls):
                step.doubt = (
                    BATCHED_CALLS,
                    f"{step.tool} made several calls, which have no steps of their own.",
                )
            break
        name, entry, arguments = calls[0]
        if entry is None and tool is not None and not tool.dispatch:
            break
        if rubric.tenant and isinstance(arguments, dict) and rubric.tenant.key in step.arguments:
            arguments = {rubric.tenant.key: step.arguments[rubric.tenant.key], **arguments}
        if entry and tool and tool.rung and entry.writes and not entry.rung:
            entry = entry.changed((id(tool),), rung=tool.rung)
        step.via, step.tool, step.arguments, tool = step.via or step.tool, name, arguments, entry
    return tool


def _commands(sort: Sort, tool: Tool | None, step: Step) -> tuple[Command, ...]:
    arguments = step.arguments
    takes_command = isinstance(arguments, dict) and ("command" in arguments or "cmd" in arguments)
    if not (sort.shell or sort.http or takes_command or (tool and tool.is_shell)) or arguments_gap(step):
        return ()
    step.line = line_of(sort, tool, arguments)
    if step.line:
        return step.line.commands or (_NOTHING,)
    sent = request_of(arguments) if sort.http else None
    return (sent,) if sent else ()


def _divide(tool: Tool | None, run: Run, step: Step, commands: tuple[Command, ...]) -> Tool | None:
    shares = shares_of(tool, run, step, commands)
    main = weightiest(shares)
    effect: Effect = max((share.part.effect for share in shares), key=EFFECTS.index)
    step.parts = tuple(share.part for share in shares)
    step.effect, step.writes = effect, effect != "read"
    step.opaque = any(_is_opaque(share) for share in shares)
    stated = [verbs for share in shares if (verbs := _verbs(tool, share)) is not None]
    step.verbs = frozenset().union(*stated)
    if step.writes:
        step.action, step.rung = main.part.name, main.part.rung
    if tool is None:
        return None
    verify = {id(read): read for share in shares for read in _verifications(tool, step, share)}
    split = _only(main)
    changes: dict[str, Any] = {
        "effect": effect,
        "verify": list(verify.values()) or None,
        "claims": sorted(step.verbs) if stated else None,
        "rung": ((split and split.rung) or tool.rung) if step.writes else None,
    }
    return tool.changed((effect, tuple(verify), step.verbs, bool(stated), id(split)), **changes)


def _only(share: Share) -> Split | None:
    return share.splits[0] if len(share.splits) == 1 else None


def _is_opaque(share: Share) -> bool:
    split = _only(share)
    described = split is not None and split.claims is not None
    return bool(share.command and share.command.opaque) and share.part.effect != "read" and not described


def _verbs(tool: Tool | None, share: Share) -> frozenset[str] | None:
    """None where only the tool's name says."""
    split, command = _only(share), share.command
    if split and split.claims is not None:
        return frozenset(split.claims)
    declared = frozenset(tool.claims or ()) if tool else frozenset()
    if command is None:
        if _became_read(tool, share.part):
            return frozenset()
        return declared if tool and tool.claims is not None else None
    if share.part.effect == "read" and command.kind != "test":
        return command.verbs if command.effect == "read" else frozenset()
    if declared and not command.opaque:
        declared -= catalog().verbs  # `claims: [push]` on a shell does not make a commit a push
    return command.verbs | declared


def _verifications(tool: Tool, step: Step, share: Share) -> list[Verify]:
    inherited = [] if _became_read(tool, share.part) else tool.verifications
    options = [
        split.verifications if split and split.verify is not None else inherited for split in share.splits
    ]
    if all(option == options[0] for option in options):
        return options[0]
    reason = (
        f"The splits of {step.tool} could not be decided for a call, so what must verify it is not known."
    )
    step.doubt = arguments_gap(step) or RULE_ERROR, reason
    return []


def _became_read(tool: Tool | None, part: Part) -> bool:
    return tool is not None and tool.writes and part.effect == "read"
