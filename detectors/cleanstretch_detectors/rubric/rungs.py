"""The policy's keys about an action's place on the autonomy ladder."""

from typing import Literal

from cleanstretch_detectors.rubric.base import Section

Rung = Literal["suggest", "approve", "notify", "autonomous"]
Rungs = Rung | dict[str, Rung]
"""One rung, or one for each environment, with `"*"` for the rest."""


class Split(Section):
    name: str
    when: str
    """A CEL condition over the call. The first split that holds takes it."""
    rung: Rungs | None = None
