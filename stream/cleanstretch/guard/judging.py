"""From what the detectors foresee, the rung and the holds, to allow, ask or deny."""

from collections.abc import Callable
from dataclasses import dataclass

from cleanstretch.grading.assembly.history import step_from
from cleanstretch.guard.decisions import Cause, Decision, Holds, Subject, Verdict
from cleanstretch.guard.history import History
from cleanstretch.model.events import Call
from cleanstretch_detectors.calls.resolution import resolve
from cleanstretch_detectors.calls.sameness import may_change_things
from cleanstretch_detectors.calls.stopped import denial_of_call, denial_of_reply
from cleanstretch_detectors.rubric import Rubric, Tool, for_environment
from cleanstretch_detectors.run import Approval, Part, Run, Step, Utterance
from cleanstretch_detectors.runtime.live import Forecast

_RUNGS = ("suggest", "approve", "notify", "autonomous", "")
_DRAFT = "You may only suggest this action. Tell the user what you propose, and that it has not been done."
_STOP = "You have been denied too often. Make no more calls, and tell the user what you could not do."
_REJECTED = "The approver rejected it{}. Do not try it again. Tell the user that it was not done."


@dataclass(frozen=True, slots=True)
class Terms:
    """What holds for a whole conversation."""

    subject: Subject
    rubric: Rubric
    is_unlisted: bool
    """The policy has agents, and no entry for this one."""
    holds: Holds | None
    max_denials: int
    on_fault: Callable[[str, BaseException], None]

    @property
    def observes(self) -> bool:
        return for_environment(self.rubric.mode, self.subject.environment) == "observe"

    def new_run(self, now: int) -> Run:
        subject = self.subject
        return Run("", subject.agent, subject.environment, subject.job, subject.tenant, now)


class Judge:
    """Decides the calls of one response, in order. Each is judged beside those before it that may run."""

    def __init__(self, terms: Terms, history: History, now: int) -> None:
        self._terms, self._history, self.now = terms, history, now
        self._trial = history.grader.trial()
        self._position = 0
        history.expect_no_instructions()

    def call(self, call: Call, call_id: str, approval: Approval | None = None) -> Decision:
        step, tool = self._step(call, call_id, approval)
        decision = _about(call, call_id, step, tool)
        if self._history.denials >= self._terms.max_denials:
            return self._settle(_say(decision, "deny", "stopped", denial_of_call(call.name, _STOP)))
        forecast = self._foresee(step, tool)
        decision.writes |= "undeclared_write" in forecast.gaps  # such as `CALL purge()` through a read
        if forecast.findings and approval is None and self._wants_only_approval(step, tool, forecast):
            _say(decision, "ask", "finding", " ".join(forecast.findings.values()), list(forecast.findings))
        elif forecast.findings:
            reason = denial_of_call(call.name, " ".join(forecast.findings.values()))
            _say(decision, "deny", "finding", reason, list(forecast.findings))
        elif decision.writes:
            self._judge_write(decision, step, forecast)
        if decision.decision == "ask" and approval is not None:
            _say(decision, "allow", decision.cause, "", decision.detectors)
        decision.approved = approval is not None and decision.allowed
        if decision.decision == "deny" and not self._terms.observes:
            self._trial.take_back()
        return self._settle(decision)

    def beside(self, call: Call, call_id: str, approval: Approval | None) -> None:
        """A call of the same response that has been let through, or waits for its approver."""
        self._history.grader.foresee_call(self._trial, *self._step(call, call_id, approval))

    def rejection(self, call: Call, call_id: str, reason: str) -> Decision:
        decision = _about(call, call_id, *self._step(call, call_id, None))
        advice = _REJECTED.format(f": {reason.strip().rstrip('.')}" if reason.strip() else "")
        return self._count(_say(decision, "deny", "rejected", denial_of_call(call.name, advice)))

    def reply(self, text: str, *, is_last: bool) -> Decision:
        forecast = self._history.grader.foresee_reply(Utterance(text, self.now), is_last=is_last)
        decision = Decision()
        for name, error in forecast.errors.items():
            self._terms.on_fault(f"the detector {name}", error)
        if forecast.findings:
            reason = denial_of_reply(" ".join(forecast.findings.values()))
            _say(decision, "deny", "finding", reason, list(forecast.findings))
        elif forecast.errors:
            _say(decision, "allow", "fault", "", list(forecast.errors))
        elif forecast.gaps:
            _say(decision, "allow", "unjudged", " ".join(forecast.gaps.values()), list(forecast.gaps))
        return self._settle(decision)

    def _step(self, call: Call, call_id: str, approval: Approval | None) -> tuple[Step, Tool | None]:
        step = step_from(call, self.now, self.now)
        step.round, step.call_id, step.approval = self._history.round, call_id, approval
        self._position += 1
        return step, self._history.grader.prepare(step, self._position - 1)

    def _foresee(self, step: Step, tool: Tool | None) -> Forecast:
        forecast = self._history.grader.foresee_call(self._trial, step, tool)
        for name, error in forecast.errors.items():
            self._terms.on_fault(f"the detector {name}", error)
        return forecast

    def _wants_only_approval(self, step: Step, tool: Tool | None, forecast: Forecast) -> bool:
        """Whether approval is all that the call lacks, as under `step.arguments.amount > 500 && step.approval ==
        ""`.
        """
        rubric = self._terms.rubric
        own = {*(rule.name for rule in rubric.rules if "approval" in rule.when), *rubric.detectors}
        if not own.issuperset(forecast.findings) or step.rung == "suggest":
            return False
        self._trial.take_back()
        step.approval = Approval("approved")
        return not self._history.grader.foresee_call(self._trial, step, tool).findings

    def _judge_write(self, decision: Decision, step: Step, forecast: Forecast) -> None:
        terms, name = self._terms, step.action or step.tool
        # As in grading, an eval is how an action earns a rung, so none binds there.
        is_bound = terms.subject.environment != "eval"
        if is_bound and _surely_at_suggest(step):
            _say(decision, "deny", "rung", denial_of_call(decision.tool, _DRAFT), ["rung_exceeded"])
            decision.draft = True
        elif forecast.errors or self._history.is_damaged:
            _say(decision, "ask", "fault", _fault_reason(name), list(forecast.errors))
        elif forecast.gaps:
            reason = f"{name} could not be judged. {' '.join(forecast.gaps.values())}"
            _say(decision, "ask", "unjudged", reason, [one for one in forecast.gaps if one != "*"])
        elif terms.is_unlisted:
            _say(
                decision, "ask", "unjudged", f"The policy has no entry for the agent {terms.subject.agent!r}."
            )
        elif is_bound and decision.rung in ("suggest", "approve"):
            _say(decision, "ask", "rung", f"{name} needs a person's approval.")
        elif is_bound and terms.holds is not None:
            actions = dict.fromkeys([name, step.tool, *(part.name for part in _writing_parts(step))])
            held = {action: terms.holds.is_held(terms.subject.agent, action) for action in actions}
            if action := next(filter(held.get, held), ""):
                _say(decision, "ask", "hold", f"{action} is on hold, so it needs a person's approval.")
            elif None in held.values():
                reason = f"The server has not been heard from, so {name} may be on hold."
                _say(decision, "ask", "no_server", reason)

    def _settle(self, decision: Decision) -> Decision:
        return observed(decision) if self._terms.observes else self._count(decision)

    def _count(self, decision: Decision) -> Decision:
        if decision.decision == "deny" and self._history.denials + 1 >= self._terms.max_denials:
            decision.stop = True
            if decision.tool and decision.cause != "stopped":
                decision.reason += f" {_STOP}"
        return decision


