"""The policy's keys about an action's place on the autonomy ladder."""

from functools import cached_property
from typing import Literal

from pydantic import field_validator

from cleanstretch_detectors.command_line import Effect
from cleanstretch_detectors.rubric.base import Name, Section
from cleanstretch_detectors.rubric.expressions import compile_condition
from cleanstretch_detectors.rubric.verify import Verify, listed
from cleanstretch_detectors.shell.patterns import parsed

Rung = Literal["suggest", "approve", "notify", "autonomous"]
Rungs = Rung | dict[str, Rung]
"""One rung, or one for each environment, with `"*"` for the rest."""


class Split(Section):
    name: Name
    """With no `command` or `when`, the name of a built-in action, such as `git-push`."""
    command: str | list[str] = []
    """Commands of a shell tool, such as `git push --force`. Words may be globs."""
    when: str = ""
    """A CEL condition over the call. The first split whose `command` and `when` hold takes it."""
    effect: Effect | None = None
    """With none, what the command does, else the tool's."""
    verify: Verify | list[Verify] | None = None
    """In place of the tool's."""
    claims: list[str] | None = None
    """In place of the command's verbs, or the tool's."""
    rung: Rungs | None = None
    """With none, the tool's."""

    @cached_property
    def commands(self) -> list[str]:
        return [self.command] if isinstance(self.command, str) else self.command

    @cached_property
    def verifications(self) -> list[Verify]:
        return listed(self.verify)

    @field_validator("when")
    @classmethod
    def _compiles(cls, when: str) -> str:
        compile_condition(when, "split")
        return when

    @field_validator("command")
    @classmethod
    def _parses(cls, command: str | list[str]) -> str | list[str]:
        for pattern in [command] if isinstance(command, str) else command:
            parsed(pattern)
        return command
