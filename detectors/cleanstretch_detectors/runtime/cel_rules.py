"""Makes a detector of each CEL rule in the policy."""

from typing import Any, ClassVar, Self

from cleanstretch_detectors.calls.status import result_gap, status_gap
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.gaps import (
    NO_CLOCK,
    NO_CONTENT,
    NO_TENANT,
    NO_TOKENS,
    OVER_LIMIT,
    RULE_ERROR,
    Gap,
)
from cleanstretch_detectors.limits import RULE_CALLS
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.rubric.agent import CustomRule
from cleanstretch_detectors.rubric.expressions import Undecided, as_step, call_values, holds, run_values
from cleanstretch_detectors.run import Run, Step, Utterance

_CONTENT = ("arguments", "result", "status")
_GAPS: dict[Gap, tuple[str, ...]] = {
    NO_CONTENT: (*_CONTENT, *(f"step.{field}" for field in _CONTENT), "run.answer", "succeeded"),
    NO_CLOCK: ("seconds", "step.seconds", "run.seconds"),
    NO_TOKENS: ("run.tokens",),
    NO_TENANT: ("run.tenant",),
    OVER_LIMIT: ("earlier", "steps"),
}


def detector_for(rule: CustomRule) -> type[Detector]:
    base = _StepRule if rule.over == "step" else _RunRule
    return type(rule.name, (base,), {"name": rule.name, "severity": rule.severity, "rule": rule})


class _Rule(Detector):
    rule: ClassVar[CustomRule]

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._calls: list[dict[str, Any]] = []
        self._last: dict[str, dict[str, Any]] = {}
        self._succeeded = dict.fromkeys(rubric.tools, 0)
        self._unjudged: dict[str, int] = {}

    def fork(self) -> Self:
        return self.copy_with()

    def seen(self, step: Step, tool: Tool | None) -> None:
        fields = self._last[step.tool] = self._fields(step)
        if not step.earlier or self.rule.over == "step":
            self._calls.append(fields)
        if step.status == "ok" or status_gap(step):
            counts = self._succeeded if step.status == "ok" else self._unjudged
            counts[step.tool] = counts.get(step.tool, 0) + 1

    def _fields(self, step: Step) -> dict[str, Any]:
        fields = call_values(step) | {
            "effect": step.effect,
            "action": step.action,
            "error": step.error,
            "draft": step.draft,
            "approval": step.approval.decision if step.approval else "",
        }
        if not status_gap(step):
            fields["status"] = step.status
        if not result_gap(step) or step.failed:
            fields["result"] = step.result
        if self.run.start and step.start and not self.is_fork:
            fields["seconds"] = (step.end - step.start) / 1e9
        return fields

    def _is_broken(self, values: dict[str, Any], step: Step | None = None) -> bool:
        values |= run_values(self.run) | {"last": self._last, "succeeded": self._succeeded}
        try:
            answer = self._evaluate(values)
            if self._unjudged:
                at_most = {tool: self._succeeded.get(tool, 0) + n for tool, n in self._unjudged.items()}
                if self._evaluate(values | {"succeeded": self._succeeded | at_most}) != answer:
                    raise Undecided('"succeeded" depends on results that were not captured')
        except Undecided as problem:
            if self.is_fork and problem.lacks("step.result", "step.seconds"):
                return False  # Only running the call would tell.
            gap = next((gap for gap, names in _GAPS.items() if problem.lacks(*names)), RULE_ERROR)
            self.cannot_check(gap, f"The rule could not be decided: {problem.args[0][:200]}", step)
            return False
        return answer

    def _evaluate(self, values: dict[str, Any]) -> bool:
        """Handing over the list costs as much as it is long, so it is left out until it is missed."""
        calls = "earlier" if self.rule.over == "step" else "steps"
        try:
            return holds(self.rule.when, self.rule.over, values)
        except Undecided:
            if len(self._calls) > RULE_CALLS:
                raise
        return holds(self.rule.when, self.rule.over, values | {calls: self._calls})


class _StepRule(_Rule):
    def call(self, step: Step, tool: Tool | None) -> None:
        if self._is_broken(as_step(self._fields(step)), step):
            self.report(step.key, self.rule.message, [step], absence=self.rule.looks_back)


class _RunRule(_Rule):
    _answer: str | None = ""
    _tokens = 0
    _counted: bool | None = None

    def reply(self, message: Utterance) -> None:
        if not message.earlier:
            self._answer = message.text

    def spent(self, tokens: int | None, at: int) -> None:
        self._tokens += tokens or 0
        self._counted = tokens is not None and self._counted is not False

    def finish(self) -> None:
        if self.is_fork and "run.answer" not in self.rule.when:
            return  # No other reply would mend it.
        values: dict[str, Any] = {"run.crashed": self.run.crashed}
        if self._answer is not None:
            values["run.answer"] = self._answer
        if self._counted:
            values["run.tokens"] = self._tokens
        if self.run.start:
            values["run.seconds"] = (self.run.end - self.run.start) / 1e9
        if self._is_broken(values):
            self.report(f"run:{self.run.start}", self.rule.message, absence=True)
