from cleanstretch_detectors.calls.names import writes
from cleanstretch_detectors.calls.records import idempotency_field
from cleanstretch_detectors.calls.sameness import Identity, content_gap, identity_of
from cleanstretch_detectors.calls.status import only_proposed, status_gap
from cleanstretch_detectors.detector import Detector, only_where
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.values import shown

_ANY = "*"


class RepeatedCall(Detector):
    """A call was repeated with equal arguments and an equal result, when nothing could have changed.

    ## Why

    The answer was already in the agent's context, so the repeat cost time and tokens and shows that it lost
    track. A user's turn or another successful write makes a call fresh again, and so does a write that timed
    out. One retry of a failed read is fine, as is one of a failed write under an idempotency key. A tool
    that the policy does not list counts as a write if its name says so, like `update_order`.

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
        """Calls since the last thing that may have made them fresh."""
        self._alike: dict[Identity, int] = {}
        """Calls since the last thing that surely did."""
        self._has_partial = False
        """Once one of those is known only in part, all are also counted under each such part."""
        self._subjects: dict[Identity, str] = {}

    def user(self, message: Utterance) -> None:
        self._equal.clear()
        self._alike, self._has_partial = {}, False

    def call(self, step: Step, tool: Tool | None) -> None:
        if not step.draft and only_proposed(step):
            return
        identity = identity_of(step)
        alike = self._count_alike(identity)
        equal = self._equal.setdefault(identity, []) if all(identity) else []
        equal.append(step)
        if alike > 1 or len(equal) > 1:
            self._judge(step, self._allowed(step, tool), equal, alike)
        if writes(step.tool, tool):
            self.seen(step, tool)

    def _judge(self, step: Step, allowed: int, equal: list[Step], alike: int) -> None:
        if len(equal) > allowed:
            message = (
                f"{step.tool} was called {len(equal):,} times with {shown(step.arguments)} and gave the same "
                "result. Have the agent reuse the result, or set `poll` if it is meant to ask again."
            )
            subject = self._subjects.setdefault(identity_of(step), equal[0].key)
            self.report(subject, message, equal if len(equal) == allowed + 1 else [step])
        elif alike > allowed:
            reason = f"{step.tool} was called again, and arguments or results were not captured in full."
            self.cannot_check(content_gap(step), reason, step)

    @only_where(lambda rubric, name, tool: writes(name, tool))
    def seen(self, step: Step, tool: Tool | None) -> None:
        """Also called with the call itself, since a write may land before or after the rest of its round."""
        if step.status in ("error", "denied") or only_proposed(step):
            return
        identity = identity_of(step)
        own = self._equal.get(identity)
        self._equal = {identity: own} if own else {}
        if status_gap(step) is None and all(identity):
            self._alike = {identity: self._alike.get(identity, 0)}
            self._has_partial = False

    @staticmethod
    def _allowed(step: Step, tool: Tool | None) -> int:
        failed = step.status != "ok" and status_gap(step) is None
        may_retry = failed and (not writes(step.tool, tool) or idempotency_field(step, tool) is not None)
        return max(2 if may_retry else 1, (tool and tool.poll) or 0)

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
