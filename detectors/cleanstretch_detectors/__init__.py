"""Steps and a rubric in, findings out. These names are all that a detector of your own needs."""

from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.finding import Finding, Severity, Unchecked
from cleanstretch_detectors.gaps import NO_CONTENT, TRUNCATED, Gap
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.runtime.grader import Grader
from cleanstretch_detectors.runtime.plan import detector_severities

__all__ = [
    "NO_CONTENT",
    "TRUNCATED",
    "Detector",
    "Finding",
    "Gap",
    "Grader",
    "Rubric",
    "Run",
    "Severity",
    "Step",
    "Tool",
    "Unchecked",
    "Utterance",
    "detector_severities",
]
