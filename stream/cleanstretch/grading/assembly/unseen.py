"""Calls that have been made, and whose results the agent has yet to see."""

from heapq import heappop, heappush

from cleanstretch_detectors.run import Step
from cleanstretch_detectors.runtime.grader import Grader

_MILLISECOND = 1_000_000


class UnseenSteps:
    def __init__(self, grader: Grader) -> None:
        self._grader = grader
        self._steps: dict[int, Step] = {}
        self._by_end: list[tuple[int, int]] = []

    def add(self, step: Step) -> None:
        self._steps[step.index] = step
        # JavaScript rounds start times down to a millisecond, so only whole ones can be compared.
        end = step.end - step.end % _MILLISECOND if step.start and not step.start % _MILLISECOND else step.end
        heappush(self._by_end, (end, step.index))

    def ended_by(self, moment: int) -> list[int]:
        ended = []
        while self._by_end and self._by_end[0][0] <= moment:
            ended.append(heappop(self._by_end)[1])
        return ended

    def show(self, indexes: list[int]) -> None:
        for index in sorted(indexes):
            if step := self._steps.pop(index, None):
                self._grader.seen(step)

    def show_all(self) -> None:
        self.show(list(self._steps))
