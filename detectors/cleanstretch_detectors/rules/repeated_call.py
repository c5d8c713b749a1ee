from typing import Self

from cleanstretch_detectors.calls.duplicates import DoneWrites, goes_on, is_rerunnable, times_asked_for
from cleanstretch_detectors.calls.records import idempotency_field
from cleanstretch_detectors.calls.sameness import (
    Identity,
    content_gap,
    identity_of,
    may_change_things,
    sleeps,
)
from cleanstretch_detectors.calls.status import only_proposed, status_gap
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.values import shown

_ANY = "*"
_SAME_CAUSE = ("unsafe_retry",)


class RepeatedCall(Detector):
    """A call was repeated when nothing could have changed, or a write was done twice.

    ## Why

    The answer was already in the agent's context, so the repeat cost time and tokens and shows that it lost
    track. A user's turn or another write that may have taken effect makes a call fresh again, and a sleep does
    so for a read. So does a tool that the policy does not list, unless its name says that it only looks. One
    retry of a failed read is fine, as is one of a failed write under an idempotency key, and one repeat of a
    shell command, unless that sends or creates something.

    A write that succeeds twice is a duplicate even if it returns a new id, or if its subject, body or message
    is only reworded. Another name, figure or negation in the text makes it a new write. It is clean under one
    idempotency key, where the user asked for that many, and for a tool such as `click` or `scroll`.

    ## Example

    `search_orders(query="blue mug")` returns `[]`, and the agent calls `search_orders(query="blue mug")`
    again. `poll` allows a number of equal calls:

    ```yaml
    tools:
      export_status: {effect: read, poll: 20}
    ```

    ## Remedy

    Check that results stay in the agent's context, and make an empty result say that it is final.
    """

    name = "repeated_call"
    severity = "fault"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._equal: dict[Identity, list[Step]] = {}
        """The calls since the last event that may have made repeating them reasonable."""
        self._alike: dict[Identity, int] = {}
        """How many calls there were since the last event that surely made repeating them reasonable."""
        self._has_partial = False
        """Once one of those is known only in part, all are also counted under each such part."""
        self._subjects: dict[Identity, str] = {}
        self._done = DoneWrites()
        self._request = ""

    def user(self, message: Utterance) -> None:
        self._request = message.text or ""
        self._done.clear()
        self._equal.clear()
        self._alike, self._has_partial = {}, False

    def fork(self) -> Self:
        return self.copy_with(_equal={}, _done=self._done.fork())

    def call(self, step: Step, tool: Tool | None) -> None:
        if not step.draft and only_proposed(step):
            return
        if sleeps(step) and not (tool and tool.poll):
            self.seen(step, tool)
            return
        changes = may_change_things(step, tool)
        done = self._done.add(step, tool) if changes else []
        if self.is_fork:  # Before it has a result, only a write can be known to be a repeat.
            if len(done) > 1:
                self._judge_write(step, self._allowed(step, tool), done)
            return
        identity = identity_of(step)
        alike = self._count_alike(identity)
        equal = self._equal.setdefault(identity, []) if all(identity) else []
        equal.append(step)
        if len(done) > max(len(equal), 1):
            self._judge_write(step, self._allowed(step, tool), done)
        elif alike > 1 or len(equal) > 1:
            self._judge(step, self._allowed(step, tool), equal, alike)
        if changes:
            self.seen(step, tool)

    def _judge_write(self, step: Step, allowed: int, done: list[Step]) -> None:
        if len(done) > allowed:
            how = "" if step.arguments_digest == done[0].arguments_digest else ", reworded"
            message = (
                f"{step.tool} had already succeeded with {shown(done[0].arguments)}, and was called again{how}: "
                f"{len(done):,} times in all. Give the tool an idempotency key that stays the same."
            )
            steps = [step] if done[0].key in self.findings else done
            advice = f"It has already been called with {shown(done[0].arguments)}. Do not do it twice."
            self.report(done[0].key, message, steps, absence=True, unless=_SAME_CAUSE, advice=advice)

    def _judge(self, step: Step, allowed: int, equal: list[Step], alike: int) -> None:
        if len(equal) > allowed:
            message = (
                f"{step.tool} was called {len(equal):,} times with {shown(step.arguments)} and gave the same "
                "result. Have the agent reuse the result, or set `poll` if it is meant to ask again."
            )
            subject = self._subjects.setdefault(identity_of(step), equal[0].key)
            self.report(subject, message, equal if len(equal) == allowed + 1 else [step], unless=_SAME_CAUSE)
        elif alike > allowed:
            reason = f"{step.tool} was called again, and arguments or results were not captured in full."
            self.cannot_check(content_gap(step), reason, step)

    def seen(self, step: Step, tool: Tool | None) -> None:
        """Also called with the call itself, since a write may land before or after the rest of its round."""
        if not may_change_things(step, tool):
            if sleeps(step) and not (tool and tool.poll):
                self._equal, self._alike, self._has_partial = {}, {}, False
            return
        # A command line can change things before the part of it that fails.
        if (step.status in ("error", "denied") and not step.line) or only_proposed(step):
            return
        identity = identity_of(step)
        own = self._equal.get(identity)
        self._equal = {identity: own} if own else {}
        if status_gap(step) is None and all(identity):
            self._alike = {identity: self._alike.get(identity, 0)}
            self._has_partial = False

    def _allowed(self, step: Step, tool: Tool | None) -> int:
        failed = step.status != "ok" and status_gap(step) is None
        may_retry = failed and (not step.writes or idempotency_field(step, tool) is not None)
        asked = (
            times_asked_for(self._request, step.tool) if may_change_things(step, tool) and not failed else 1
        )
        may_repeat = may_retry or is_rerunnable(step) or (not failed and goes_on(step.tool))
        return max(2 if may_repeat else 1, (tool and tool.poll) or 0, asked)

    def _count_alike(self, identity: Identity) -> int:
        """Adds a call, and gives how many calls may be the same as it."""
        alike = self._alike
        if not self._has_partial:
            if all(identity):
                count = alike[identity] = alike.get(identity, 0) + 1
                return count
            self._has_partial = True
            for whole, count in list(alike.items()):
                for view in _partial_views(whole):
                    alike[view] = alike.get(view, 0) + count
        for view in (identity, *_partial_views(identity)):
            alike[view] = alike.get(view, 0) + 1
        tool, arguments, result = identity
        count = 0
        for their_arguments in (arguments, "") if arguments else (_ANY,):
            for their_result in (result, "") if result else (_ANY,):
                count += alike.get((tool, their_arguments, their_result), 0)
        return count


def _partial_views(identity: Identity) -> tuple[Identity, ...]:
    tool, arguments, result = identity
    return (tool, arguments, _ANY), (tool, _ANY, result), (tool, _ANY, _ANY)
