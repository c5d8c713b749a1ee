"""The policy's keys about the release gate."""

from cleanstretch_detectors.rubric.base import Section


class Gate(Section):
    pass
