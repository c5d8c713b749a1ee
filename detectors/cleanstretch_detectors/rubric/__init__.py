"""The rubric: the part of the policy that grades a run."""

from cleanstretch_detectors.rubric.agent import Rubric, for_environment
from cleanstretch_detectors.rubric.tools import Tool

__all__ = ["Rubric", "Tool", "for_environment"]
