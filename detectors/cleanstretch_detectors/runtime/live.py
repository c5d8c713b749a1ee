"""A grader that follows a conversation as it happens, and can be asked what a call or a reply would raise."""

import re
from copy import copy
from itertools import filterfalse
from typing import NamedTuple

from msgspec.structs import replace

from cleanstretch_detectors.calls.resolution import resolve
from cleanstretch_detectors.calls.status import arguments_gap, status_of
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.gaps import RULE_ERROR
from cleanstretch_detectors.limits import FAILURE_CHARACTERS
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.runtime.grader import WEIGHTS, Grader
from cleanstretch_detectors.runtime.plan import Route
from cleanstretch_detectors.runtime.trial import Foreseen, Trial, as_proposed
from cleanstretch_detectors.values import as_text, digest

_ABOUT_ONE_RUN = ("call_budget", "missing_tenant_filter")
"""The other built-in detectors take an earlier turn as they take the start of the same run."""
_REMEMBER_NO_CALL = frozenset(
    {"guessed_arguments", "ignored_denial", "over_fetch", "rung_exceeded", "undeclared_write"}
    | {"unknown_recipient", "unlisted_tool", "write_before_verify"}
)
_HEARD_AGAIN = ("instructions", "user", "seen", "reply")
_MAY_REFUSE = re.compile(r"denied|forbid|permi|authori|allow|40[13]", re.IGNORECASE)
"""Spares most results a second reading."""


class Forecast(NamedTuple):
    """Each by detector, and only where it is or could be a line or a fault."""

    findings: dict[str, str]
    """With what the model should be told."""
    gaps: dict[str, str]
    """With what is missing."""
    errors: dict[str, Exception]


class LiveGrader(Grader):
    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        knows_tenant = run.tenant or (rubric.tenant and rubric.tenant.value is not None)
        names = _REMEMBER_NO_CALL | {"missing_tenant_filter"} if knows_tenant else _REMEMBER_NO_CALL
        self._forgetful = {place for place, detector in enumerate(self._detectors) if detector.name in names}

    def _prepare(self, step: Step) -> Route:
        """Nobody reads the findings on a call that has run, so it goes only to detectors that remember it."""
        tool, call, seen = super()._prepare(step)
        return Route(tool, list(filterfalse(self._forgetful.__contains__, call)), seen)

    def trial(self) -> Trial:
        return Trial(self._rubric, self._hearing)

    def prepare(self, step: Step, position: int) -> Tool | None:
        """Resolves a proposed call, which has this many before it in its response."""
        tool = resolve(self._rubric, self.run, step)
        step.arguments_digest = "" if arguments_gap(step) else digest(step.arguments)
        step.status, step.index = "ok", len(self.steps) + position
        step.key = f"proposed:{step.index}"
        return tool

    def foresee_call(self, trial: Trial, step: Step, tool: Tool | None) -> Forecast:
        places = self._route(step.tool, tool).call
        forecast = self._weighed(trial.call(step, tool, places), step.tool)
        if step.doubt:
            forecast.gaps["*"] = step.doubt[1]
        for place in places if self._hearing != self._detectors else ():
            detector = self._detectors[place]
            if detector is not self._hearing[place] and self._could_fail(detector, {step.tool}):
                reasons = (gap.reason for gap in detector.unchecked.values() if gap.cause == RULE_ERROR.cause)
                forecast.errors[detector.name] = RuntimeError(next(reasons, "The detector stopped."))
        return forecast

    def was_refused_unrun(self, step: Step) -> bool:
        """Whether a call ended in a refusal, and is one that the guard denies: the refusal is then the guard's."""
        if not (step.failed or _MAY_REFUSE.search(as_text(step.result), 0, FAILURE_CHARACTERS)):
            return False
        ended = copy(step)
        if status_of(ended, resolve(self._rubric, self.run, ended)) != "denied":
            return False
        proposed = as_proposed(step)
        return bool(self.foresee_call(self.trial(), proposed, self.prepare(proposed, 0)).findings)

    def foresee_reply(self, message: Utterance, *, is_last: bool) -> Forecast:
        """With `is_last`, the run is taken to end with it."""
        return self._weighed(self._try_reply(message, is_last=is_last), "")

    def seen_late(self, step: Step) -> None:
        """A call that was given with no result has one now."""
        step.status = status_of(step, self._taken[step.index].tool)
        step.result_digest = digest(step.result) if step.has_result and not step.result_truncated else ""
        self.seen(step)

    def start_next_run(self, earlier: list[Step | tuple[str, Utterance]]) -> None:
        """`earlier` is the conversation so far: steps, and messages with their hooks. Only users' detectors need it."""
        for place, old in enumerate(self._detectors):
            is_plugin = old.name in self._rubric.detectors
            if not (is_plugin or old.name in _ABOUT_ONE_RUN):
                continue
            try:
                self._detectors[place] = self._hearing[place] = new = type(old)(self._rubric, self.run)
                if is_plugin and any(place in self._listeners[hook] for hook in _HEARD_AGAIN):
                    self._remind(new, earlier)
            except Exception as error:
                self._retire(place, error)

    def _remind(self, detector: Detector, earlier: list[Step | tuple[str, Utterance]]) -> None:
        for moment in earlier:
            if isinstance(moment, tuple):
                hook, message = moment
                getattr(detector, hook)(Utterance(message.text, message.at, hook != "instructions"))
            elif not moment.stopped:
                detector.seen(replace(moment, earlier=True), self._taken[moment.index].tool)

    def _weighed(self, foreseen: Foreseen, tool: str) -> Forecast:
        forecast = Forecast({}, {}, {})
        if foreseen.findings:
            failing = [
                (fork, found)
                for fork, found in foreseen.findings
                if self._give_severity(found) and found.fails_path
            ]
            weights = {fork.name: WEIGHTS[found.severity] for fork, found in failing}
            for fork, found in sorted(failing, key=lambda pair: -WEIGHTS[pair[1].severity]):
                others = fork.deferring.get(found.id, ())
                if all(weights.get(name, 0) < WEIGHTS[found.severity] for name in others):
                    forecast.findings.setdefault(fork.name, fork.advice.get(found.id, found.message))
        for fork, gap in foreseen.gaps:
            if self._could_fail(fork, {tool}):
                forecast.gaps.setdefault(fork.name, gap.reason)
        for detector, error in foreseen.errors:
            if self._could_fail(detector, {tool}):
                forecast.errors[detector.name] = error
        return forecast