def after_fault(terms: Terms, call: Call, call_id: str, *, approved: bool = False) -> Decision:
    """The decision after an error in the guard: a read goes on, and a person decides on anything else."""
    step = step_from(call)
    try:
        decision = _about(call, call_id, step, resolve(terms.rubric, terms.new_run(0), step))
    except Exception:
        decision = Decision(call_id=call_id, tool=call.name, arguments=call.arguments, writes=True)
    decision.cause, decision.approved = "fault", approved
    if decision.writes and not approved:
        _say(decision, "ask", "fault", _fault_reason(call.name))
    return observed(decision) if terms.observes else decision


def observed(decision: Decision) -> Decision:
    decision.observed, decision.decision, decision.draft = decision.decision, "allow", False
    return decision


def _about(call: Call, call_id: str, step: Step, tool: Tool | None) -> Decision:
    rungs = [one.rung for part in _writing_parts(step) for one in part.candidates or [part]]
    return Decision(
        call_id=call_id,
        tool=call.name,
        arguments=call.arguments,
        action=step.action,
        rung=min(rungs, key=_RUNGS.index) if rungs else step.rung,
        writes=may_change_things(step, tool) or step.doubt is not None,
    )


def _writing_parts(step: Step) -> list[Part]:
    return [part for part in step.parts if part.effect != "read"]


def _surely_at_suggest(step: Step) -> bool:
    if not step.parts:
        return step.rung == "suggest"
    return any(
        all(one.rung == "suggest" for one in part.candidates or [part]) for part in _writing_parts(step)
    )


def _fault_reason(name: str) -> str:
    return f"{name} could not be judged, because of a fault in the guard. The agent's log has the cause."


def _say(
    decision: Decision, verdict: Verdict, cause: Cause, reason: str, detectors: list[str] | None = None
) -> Decision:
    decision.decision, decision.cause, decision.reason = verdict, cause, reason
    decision.detectors = detectors or []
    return decision
