"""Gives each of an approver's decisions to the one call that it is about.

A decision may stand on the call's own span, name the call from anywhere, or show in the framework's words.
One that a call only inherits from a span above it covers the calls that were waiting when that span began.
"""

from cleanstretch.grading.assembly.decision_records import Records, call_in, differs, listed_pair
from cleanstretch.grading.assembly.fates import Fates
from cleanstretch.grading.assembly.history import REJECTED, step_from
from cleanstretch.grading.assembly.merging import same_tool
from cleanstretch.grading.assembly.pauses import (
    Resumption,
    Waiting,
    WaitingCalls,
    mark_rejected,
    proposal_of,
    same_arguments,
)
from cleanstretch.grading.assembly.work import RunWork, ToolWork
from cleanstretch.model.events import Call, CallDecision
from cleanstretch_detectors.calls.failures import held_back
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.run import Approval, Step

_STERNNESS = {"approved": 0, "edited": 1, "rejected": 2}
_NOTHING = (None, "", "None")
"""What a model is shown of a tool that returned nothing."""


class Decisions:
    """Matches one run's decisions to its calls. Call `decide` for each call in order, and `proposals` at the end."""

    def __init__(
        self, rubric: Rubric, work: RunWork, resumption: Resumption, outside: list[CallDecision], whole: bool
    ) -> None:
        """`outside` are decisions from beyond the run's spans, oldest first.

        `whole` says that its top span has arrived.
        """
        self._rubric = rubric
        self._resumption = resumption
        self._waiting = resumption.waiting
        self._whole = whole
        self._grant = work.grant
        self._resumed_with = work.resumed_with
        self._gated = any(agent.span.gated for agent in work.agents)
        self.records = Records(rubric)
        self.records.add(work.decisions)
        self.records.add(outside)
        self.spent: set[str] = set()
        """Grants under which a model has since been called. They do not cover calls asked for after that."""
        self._first_write: dict[str, int] = {}
        self._resumes = resumption.certain
        self._has_rejection = False
        self._fates = Fates(rubric, work, resumption, self.records, whole)

    @property
    def resumes(self) -> str:
        turn = self._resumption.turn
        return turn.run_id if turn and self._resumes else ""

    @property
    def waits(self) -> bool:
        """Whether a call of this run was put before the approver, and has had no answer."""
        return bool(self.records.pending) or any(one.proposal for one in self._waiting.left)

    def hold(self, step: Step, tool: ToolWork) -> None:
        """Records a call whose span says that it paused for a decision."""
        before = self._resumption.resumed.get(step.span_id) or self._waiting.take(
            _as_call(step), asked_again=True
        )
        approval = self._own(tool) or (before.approval if before else None)
        self._waiting.add(Waiting(_as_call(step), approval=approval, proposal=step))

    def still_waits(self, step: Step) -> bool:
        found = self._waiting.find(_as_call(step)) if self._waiting.left else None
        return found is not None and found.proposal is not None

    def decide(self, step: Step, tool: ToolWork | None, request: Call | None) -> None:
        """Finds the decision about a call. `request` is the call as this run's model asked for it, if it did."""
        waiting = self._resumption.resumed.get(step.span_id) if self._resumption.resumed else None
        if self._grant and not (tool or waiting or step.approval or self._resumes) and self._stopped(step):
            step.approval, self._has_rejection = self._grant.approval, True
            mark_rejected(step, step.approval)
        if not (waiting or self.records or self._waiting.left or (tool and (tool.grant or tool.span.gated))):
            return
        first = waiting is not None
        waiting = waiting or self._take_waiting(step, request)
        first |= waiting is not None and not (tool or request)
        asked = waiting.call if waiting else request
        record, posted = self.records.take(step, tool.span.approvals if tool else ())
        named = record.approval if record else None
        if record and named and named.decision == "approved" and record.arguments is None:
            named = self._unless_edited(
                named, asked, step, exact=bool(tool and record in tool.span.approvals)
            )
        # Until its parent arrives, a waiting call's span may only be repeating what the whole run was told.
        repeats = (
            waiting and tool and tool.grant and tool.grant.source == tool.span.parent_id and not self._whole
        )
        step.approval = _sternest(posted, named, None if repeats else self._own(tool), step.approval)
        if waiting and waiting.proposal and tool is None and self._gated and step.result not in _NOTHING:
            step.approval = step.approval or REJECTED
        if step.approval is None and waiting:
            earlier, now = (
                _recorded_earlier(self._rubric, waiting, step),
                self._for_waiting(waiting, step, tool, first),
            )
            # With no id in common, it may have been asked for and decided anew.
            same_call = bool(step.call_id) and step.call_id == waiting.call.id
            step.approval = _sternest(earlier, now) if same_call else now or earlier
        elif step.approval is None and tool:
            step.approval = self._for_new(step, tool, request)
        elif step.approval and not step.approval.by and self._grant and waiting:
            step.approval = Approval(step.approval.decision, self._grant.approval.by)
        if step.approval:
            step.approval_unclear = False
            self._has_rejection |= step.approval.decision == "rejected"
            if step.bounced and step.approval.decision == "rejected" and type(step.result) is str:
                mark_rejected(step, step.approval)
            if first and waiting and step.approval.decision == "edited":
                proposed, made = listed_pair(self._rubric, waiting.call, step)
                if not same_tool(proposed.tool, made.tool):
                    self._fates.settle(waiting, step.approval)  # The approver chose another tool.

    def proposals(self, unanswered: list[Step], *, paused: bool) -> list[tuple[Step, bool]]:
        """The calls that did not run, each with whether the run paused for a decision on it."""
        left = [one for one in self._waiting.left if one.proposal or (paused and self._carries_over(one))]
        open_calls = WaitingCalls(left)
        for step in unanswered:
            if not self.still_waits(step):
                open_calls.add(Waiting(_as_call(step), held=False, proposal=step))
        unnamed = WaitingCalls(open_calls.left)
        for record in self.records.pending:
            call = call_in(record)
            if found := unnamed.take(call):
                found.held = True
            elif record.tool:
                open_calls.add(Waiting(call))
        none_named = not any(one.held for one in open_calls.left)
        proposals = [(step, False) for step in self._fates.settled]
        for one in open_calls.left:
            step = proposal_of(one)
            own, posted = self.records.take(step)
            step.approval = _sternest(posted, own.approval if own else None, one.approval)
            proposals.append((step, paused and (one.held or none_named)))
        # A call that was overruled before it left any span was still proposed.
        for record in self.records.overruling():
            step = step_from(call_in(record))
            step.approval = record.approval
            proposals.append((step, False))
        if not paused:
            self._place_rejection([step for step, _ in proposals])
        return proposals

    def _place_rejection(self, proposals: list[Step]) -> None:
        """Gives a rejection on the agent's own span to the calls that never ran.

        An agent that asks mid-run records it so.
        """
        told = self._grant.approval if self._grant else None
        if not told or told.decision != "rejected" or self._has_rejection or self._resumes:
            return
        if not any(step.approval and step.approval.decision == "rejected" for step in proposals):
            for step in proposals:
                listed = self._rubric.find_tool(step.tool)[1]
                if not (listed and listed.effect == "read"):
                    step.approval = step.approval or told

    def unstarted(self) -> list[Step]:
        """The calls that the run was resumed to make, and of which there is no span."""
        answer = self._resumed_with or (self._grant.approval.decision if self._grant else None)
        return [
            proposal_of(one)
            for one in self._waiting.left
            if self._carries_over(one) and (answer or (one.approval or REJECTED).decision) != "rejected"
        ]

    def _stopped(self, step: Step) -> bool:
        """For a call with no span: whether it is what the rejection on the run's own span is about."""
        told = self._grant.approval.decision if self._grant else None
        return told == "rejected" and (held_back(step) or not step.has_result)

    def _carries_over(self, waiting: Waiting) -> bool:
        return self._resumes and waiting.held and not (waiting.answer or waiting.proposal)

    def _own(self, tool: ToolWork | None) -> Approval | None:
        grant = tool.grant if tool else None
        return grant.approval if grant and grant.on_call and grant.source not in self.spent else None

    def _take_waiting(self, step: Step, request: Call | None) -> Waiting | None:
        if not self._waiting.left:
            return None
        call = _as_call(step)
        found = self._waiting.find(call) or self._waiting.find(call, asked_again=True)
        by_name_only = bool(found and not (call.id and call.id == found.call.id) and request)
        if by_name_only and found and found.proposal and request:
            # An edit keeps the request of the call that waited. A sibling has a request of its own.
            by_name_only = bool(request.id and found.call.id and request.id != found.call.id)
        if (
            not found
            or found.answer
            or (by_name_only and not same_arguments(found.call.arguments, call.arguments))
        ):
            return None
        del self._waiting.left[found]
        turn = self._resumption.turn
        self._resumes |= bool(turn and turn.paused and not found.proposal)
        return found

    def _for_waiting(
        self, waiting: Waiting, step: Step, tool: ToolWork | None, first: bool
    ) -> Approval | None:
        if not waiting.held:
            return None
        grant = tool.grant if tool else self._grant
        told = grant.approval if grant else None
        answer = self._resumed_with if first or waiting.proposal else None
        if answer or (tool and tool.span.gated and (first or waiting.proposal) and not told):
            approval = Approval(answer or "approved", told.by if told else "")
            return self._unless_edited(approval, waiting.call, step, exact=True)
        if told is None:
            step.approval_unclear = not self._whole  # The framework's word comes with the top span.
            return None
        if told.decision == "rejected" and self._fates.stopped and not held_back(step):
            step.approval_unclear = True  # Another call was stopped, which may be all that it meant.
            return None
        if told.decision == "edited" and self._fates.shows_edit:
            told = Approval("approved", told.by)  # It meant the calls that were changed, and no others.
            return self._unless_edited(told, waiting.call, step, exact=True)
        return self._unless_edited(told, waiting.call, step, exact=False)

    def _for_new(self, step: Step, tool: ToolWork, request: Call | None) -> Approval | None:
        """The decision for a call that is not known to have waited for one."""
        grant = tool.grant
        if grant is None or grant.source in self.spent:
            if grant and self._was_refused(step, grant.approval):
                return grant.approval
            # Until the next model call shows the history, a resumed call looks like any other.
            step.approval_unclear = tool.span.gated and not (self._whole or request or step.round)
            return None
        listed = self._rubric.find_tool(step.tool)[1]
        if request or (listed and listed.effect == "read"):
            return grant.approval
        others_waited = (
            grant is self._grant and self._resumption.turn and self._fates.ran + self._fates.stopped
        )
        if others_waited or self._first_write.setdefault(grant.source, step.round) != step.round:
            step.approval_unclear = True
            return None
        return grant.approval

    def _was_refused(self, step: Step, told: Approval) -> bool:
        """A tool that asks the approver itself has a span, and answers that the write was stopped."""
        if told.decision != "rejected" or self._resumes or not held_back(step):
            return False
        listed = self._rubric.find_tool(step.tool)[1]
        return not (listed and listed.effect == "read")

    def _unless_edited(self, approval: Approval, asked: Call | None, step: Step, *, exact: bool) -> Approval:
        changed = asked and differs(*listed_pair(self._rubric, asked, step), exact=exact)
        return Approval("edited", approval.by) if changed and approval.decision == "approved" else approval


def _as_call(step: Step) -> Call:
    return Call(
        step.tool,
        step.call_id,
        step.arguments,
        has_arguments=step.has_arguments,
        arguments_truncated=step.arguments_truncated,
    )


def _sternest(*approvals: Approval | None) -> Approval | None:
    """The strictest decision, so that no approval hides an edit or a rejection.

    Of equals, the first that names who.
    """
    given = [approval for approval in approvals if approval]
    return max(given, key=lambda one: (_STERNNESS[one.decision], bool(one.by)), default=None)


def _recorded_earlier(rubric: Rubric, waiting: Waiting, step: Step) -> Approval | None:
    """A decision on the paused run is about the call as it was proposed there."""
    approval, call = waiting.approval, waiting.call
    same_id = bool(call.id) and call.id == step.call_id
    if approval is None or (approval.decision == "rejected" and call.id and step.call_id and not same_id):
        return None
    if not call.has_arguments:
        return approval if same_id else None
    asked, made = listed_pair(rubric, call, step)
    return (
        approval if approval.decision == "edited" or same_arguments(asked.arguments, made.arguments) else None
    )
