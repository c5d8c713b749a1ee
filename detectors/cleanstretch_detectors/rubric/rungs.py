"""The policy's keys about an action's place on the autonomy ladder."""

from typing import Literal

from pydantic import field_validator

from cleanstretch_detectors.rubric.base import Name, Section
from cleanstretch_detectors.rubric.expressions import compile_condition

Rung = Literal["suggest", "approve", "notify", "autonomous"]
Rungs = Rung | dict[str, Rung]
"""One rung, or one for each environment, with `"*"` for the rest."""


class Split(Section):
    name: Name
    when: str
    """A CEL condition over the call. The first split that holds takes it."""
    rung: Rungs | None = None
    """With none, the tool's."""

    @field_validator("when")
    @classmethod
    def _compiles(cls, when: str) -> str:
        compile_condition(when, "split")
        return when
