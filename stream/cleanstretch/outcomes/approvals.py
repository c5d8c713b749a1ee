"""Gives each decision that was posted to the one call that it is about."""

from collections import Counter

from cleanstretch.events import PostedApproval
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.run import Step

_STERNNESS = {"approved": 0, "edited": 1, "rejected": 2}
_Address = tuple[str, str | int]


class PostedApprovals:
    """Apply it to a run's calls in order, and then to its proposals."""

    def __init__(self, rubric: Rubric, posted: list[PostedApproval]) -> None:
        """`posted` is oldest first. Of two about one call, the later counts."""
        self._rubric = rubric
        self._calls: Counter[str] = Counter()
        self._unused = {self._address(one): (order, one) for order, one in enumerate(posted)}

    def _address(self, posted: PostedApproval) -> _Address:
        return self._rubric.find_tool(posted.tool)[0], posted.call_id or posted.occurrence

    def apply(self, step: Step) -> None:
        tool = self._rubric.find_tool(step.tool)[0]
        self._calls[tool] += 1
        addresses: list[_Address] = [(tool, step.call_id), (tool, self._calls[tool])]
        if found := [self._unused.pop(address) for address in addresses if address in self._unused]:
            approval = max(found, key=lambda one: one[0])[1].approval
            # A posted approval cannot hide that the span says the call was edited or rejected.
            if not step.approval or _STERNNESS[approval.decision] >= _STERNNESS[step.approval.decision]:
                step.approval = approval

    def unseen_proposals(self) -> list[Step]:
        """A call that was overruled before it left any span was still proposed."""
        return [
            Step(one.tool, has_arguments=False, has_result=False, approval=one.approval, call_id=one.call_id)
            for _, one in self._unused.values()
            if one.approval.decision != "approved"
        ]
