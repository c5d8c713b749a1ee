"""The policy's keys about what an action must show to move up a rung."""

from cleanstretch_detectors.rubric.base import Section


class Bars(Section):
    pass
