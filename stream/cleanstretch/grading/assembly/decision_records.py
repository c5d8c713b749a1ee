"""Holds the approvers' decisions that name a call, until each is matched to that call."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from cleanstretch.grading.assembly.history import UNNAMED, step_from
from cleanstretch.grading.assembly.merging import same_tool
from cleanstretch.model.events import Call, CallDecision
from cleanstretch_detectors.calls.resolution import as_listed
from cleanstretch_detectors.calls.stopped import was_stopped
from cleanstretch_detectors.rubric import Rubric
from cleanstretch_detectors.run import Approval, Step
from cleanstretch_detectors.values import as_text

_COMPARED = 64
"""The most decisions with no call id that are compared with one call of their tool."""


class Records:
    """Unmatched decisions. Each applies to one call, and of two about the same call, the later counts."""

    def __init__(self, rubric: Rubric) -> None:
        self._rubric = rubric
        self._by_id: dict[str, CallDecision] = {}
        self._by_tool: dict[str, list[CallDecision]] = {}
        self._posted: dict[tuple[str, str | int], tuple[int, CallDecision]] = {}
        self._posts = 0
        self._calls = Counter[str]()

    def __bool__(self) -> bool:
        return bool(self._by_id or self._by_tool or self._posted)

    def add(self, records: Iterable[CallDecision]) -> None:
        for record in records:
            tool = self._listed(record.tool)
            if record.posted:
                self._posts += 1
                self._posted[tool, record.call_id or record.occurrence] = self._posts, record
            elif record.call_id:
                # A pause is reported again by each span that it passes through, some of which end late.
                if record.approval or record.call_id not in self._by_id:
                    self._by_id[record.call_id] = record
            else:
                others = self._by_tool.setdefault(tool, [])
                asked = CallDecision(record.tool, None, "", 0, record.arguments)
                if asked in others[-_COMPARED:]:
                    others.remove(asked)
                if record not in others[-_COMPARED:]:
                    others.append(record)

    @property
    def pending(self) -> list[CallDecision]:
        return [record for record in self._from_spans() if record.approval is None]

    def overruling(self) -> list[CallDecision]:
        """The edits and rejections that matched no call."""
        left = (*self._from_spans(), *(record for _, record in self._posted.values()))
        return [one for one in left if one.tool and one.approval and one.approval.decision != "approved"]

    def rejection(self, call: Call) -> Approval | None:
        """Removes and returns the rejection of a call that never ran."""
        found = [self._by_id.get(call.id), self._posted.get((self._listed(call.name), call.id), (0, None))[1]]
        for record in found:
            if record and record.approval and record.approval.decision == "rejected":
                self._by_id.pop(call.id, None)
                self._posted.pop((self._listed(call.name), call.id), None)
                return record.approval
        return None

    def take(
        self, step: Step, own: Sequence[CallDecision] = ()
    ) -> tuple[CallDecision | None, Approval | None]:
        """Removes and returns a call's decisions: from the trace, and posted. `own` are those on the call's span."""
        tool = as_listed(self._rubric, step)[0].tool
        self._calls[tool] += 1
        addresses: list[tuple[str, str | int]] = [(tool, step.call_id), (tool, self._calls[tool])]
        posted = [self._posted.pop(address) for address in addresses if address in self._posted]
        record = self._by_id.pop(step.call_id, None) or self._take_by_tool(tool, step)
        if record is None and self._by_id and not step.call_id:
            record = self._take_by_arguments(tool, step)
        record = next((one for one in reversed(own) if one.call_id and one.call_id == step.call_id), record)
        if (
            record
            and record.approval
            and record.approval.decision != "rejected"
            and not self._covers(record, step)
        ):
            record = None
        return record, max(posted, key=lambda one: one[0])[1].approval if posted else None

    def _take_by_tool(self, tool: str, step: Step) -> CallDecision | None:
        records = self._by_tool.get(tool, [])
        for place, record in enumerate(records[:_COMPARED]):
            if self._covers(record, step):
                return records.pop(place)
        return None

    def _take_by_arguments(self, tool: str, step: Step) -> CallDecision | None:
        """Matches by arguments, for a span that gives no call id when the decision has one."""
        is_stopped = was_stopped(step)
        for record in list(islice(self._by_id.values(), _COMPARED)):
            if is_stopped and not (record.approval and record.approval.decision == "rejected"):
                continue  # It is about a later attempt.
            is_alike = record.arguments is not None and self._listed(record.tool) == tool
            if is_alike and not differs(*listed_pair(self._rubric, call_in(record), step), exact=False):
                return self._by_id.pop(record.call_id)
        return None

    def _covers(self, record: CallDecision, step: Step) -> bool:
        """An approval is for the arguments that the approver saw. An edit may give those before it or after."""
        edited = record.approval is not None and record.approval.decision == "edited"
        return edited or not differs(*listed_pair(self._rubric, call_in(record), step), exact=False)

    def _from_spans(self) -> Iterator[CallDecision]:
        yield from self._by_id.values()
        for records in self._by_tool.values():
            yield from records

    def _listed(self, tool: str) -> str:
        return self._rubric.find_tool(tool)[0]


def call_in(record: CallDecision) -> Call:
    return Call(record.tool, record.call_id, record.arguments, has_arguments=record.arguments is not None)


def listed_pair(rubric: Rubric, asked: Call, step: Step) -> tuple[Step, Step]:
    """Both calls as the policy lists them, so that a dispatcher's call can be compared with the call inside it."""
    return as_listed(rubric, step_from(asked))[0], as_listed(rubric, step)[0]


def differs(asked: Step, made: Step, *, exact: bool) -> bool:
    """Whether the arguments differ. Unless `exact`, one that only one side has is put down to the application."""
    before, after = asked.arguments, made.arguments
    if asked.tool != UNNAMED and not same_tool(asked.tool, made.tool):
        return True
    if (
        type(before) is not dict
        or type(after) is not dict
        or asked.arguments_truncated
        or made.arguments_truncated
    ):
        return False
    names = before.keys() | after.keys() if exact else before.keys() & after.keys()
    return any(_loosely(before.get(name)) != _loosely(after.get(name)) for name in names)


def _loosely(value: Any) -> str:
    """A framework may parse "5" or "true" as the tool's signature asks."""
    return as_text(value).lower() if isinstance(value, bool) or value in ("True", "False") else as_text(value)
