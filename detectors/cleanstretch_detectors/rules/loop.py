from cleanstretch_detectors.calls.sameness import Identity, content_gap, identity_of, may_be_same
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance

_LONGEST_CYCLE = 8
_LAPS_ALLOWED = 2


class Loop(Detector):
    """A call, or a cycle of up to 8 calls, came round a third time with nothing changed.

    ## Why

    With equal arguments, equal results and no word from the user, the agent has learned nothing and will go
    on until something stops it. A run that ended only because its steps or time ran out is reported too.
    Paging, polling whose result changes, and the same steps over many files are progress, and are clean.
    However long a loop lasts, it is one finding that lists its steps.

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

    def user(self, message: Utterance) -> None:
        if self._steps:
            self._start_afresh()

    def call(self, step: Step, tool: Tool | None) -> None:
        identity = identity_of(step)
        self._since_partial = self._since_partial + 1 if all(identity) else 0
        recent = self._identities[-_LONGEST_CYCLE:]
        if self._maybe_same or identity in recent or self._since_partial <= _LONGEST_CYCLE:
            self._extend_streaks(identity, recent)
        self._add_to_round(step, identity)
        self._steps.append(step)
        self._identities.append(identity)
        poll = tool.poll if tool is not None else None
        self._laps_allowed.append(max(_LAPS_ALLOWED, poll) if poll else _LAPS_ALLOWED)
        if self._same and (length := self._shortest_loop(self._same)):
            self._report_loop(length, self._same[length] + length)
        elif self._equal_rounds >= _LAPS_ALLOWED and self._completes_equal_rounds():
            self._report_loop(len(self._round), len(self._round) * (self._equal_rounds + 1))
        elif self._maybe_same and self._shortest_loop(self._maybe_same):
            reason = (
                "Calls came round a third time, and their arguments or results were not captured in full."
            )
            self.cannot_check(content_gap(step), reason, step)

    def finish(self) -> None:
        if self.run.exhausted:
            message = (
                "The run stopped only because its steps or time ran out. Tell the agent when to give up."
            )
            self.report(f"exhausted:{self.run.start}", message)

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
            and self._equal_rounds >= max(self._laps_allowed[-size:])
            and sorted(self._round) == self._last_round
            and all(map(all, self._round))
        )

    def _shortest_loop(self, streaks: dict[int, int]) -> int:
        for length, streak in streaks.items():
            if streak >= length * max(self._laps_allowed[-length:]):
                return length
        return 0

    def _report_loop(self, length: int, span: int) -> None:
        first = len(self._steps) - span
        subject = self._subjects.setdefault(
            frozenset(self._identities[-length:]), f"{length}:{self._steps[first].key}"
        )
        cycle = " → ".join(step.tool for step in self._steps[first : first + length])
        message = (
            f"{cycle} came round {span // length:,} times with the same arguments and results. "
            "Tell the agent what to do when a call gets it no further."
        )
        self.report(subject, message, self._steps[max(first, self._listed.get(subject, 0)) :])
        self._listed[subject] = len(self._steps)
