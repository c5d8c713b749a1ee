"""Gives each decision that was posted to the one call that it is about."""

from collections import Counter

from cleanstretch.grading.assembly.work import RunWork
from cleanstretch.model.events import PostedApproval
from cleanstretch.model.receipt import ReceiptStep
from cleanstretch_detectors.calls.resolution import as_listed
from cleanstretch_detectors.rubric import Rubric, for_environment
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import canonical

_STERNNESS = {"approved": 0, "edited": 1, "rejected": 2}
_Address = tuple[str, str | int]


def lacks_approval(rubric: Rubric, environment: str, work: RunWork) -> bool:
    """Whether a call may need a decision that its span does not carry."""
    for one in work.tools:
        tool = as_listed(rubric, Step(one.call.name, one.call.arguments))[1]
        if tool and (tool.rung or tool.splits) and not (one.context and one.context.approval):
            rungs = (tool.rung, *(split.rung for split in tool.splits))
            if any(for_environment(rung, environment) == "approve" for rung in rungs):
                return True
    return False


class PostedApprovals:
    """Apply it to a run's calls in order, and then to its proposals."""

    def __init__(self, rubric: Rubric, posted: list[PostedApproval], paused: list[ReceiptStep]) -> None:
        """`posted` is oldest first, and of two about one call the later counts. `paused` are the decided
        proposals of the turn before, which this run may resume."""
        self._paused = list(paused)
        self._rubric = rubric
        self._calls: Counter[str] = Counter()
        self._unused = {self._address(one): (order, one) for order, one in enumerate(posted)}

    def _address(self, posted: PostedApproval) -> _Address:
        return self._rubric.find_tool(posted.tool)[0], posted.call_id or posted.occurrence

    def apply(self, step: Step) -> None:
        listed = as_listed(self._rubric, step)[0]
        tool = listed.tool
        self._calls[tool] += 1
        addresses: list[_Address] = [(tool, step.call_id), (tool, self._calls[tool])]
        if found := [self._unused.pop(address) for address in addresses if address in self._unused]:
            approval = max(found, key=lambda one: one[0])[1].approval
            # A posted approval cannot hide that the span says the call was edited or rejected.
            if not step.approval or _STERNNESS[approval.decision] >= _STERNNESS[step.approval.decision]:
                step.approval = approval
        if resumed := next((one for one in self._paused if one.tool == tool and _resumes(listed, one)), None):
            self._paused.remove(resumed)
            step.approval = step.approval or resumed.approval

    def unseen_proposals(self) -> list[Step]:
        """A call that was overruled before it left any span was still proposed."""
        return [
            Step(one.tool, has_arguments=False, has_result=False, approval=one.approval, call_id=one.call_id)
            for _, one in self._unused.values()
            if one.approval.decision != "approved"
        ]


def _resumes(step: Step, proposal: ReceiptStep) -> bool:
    if step.call_id and proposal.call_id and step.call_id != proposal.call_id:
        return False
    edited = proposal.approval is not None and proposal.approval.decision == "edited"
    if "arguments" in proposal.missing:
        return bool(step.call_id) and step.call_id == proposal.call_id
    return edited or canonical(step.arguments) == canonical(proposal.arguments)
