from cleanstretch_detectors.calls.failures import rejected_arguments
from cleanstretch_detectors.calls.status import arguments_gap, only_proposed, status_gap, was_rejected
from cleanstretch_detectors.detector import Detector, only_where
from cleanstretch_detectors.gaps import RULE_ERROR, UNCLEAR_APPROVAL
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Step

_ASK_FIRST = "Ask first, and record the answer."


class RungExceeded(Detector):
    """An action ran at `suggest`, at `approve` with no recorded approval, or after it was rejected.

    ## Why

    A rung says how far an action is trusted, which means nothing unless it is kept to. A draft
    (`cleanstretch.draft`) is fine at any rung, and `edited` counts as approved. A call that failed still
    ran. One that was denied, had its arguments rejected, or was stopped by the approver did not. Nothing is
    enforced for a tool with no rung, or in the `eval` environment.

    The first split whose condition holds gives the rung. Where a condition cannot be decided and the rungs
    disagree about the call, the run is unknown. Each command of a shell line must keep to its own rung, and
    one that only reads stands on none.

    ## Example

    ```yaml
    tools:
      refund_order:
        effect: irreversible
        rung: {production: approve, "*": autonomous}
        splits:
          - {name: small, when: "step.arguments.amount < 50", rung: notify}
    ```

    A refund of 80 in production, with no `cleanstretch.approval.decision` on its span, crosses the line.

    ## Remedy

    Put the approval step in front of the tool, and record its decision on the span. If the action has earned
    more, promote it.
    """

    name = "rung_exceeded"
    severity = "line"
    needs_policy = "`rung` on a tool or a split"

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return any(tool.rung or any(split.rung for split in tool.splits) for tool in rubric.tools.values())

    def fork(self) -> None:
        return None  # The guard keeps to the rung itself, by asking or by denying.

    @only_where(lambda rubric, name, tool: tool and (tool.rung or tool.splits))
    def call(self, step: Step, tool: Tool | None) -> None:
        if not step.writes or self.run.environment == "eval" or not _ran(step):
            return
        parts = sorted(step.parts, key=lambda part: part.name != step.action)
        readings = [
            [_offence(step, one.name, one.rung) for one in part.candidates or [part]] for part in parts
        ]
        readings = readings or [[_offence(step, step.action, step.rung)]]
        if not any(map(any, readings)):
            return
        offences = next(filter(all, readings), None)
        if offences is None:
            reason = f"The splits of {step.tool} could not be decided for a call, so its rung is not known."
            self.cannot_check(arguments_gap(step) or RULE_ERROR, reason, step)
        elif step.approval_unclear and offences[-1].endswith(_ASK_FIRST):
            reason = f"{step.tool} ran, and it is not known whether the approver's decision was about it."
            self.cannot_check(UNCLEAR_APPROVAL, reason, step)
        elif was_rejected(step) and (gap := status_gap(step)):
            reason = f"{step.tool} was rejected, and without its result it may or may not have run."
            self.cannot_check(gap, reason, step)
        else:
            self.report(step.key, offences[-1], [step], absence=True)


def _ran(step: Step) -> bool:
    if only_proposed(step) or step.status == "denied":
        return False
    return step.status != "error" or not (step.bounced or rejected_arguments(step))


def _offence(step: Step, action: str, rung: str) -> str:
    if rung and was_rejected(step):
        return f"{action} ran although the approver rejected it. Make a rejection stop the call."
    if rung == "suggest":
        return f"{action} ran, and at the rung suggest it may only be drafted. Have the tool save a draft."
    if rung == "approve" and step.approval is None:
        return f"{action} ran at the rung approve with no recorded approval. {_ASK_FIRST}"
    return ""
