"""What became of the calls that were waiting when a run began: which ran, and which were stopped."""

from msgspec.structs import replace

from cleanstretch.grading.assembly.decision_records import Records, differs, listed_pair
from cleanstretch.grading.assembly.history import REJECTED, step_from
from cleanstretch.grading.assembly.pauses import Resumption, Waiting, mark_rejected, proposal_of
from cleanstretch.grading.assembly.work import RunWork
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.calls.failures import held_back
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.run import Approval, Step


class Fates:
    """Worked out before any call is graded, since a decision that names no call is interpreted by what it led to."""

    def __init__(
        self, rubric: Rubric, work: RunWork, resumption: Resumption, records: Records, whole: bool
    ) -> None:
        self.ran = self.stopped = 0
        """How many of the calls put before the approver ran, and how many were stopped."""
        self.shows_edit = False
        self.settled: list[Step] = []
        """The calls that were overruled, and so left no span."""
        self._rubric = rubric
        self._resumption = resumption
        self._records = records
        self._whole = whole
        if resumption.resumed or resumption.waiting.left:
            self._gated = any(agent.span.gated for agent in work.agents)
            self._sort(work)

    def _sort(self, work: RunWork) -> None:
        resumption, told = self._resumption, work.grant.approval if work.grant else None
        calls = (*work.tools, *work.stopped) if resumption.resumed else ()
        by_span = {tool.span.span_id: step_from(tool.call) for tool in calls}
        ran = [(one, by_span[span_id]) for span_id, one in resumption.resumed.items() if one.held]
        self.shows_edit = any(
            differs(*listed_pair(self._rubric, one.call, step), exact=True) for one, step in ran
        )
        self.stopped = sum(held_back(step) for _, step in ran)
        self.ran = len(ran) - self.stopped
        left = [one for one in self._resumption.waiting.left if one.answer or resumption.certain]
        found = {one: self._rejection_of(one) for one in left}
        all_rejected = work.resumed_with == "rejected"
        if all_rejected or (told and told.decision == "rejected" and not any(found.values())):
            found |= {one: REJECTED for one in left if self._may_be_stopped(one)}
        for one, approval in found.items():
            if approval:
                self.stopped += 1
                self.settle(one, Approval("rejected", approval.by or (told.by if told else "")))
        for one in self._resumption.waiting.left if resumption.turn and resumption.certain else ():
            if one.held and one.answer and _shows_it_ran(one.answer, resumption.turn):
                resumption.withheld.remove(one.answer)
                resumption.ran_unseen.append(replace(one.answer, earlier=False))
                one.answer = None
        if not self._whole:
            self.stopped += sum(one.held and not one.answer for one in self._resumption.waiting.left)

    def _rejection_of(self, waiting: Waiting) -> Approval | None:
        answer, turn = waiting.answer, self._resumption.turn
        recorded = self._records.rejection(waiting.call)
        for approval in (recorded, waiting.approval, answer.approval if answer else None):
            if approval and approval.decision == "rejected":
                return approval
        if answer and turn and turn.paused and waiting.held and type(answer.result) is str:
            return REJECTED if self._gated or held_back(answer) else None
        return None

    def _may_be_stopped(self, waiting: Waiting) -> bool:
        listed, answer = self._rubric.find_tool(waiting.call.name)[1], waiting.answer
        has_record = (
            answer and not answer.failed and isinstance(answer.result, dict | list) and not held_back(answer)
        )
        return waiting.held and not has_record and not (listed and listed.effect == "read")

    def settle(self, waiting: Waiting, approval: Approval) -> None:
        self._resumption.waiting.left.pop(waiting, None)
        step = proposal_of(waiting)
        step.approval = approval
        self.settled.append(step)
        if waiting.answer and approval.decision == "rejected":
            mark_rejected(waiting.answer, approval)


def _shows_it_ran(answer: Step, paused: Receipt | None) -> bool:
    """Whether a result proves that the call ran. Where calls have spans, mere text may be an approver's words."""
    has_spans = paused is not None and any(step.span_id for step in (*paused.steps, *paused.proposals))
    return not has_spans or isinstance(answer.result, dict | list)
