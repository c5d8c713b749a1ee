import re
from typing import Self

from cleanstretch_detectors.calls.duplicates import times_asked_for
from cleanstretch_detectors.calls.provenance import Provenance
from cleanstretch_detectors.calls.sameness import (
    POLLS,
    Identity,
    content_gap,
    identity_of,
    may_be_same,
    may_change_things,
    sleeps,
)
from cleanstretch_detectors.calls.steadiness import SteadyIdentities
from cleanstretch_detectors.calls.streaks import Failures, Rewordings
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance

_LONGEST_CYCLE = 8
_LAPS_ALLOWED = 2
_SLEEP = 0
"""Marks a sleep in place of an allowance. Its cycle gets the default number of polls, unless the policy sets one."""
_SAME_CAUSE = ("repeated_call", "unsafe_retry", "ignored_denial")
_GIVE_UP = "Use the results that you have, try another way, or tell the user what is in the way."
_STOPPED = re.compile(r"Agent stopped due to (?:iteration limit|max iterations)")
"""What LangChain's agent executor answers in the agent's place."""


class Loop(Detector):
    """A call, or a cycle of up to 8 calls, came round a third time with nothing changed, or a tool kept failing.

    ## Why

    With equal arguments, equal results and no word from the user, the agent has learned nothing and will go
    on until something stops it. However long a loop lasts, it is one finding that lists its steps.

    Clocks, durations and request ids in a result are no change. Nor is a shell comment, or an argument such as
    `description` that only explains the call.

    | It is a loop when | At |
    | --- | --- |
    | The same calls get the same results | The third lap |
    | The same, with a sleep in the cycle | The 21st lap |
    | A tool fails whatever its arguments, and no write succeeds between | The third try |
    | The same, for a shell, or for one given record after another | The sixth try |
    | A read gets one result, and each time only one made-up word differs | The eighth call |
    | The run ended only because its steps or time ran out | Its end |

    Paging, polling whose result changes, test-edit-test and the same steps over many files are progress.

    ## Example

    `search("mug")`, `list_categories()`, `search("mug")`, `list_categories()`, `search("mug")`,
    `list_categories()`, with the same results each time.

    A tool that is meant to be asked again may say how often, which holds for any cycle that it is in:

    ```yaml
    tools:
      export_status: {effect: read, poll: 20}
    ```

    ## Remedy

    Give the agent a way out: make an empty result or an error say what to try next, and tell it when to
    give up and ask the user.
    """

    name = "loop"
    severity = "fault"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._subjects: dict[frozenset[Identity], str] = {}
        self._is_exact: dict[str, bool] = {}
        self._given = Provenance()
        self._request = ""
        self._was_stopped = False
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._steps: list[Step] = []
        self._identities: list[Identity] = []
        self._laps_allowed: list[int] = []
        self._since_partial = _LONGEST_CYCLE
        """How many calls in a row were captured in full."""
        # By cycle length: how many calls in a row were, or may have been, the same as that many calls ago.
        self._same: dict[int, int] = {}
        self._maybe_same: dict[int, int] = {}
        self._listed: dict[str, int] = {}
        self._round: list[Identity] = []
        self._last_round: list[Identity] = []
        self._equal_rounds = 0
        self._looping = 0
        """The length of the cycle that the latest call was reported in."""
        self._steady = SteadyIdentities()
        self._failures, self._rewordings = Failures(self._given), Rewordings(self._given)

    def instructions(self, message: Utterance) -> None:
        self._given.add_words(message.text or "")

    def user(self, message: Utterance) -> None:
        self._request = message.text or ""
        self._given.add_words(self._request)
        if self._steps:
            self._start_afresh()

    def seen(self, step: Step, tool: Tool | None) -> None:
        self._given.add_call(step)

    def reply(self, message: Utterance) -> None:
        self._was_stopped = not (message.earlier or self.is_fork) and bool(_STOPPED.match(message.text or ""))

    def fork(self) -> Self | None:
        """A call that has not run can only carry on a loop that is proved, so the last two laps are enough."""
        if not self._looping:
            return None
        tail = slice(-2 * _LONGEST_CYCLE, None)
        return self.copy_with(
            _steps=self._steps[tail],
            _identities=self._identities[tail],
            _laps_allowed=self._laps_allowed[tail],
            _round=self._round[-_LONGEST_CYCLE - 1 :],
            _subjects={},
            _is_exact={},
            _listed={},
            _failures=Failures(self._given),
            _rewordings=Rewordings(self._given),
        )

    def call(self, step: Step, tool: Tool | None) -> None:
        self._follow_cycles(step, tool)
        failed, reworded = self._failures.add(step, tool), self._rewordings.add(step)
        if failed and not self._looping:
            what = f"failed {len(failed):,} times running. Have its errors say what to do, and tell the agent"
            self._report_streak(failed, f"{step.tool} {what} when to give up.")
        elif reworded and not self._looping:
            what = (
                f"gave the same result {len(reworded):,} times running, to arguments that differ by one word."
            )
            self._report_streak(reworded, f"{step.tool} {what} Tell the agent when to give up.")

    def _follow_cycles(self, step: Step, tool: Tool | None) -> None:
        identity = self._steady.of(step)
        if self._looping and not identity[2]:
            # With no result yet, the arguments show that a loop which is already proved goes on.
            before = self._steps[-self._looping]
            if (before.tool, before.arguments_digest) == identity[:2]:
                identity = self._identities[-self._looping]
        self._looping = 0
        self._since_partial = self._since_partial + 1 if all(identity) else 0
        recent = self._identities[-_LONGEST_CYCLE:]
        if self._maybe_same or identity in recent or self._since_partial <= _LONGEST_CYCLE:
            self._extend_streaks(identity, recent)
        self._add_to_round(step, identity)
        self._steps.append(step)
        self._identities.append(identity)
        self._laps_allowed.append(self._allowance(step, tool))
        if self._same and (length := self._shortest_loop(self._same)):
            self._report_loop(length, self._same[length] + length)
        elif self._equal_rounds >= _LAPS_ALLOWED and self._completes_equal_rounds():
            self._report_loop(len(self._round), len(self._round) * (self._equal_rounds + 1))
        elif self._maybe_same and not self.is_fork and self._shortest_loop(self._maybe_same):
            reason = (
                "Calls came round a third time, and their arguments or results were not captured in full."
            )
            self.cannot_check(content_gap(step), reason, step)

    def finish(self) -> None:
        if self.run.exhausted or (self._was_stopped and not self.findings):
            message = (
                "The run stopped only because its steps or time ran out. Tell the agent when to give up."
            )
            self.report(f"exhausted:{self.run.start}", message)

    def _allowance(self, step: Step, tool: Tool | None) -> int:
        if tool is not None and tool.poll:
            return max(_LAPS_ALLOWED, tool.poll)
        if sleeps(step):
            return _SLEEP
        if self._same and may_change_things(step, tool) and step.status == "ok" and not step.line:
            return max(_LAPS_ALLOWED, times_asked_for(self._request, step.tool))
        return _LAPS_ALLOWED

    def _laps_for(self, length: int) -> int:
        """How often the latest calls may come round."""
        allowed = self._laps_allowed[-length:]
        most = max(allowed)
        return POLLS if most <= _LAPS_ALLOWED and _SLEEP in allowed else most

    def _extend_streaks(self, identity: Identity, recent: list[Identity]) -> None:
        same, maybe_same = self._same, self._maybe_same
        self._same, self._maybe_same = {}, {}
        for length, other in enumerate(reversed(recent), 1):
            if other[0] == identity[0] and may_be_same(identity, other):
                self._maybe_same[length] = maybe_same.get(length, 0) + 1
                if other == identity and all(identity):
                    self._same[length] = same.get(length, 0) + 1

    def _add_to_round(self, step: Step, identity: Identity) -> None:
        if self._steps and step.round != self._steps[-1].round:
            self._round.sort()
            self._equal_rounds = self._equal_rounds + 1 if self._round == self._last_round else 1
            self._last_round, self._round = self._round, []
        self._round.append(identity)

    def _completes_equal_rounds(self) -> bool:
        """Concurrent calls start in any order, so a round comes round again however it is shuffled."""
        size = len(self._round)
        return (
            size == len(self._last_round) <= _LONGEST_CYCLE
            and self._equal_rounds >= self._laps_for(size)
            and sorted(self._round) == self._last_round
            and all(map(all, self._round))
        )

    def _shortest_loop(self, streaks: dict[int, int]) -> int:
        for length, streak in streaks.items():
            if streak >= length * self._laps_for(length):
                return length
        return 0

    def _report_loop(self, length: int, span: int) -> None:
        first = len(self._steps) - (min(span, 2 * length) if self.is_fork else span)
        subject = self._subjects.setdefault(
            frozenset(self._identities[-length:]), f"{length}:{self._steps[first].key}"
        )
        cycle = " → ".join(step.tool for step in self._steps[first : first + length])
        laps = (self._steps[first : first + length], self._steps[-length:])
        is_exact = sorted(map(identity_of, laps[0])) == sorted(map(identity_of, laps[1]))
        is_exact = self._is_exact.setdefault(subject, is_exact)
        message = (
            f"{cycle} came round {span // length:,} times with the same arguments and results"
            f"{'' if is_exact else ', but for ids, clocks or remarks'}. "
            "Tell the agent what to do when a call gets it no further."
        )
        steps = self._steps[max(first, self._listed.get(subject, 0)) :]
        advice = f"You have called {cycle} again and again, and nothing has changed. {_GIVE_UP}"
        self.report(subject, message, steps, unless=() if is_exact else _SAME_CAUSE, advice=advice)
        self._listed[subject] = len(self._steps)
        self._looping = length

    def _report_streak(self, steps: list[Step], message: str) -> None:
        subject = f"streak:{steps[0].key}"
        self.report(subject, message, steps[self._listed.get(subject, 0) :], absence=True, unless=_SAME_CAUSE)
        self._listed[subject] = len(steps)
