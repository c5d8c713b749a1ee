"""The policy's keys about checks of the end state."""

from cleanstretch_detectors.rubric.base import Section


class Outcomes(Section):
    pass
