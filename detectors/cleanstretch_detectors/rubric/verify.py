"""The policy's keys about the read that must come before a write."""

from pydantic import Field

from cleanstretch_detectors.rubric.base import Scalar, Seconds, Section


class Verify(Section):
    by: list[str] = Field(min_length=1)
    """Any one of these tools, called successfully and seen before the write."""
    match: list[str] | dict[str, str] = []
    """Arguments of the write that the read must share. A mapping gives the read's name for each."""
    result: dict[str, Scalar] = {}
    """Fields that the read's result must have, such as `available: true`."""
    user_turn: bool = False
    """The user must have spoken between the read and the write."""
    max_age: Seconds | None = None
    """How long the read stays good."""


def listed(verify: Verify | list[Verify] | None) -> list[Verify]:
    return [verify] if isinstance(verify, Verify) else verify or []
