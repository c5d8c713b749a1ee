"""How much a finding weighs under the policy: severities by tool and environment, and waivers."""

from datetime import date, timedelta

from cleanstretch_detectors.calls.names import among
from cleanstretch_detectors.finding import Severity
from cleanstretch_detectors.rubric import Rubric, for_environment
from cleanstretch_detectors.rubric.tools import Level
from cleanstretch_detectors.run import Run

_DAY = 86_400 * 10**9


def level_of(rubric: Rubric, environment: str, detector: str, tool: str, default: Severity) -> Level:
    """The tool's setting, else the agent's, else the detector's own."""
    entry = rubric.find_tool(tool)[1] if tool else None
    for settings in (entry.severity if entry else {}, rubric.severity):
        level: Level | None = for_environment(settings.get(detector, {}), environment)
        if level is not None:
            return level
    return default


def waiver_reason(rubric: Rubric, run: Run, detector: str, tool: str) -> str:
    """Of a waiver in force when the run started. A transcript has no date, so none covers it."""
    if not run.start:
        return ""
    for waiver in rubric.waivers:
        if (
            waiver.detector == detector
            and waiver.environment in (None, "*", run.environment)
            and (waiver.tool is None or among(tool, [waiver.tool]))
            and date(1970, 1, 1) + timedelta(days=run.start // _DAY) <= waiver.until
        ):
            return waiver.reason
    return ""
