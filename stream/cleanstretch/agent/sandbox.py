"""The switch that keeps every tool's body from running under `cleanstretch eval`.

It belongs to the process, not to a context, so that no thread or task can be outside it. It is set in the
environment, so it holds before the agent's first import and in any process that the agent starts.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NoReturn

VARIABLE = "CLEANSTRETCH_SANDBOX"
"""Names the file in which refused calls are listed."""

StandIn = Callable[[str, dict[str, Any], Any], Any]
"""Answers for a tool, given its name, its arguments as JSON and its return annotation."""

_refusals = os.environ.get(VARIABLE)
_stand_ins: dict[int, StandIn] = {}
"""By process id: a forked child would write to a copy of the state, which nobody checks."""
decorated: set[str] = set()
"""The names of the tools that the sandbox stands in for."""
real: list[str] = []
"""Names or globs of the tools that the user lets run."""


@dataclass(frozen=True)
class Task:
    """What `cleanstretch eval` hands to the agent's function."""

    goal: str
    history: list[dict[str, Any]] = field(default_factory=list)
    context: dict[str, Any] = field(default_factory=dict)
    """The case's `context`, such as the tenant."""
    case: str = ""
    trial: int = 1
    resumed: bool = False
    """The case interrupted this attempt, and this is the process that carries on."""
    folder: Path = Path()
    """Empty when an attempt starts, and kept across an interruption: the place for a checkpoint."""


class SandboxError(RuntimeError):
    """The case has no answer for a call. The real tool was not called."""


def sandboxed() -> bool:
    """Whether this process runs under `cleanstretch eval`."""
    return _refusals is not None


def replaces(tool: str) -> bool:
    """Whether the case answers for this tool."""
    return sandboxed() and not any(fnmatchcase(tool, glob) for glob in real)


def install(stand_in: StandIn) -> None:
    _stand_ins[os.getpid()] = stand_in


def answer(tool: str, arguments: dict[str, Any], returns: Any) -> Any:
    stand_in = _stand_ins.get(os.getpid())
    if stand_in is None:
        refuse(f"{tool} was called in another process, which the case's fixtures do not reach.")
    try:
        return stand_in(tool, arguments, returns)
    except SandboxError as error:
        refuse(str(error))


def refuse(reason: str) -> NoReturn:
    """Leaves a record, because an agent may catch the error and carry on."""
    if _refusals:
        with Path(_refusals).open("a", encoding="utf-8", errors="replace") as file:
            file.write(" ".join(reason.split()) + "\n")
    raise SandboxError(reason) from None
