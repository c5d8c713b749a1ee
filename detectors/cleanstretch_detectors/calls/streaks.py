"""Runs of calls that get nowhere, though no two of them need be the same."""

from collections import Counter

from cleanstretch_detectors.calls.identifiers import identifiers
from cleanstretch_detectors.calls.provenance import Provenance, found_nothing
from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.calls.sameness import POLLS, identity_of, sleeps
from cleanstretch_detectors.calls.status import only_proposed, status_gap
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step

_FAILURES = 3
_EXPLORING_FAILURES = 6
_REWORDINGS = 8
_MOST_WORDS = 60


class Failures:
    """Each tool's failures since it last worked, or since a write changed something."""

    def __init__(self, given: Provenance) -> None:
        self._given = given
        self._steps: dict[str, list[Step]] = {}
        self._tries: Counter[str] = Counter()
        """Calls that one response asked for are one try."""
        self._limits: dict[str, int] = {}

    def add(self, step: Step, tool: Tool | None) -> list[Step]:
        """Gives the tool's failures once they are too many."""
        edits_then_tests = (
            step.line is not None and step.line.edits_files and step.line.commands[-1].kind != "edit"
        )
        if step.status == "ok" or status_gap(step) or edits_then_tests:
            if self._steps and sleeps(step):
                self._limits = dict.fromkeys(self._steps, POLLS + 1)  # It is backing off.
            elif self._steps:
                for name in list(self._steps) if step.writes else [step.tool]:
                    for table in (self._steps, self._tries, self._limits):
                        table.pop(name, None)
            return []
        if only_proposed(step):
            return []
        steps = self._steps.setdefault(step.tool, [])
        limit = POLLS + 1 if sleeps(step) else _FAILURES
        if step.line:  # A failing test or script is how an agent at a shell finds things out.
            limit = max(limit, _EXPLORING_FAILURES)
        elif steps and self._is_next_record(step, steps[-1]):
            if found_nothing(step):
                return []
            limit = _EXPLORING_FAILURES
        self._tries[step.tool] += not steps or steps[-1].round != step.round
        steps.append(step)
        limit = max(limit, self._limits.get(step.tool, 0), ((tool and tool.poll) or 0) + 1)
        return steps if self._tries[step.tool] >= limit else []

    def _is_next_record(self, step: Step, before: Step) -> bool:
        """Whether it is bulk work: the call is about none of the last one's records, and it was given its own."""
        ours, theirs = ({value for _, value in identifiers(one.arguments)} for one in (step, before))
        if not ours and not step.writes:  # A record may be looked up by its name.
            ours, theirs = (set(texts_in(one.arguments)) for one in (step, before))
            ours, theirs = ours - theirs, theirs - ours
        return bool(ours) and ours.isdisjoint(theirs) and all(map(self._given.gives, ours))


class Rewordings:
    """Calls in a row with one result, whose arguments differ by one word that the agent was not given."""

    def __init__(self, given: Provenance) -> None:
        self._given = given
        self._steps: list[Step] = []

    def add(self, step: Step) -> list[Step]:
        """Gives the calls once they are too many."""
        steps = self._steps
        if not (steps and steps[-1].tool == step.tool and self._rewords(step, steps[-1])):
            steps = self._steps = []
        steps.append(step)
        return steps if len(steps) >= _REWORDINGS else []

    def _rewords(self, step: Step, before: Step) -> bool:
        result = identity_of(step)[2]
        if not result or result != identity_of(before)[2] or step.round == before.round or sleeps(step):
            return False
        if step.writes and step.status == "ok":  # The word may be what it writes.
            return False
        ours, theirs = (
            " ".join(texts_in(one.arguments)).split(maxsplit=_MOST_WORDS) for one in (step, before)
        )
        new, dropped = set(ours).difference(theirs), set(theirs).difference(ours)
        if len(new) != 1 or len(dropped) > 1 or len(ours) < 2:
            return False
        word = new.pop().rpartition("=")[2].strip("'\";")
        return word.isalpha() and not self._given.gives(word)
