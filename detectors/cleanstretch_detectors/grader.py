"""Runs a rubric's detectors over one run."""

from cleanstretch_detectors.finding import Finding, Unchecked
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.rules import built_in
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.status import status_of
from cleanstretch_detectors.values import digest


class Grader:
    """Takes a run's moments in order, as `Detector` describes them, and gives findings as they arise.

    Runs of one trace share `occurrences`, so that equal calls in two of them get different keys.
    """

    def __init__(self, rubric: Rubric, run: Run, occurrences: dict[str, int] | None = None) -> None:
        self.run = run
        self.steps: list[Step] = []
        self._rubric = rubric
        self._occurrences = {} if occurrences is None else occurrences
        self._detectors = [kind(rubric, run) for kind in built_in().values() if kind.applies(rubric)]

    def user(self, message: Utterance) -> None:
        for detector in self._detectors:
            detector.user(message)

    def call(self, step: Step) -> None:
        self._prepare(step)
        step.index = len(self.steps)
        self.steps.append(step)
        identity = f"{step.tool}:{step.arguments_digest}"
        count = self._occurrences[identity] = self._occurrences.get(identity, 0) + 1
        step.key = f"{identity}:{count}"
        tool = self._rubric.find_tool(step.tool)[1]
        for detector in self._detectors:
            detector.call(step, tool)

    def seen(self, step: Step) -> None:
        if step.earlier:
            self._prepare(step)
        tool = self._rubric.find_tool(step.tool)[1]
        for detector in self._detectors:
            detector.seen(step, tool)

    def reply(self, message: Utterance) -> None:
        for detector in self._detectors:
            detector.reply(message)

    def spent(self, tokens: int | None, at: int) -> None:
        for detector in self._detectors:
            detector.spent(tokens, at)

    def new_findings(self) -> list[Finding]:
        """Those raised since this was last asked, with the policy's severities."""
        found = [finding for detector in self._detectors for finding in detector.undelivered]
        for detector in self._detectors:
            detector.undelivered.clear()
        return found

    def finish(self) -> tuple[list[Finding], list[Unchecked]]:
        """All findings and gaps. Fill in the run's closing fields first."""
        for detector in self._detectors:
            detector.finish()
        return (
            [finding for detector in self._detectors for finding in detector.findings.values()],
            [gap for detector in self._detectors for gap in detector.unchecked.values()],
        )

    def _prepare(self, step: Step) -> None:
        name, tool = self._rubric.find_tool(step.tool)
        if name != step.tool:
            step.tool, step.reported_as = name, step.tool
        step.status = status_of(step, tool)
        if step.has_arguments and not step.arguments_truncated:
            step.arguments_digest = digest(step.arguments)
        if step.has_result and not step.result_truncated:
            step.result_digest = digest(step.result)
