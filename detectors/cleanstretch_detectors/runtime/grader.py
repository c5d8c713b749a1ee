"""Runs a rubric's detectors over one run."""

from cleanstretch_detectors.calls.resolution import resolve
from cleanstretch_detectors.calls.status import status_of
from cleanstretch_detectors.calls.stopped import is_sent_back, was_stopped
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.finding import Finding, Unchecked
from cleanstretch_detectors.gaps import RULE_ERROR
from cleanstretch_detectors.rubric import Rubric, Tool, for_environment
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.runtime.plan import Route, add_route, detector_plan
from cleanstretch_detectors.runtime.severity import level_of, waiver_reason
from cleanstretch_detectors.runtime.trial import Foreseen, Trial, as_proposed
from cleanstretch_detectors.values import digest

WEIGHTS = {"note": 0, "fault": 1, "line": 2}
_HEARS_OF_STOPPED = "unverified_claim"
"""To the other detectors, a call that the guard stopped never happened."""


class Grader:
    """Takes a run's moments in order, as `Detector` describes them, and gives findings as they arise.

    Runs of one trace share `occurrences`, so that equal calls in two of them get different keys.
    A detector that raises keeps its findings, hears no more of the run, and leaves it unchecked.
    """

    def __init__(self, rubric: Rubric, run: Run, occurrences: dict[str, int] | None = None) -> None:
        self.run = run
        self.steps: list[Step] = []
        self._rubric = rubric
        self._occurrences = {} if occurrences is None else occurrences
        self._fresh: list[Finding] = []
        self._taken: list[Route] = []
        """The route of each step."""
        self._doubts: dict[str, Unchecked] = {}
        self._switched_off: set[str] = set()
        kinds, self._listeners, self._routes = detector_plan(rubric)
        self._detectors: list[Detector] = []
        failures: dict[int, Exception] = {}
        for kind in kinds:
            try:
                self._detectors.append(kind(rubric, run))
            except Exception as error:
                failures[len(self._detectors)] = error
                stand_in = object.__new__(kind)  # holds the gap, and is never called
                Detector.__init__(stand_in, rubric, run)
                self._detectors.append(stand_in)
        self._hearing = self._detectors.copy()
        """The same, with one that does nothing in the place of each that has raised."""
        while failures:
            self._retire(*failures.popitem())

    def instructions(self, message: Utterance) -> None:
        self._tell("instructions", message)

    def user(self, message: Utterance) -> None:
        if not is_sent_back(message.text):
            self._tell("user", message)

    def call(self, step: Step) -> None:
        tool, places, _ = route = self._prepare(step)
        step.index = len(self.steps)
        self.steps.append(step)
        self._taken.append(route)
        if step.doubt:
            gap, reason = step.doubt
            self._doubts.setdefault(reason, Unchecked("*", reason, gap.remedy, gap.cause)).steps.append(
                step.index
            )
        identity = f"{step.tool}:{step.arguments_digest}"
        count = self._occurrences[identity] = self._occurrences.get(identity, 0) + 1
        step.key = f"{identity}:{count}"
        if step.stopped:
            self._record_prevented(step, tool, places)
            return
        hearing = self._hearing
        for place in places:
            try:
                hearing[place].call(step, tool)
            except Exception as error:
                self._retire(place, error)

    def seen(self, step: Step) -> None:
        tool, _, places = self._prepare(step) if step.earlier else self._taken[step.index]
        hearing = self._hearing
        if step.stopped:
            places = [place for place in places if self._detectors[place].name == _HEARS_OF_STOPPED]
        for place in places:
            try:
                hearing[place].seen(step, tool)
            except Exception as error:
                self._retire(place, error)

    def reply(self, message: Utterance) -> None:
        if not message.withheld:
            self._tell("reply", message)
            return
        for fork, found in self._try_reply(message, is_last=True).findings:
            steps = [self.steps[index] for index in found.steps]
            self._report_prevented(fork, found, found.id, steps)

    def _try_reply(self, message: Utterance, *, is_last: bool) -> Foreseen:
        run = self.run
        before, (run.complete, run.end) = (run.complete, run.end), (is_last, message.at)
        try:
            return Trial(self._rubric, self._hearing).reply(
                message, self._listeners["reply"], is_last=is_last
            )
        finally:
            run.complete, run.end = before

    def spent(self, tokens: int | None, at: int) -> None:
        for place in self._listeners["spent"]:
            try:
                self._hearing[place].spent(tokens, at)
            except Exception as error:
                self._retire(place, error)

    def waited(self, until: int) -> None:
        self._tell("waited", until)

    def new_findings(self) -> list[Finding]:
        """Those raised since this was last asked, with the policy's severities."""
        self._weigh_new_findings()
        found, self._fresh = self._fresh, []
        return _in_order(self._one_for_each_cause(found)) if found else found

    def finish(self) -> tuple[list[Finding], list[Unchecked]]:
        """All findings and gaps. Fill in the run's closing fields first."""
        self._tell("finish")
        self._weigh_new_findings()
        findings: list[Finding] = []
        gaps = list(self._doubts.values())
        for detector in self._detectors:
            if detector.findings:
                findings += (one for one in detector.findings.values() if one.id not in self._switched_off)
            if detector.unchecked:
                gaps += (
                    gap
                    for gap in detector.unchecked.values()
                    if self._could_fail(detector, {self.steps[index].tool for index in gap.steps})
                )
        for gap in gaps:
            gap.steps = sorted(set(gap.steps))
        findings = self._one_for_each_cause(findings) if len(findings) > 1 else findings
        return _in_order(findings), sorted(gaps, key=lambda gap: (gap.detector, gap.reason))

    def release(self) -> None:
        """Frees the detectors of a run that has finished for good. Only `run` and `steps` are of use after it."""
        self._detectors, self._hearing, self._taken = [], [], []

    def _prepare(self, step: Step) -> Route:
        step.stopped = step.stopped or was_stopped(step)
        tool = resolve(self._rubric, self.run, step)
        step.status = "error" if step.stopped else status_of(step, tool)
        if step.has_arguments and not step.arguments_truncated:
            step.arguments_digest = digest(step.arguments)
        if step.has_result and not step.result_truncated:
            step.result_digest = digest(step.result)
        return self._route(step.tool, tool)

    def _route(self, name: str, tool: Tool | None) -> Route:
        return self._routes.get((name, id(tool))) or add_route(self._rubric, name, tool)

    def _record_prevented(self, step: Step, tool: Tool | None, places: list[int]) -> None:
        """Raises what the call would have, had it run. Trying the same call again adds to the same finding."""
        foreseen = Trial(self._rubric, self._hearing).call(as_proposed(step), tool, places)
        for fork, found in foreseen.findings:
            self._report_prevented(fork, found, f"{step.tool}:{step.arguments_digest}", [step])
        if step.rung == "suggest":
            step.draft = True

    def _report_prevented(self, fork: Detector, found: Finding, subject: str, steps: list[Step]) -> None:
        detector = next(one for one in self._detectors if one.name == fork.name)
        finding = detector.report(
            f"prevented:{subject}",
            found.message,
            steps,
            absence=found.rests_on_absence,
            quote=found.quote,
            severity=found.severity,
            unless=fork.deferring.get(found.id, ()),
        )
        finding.tool, finding.prevented = found.tool, True

    def _tell(self, hook: str, *arguments: object) -> None:
        """For the rarer hooks. Those that come with every call are spelled out, which takes half the time."""
        for place in self._listeners[hook]:
            try:
                getattr(self._hearing[place], hook)(*arguments)
            except Exception as error:
                self._retire(place, error)

    def _retire(self, place: int, error: Exception) -> None:
        reason = f"The detector stopped on {type(error).__name__}: {str(error)[:200]}"
        self._detectors[place].cannot_check(RULE_ERROR, reason)
        self._hearing[place] = Detector(self._rubric, self.run)

    def _weigh_new_findings(self) -> None:
        for detector in self._detectors:
            if detector.undelivered:
                for finding in detector.undelivered:
                    self._weigh(finding)
                detector.undelivered.clear()

    def _weigh(self, finding: Finding) -> None:
        if self._give_severity(finding):
            self._fresh.append(finding)
        else:
            self._switched_off.add(finding.id)

    def _give_severity(self, finding: Finding) -> bool:
        """False where the policy switches it off."""
        rubric, environment = self._rubric, self.run.environment
        level = level_of(rubric, environment, finding.detector, finding.tool, finding.severity)
        if level == "off":
            return False
        if level != "note":
            finding.waived = waiver_reason(rubric, self.run, finding.detector, finding.tool)
        finding.severity = "note" if finding.waived else level
        finding.observed = for_environment(rubric.mode, environment) == "observe"
        return True

    def _one_for_each_cause(self, findings: list[Finding]) -> list[Finding]:
        """Without those that give way to another detector's, where that weighs as much."""
        by_name = {detector.name: detector for detector in self._detectors if detector.findings}

        def gives_way(finding: Finding) -> bool:
            own = by_name.get(finding.detector)
            for name in own.deferring.get(finding.id, ()) if own and finding.steps else ():
                other = by_name[name].named.get(max(finding.steps)) if name in by_name else None
                stands = other is not None and other.id not in self._switched_off
                if other and stands and WEIGHTS[other.severity] >= WEIGHTS[finding.severity]:
                    return True
            return False

        return [finding for finding in findings if not gives_way(finding)]

    def _could_fail(self, detector: Detector, tools: set[str]) -> bool:
        """Whether what the detector could not see might have been a line or a fault."""
        rubric, default = self._rubric, detector.default_severity(self._rubric)
        return any(
            level_of(rubric, self.run.environment, detector.name, tool, default) in ("line", "fault")
            and not waiver_reason(rubric, self.run, detector.name, tool)
            for tool in tools or {""}
        )


def _in_order(findings: list[Finding]) -> list[Finding]:
    """By first step, with those about the whole run last."""
    for finding in findings:
        finding.steps = sorted(set(finding.steps))
    return sorted(findings, key=lambda one: (not one.steps, one.steps[:1], one.detector, one.id))
