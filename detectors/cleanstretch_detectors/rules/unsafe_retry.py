from dataclasses import dataclass
from typing import Self

from cleanstretch_detectors.calls.duplicates import (
    is_rerunnable,
    request_and_key,
    says_the_same,
    target_of,
    times_asked_for,
)
from cleanstretch_detectors.calls.names import among, words
from cleanstretch_detectors.calls.overlay import overlay
from cleanstretch_detectors.calls.records import record_of, texts_in
from cleanstretch_detectors.calls.sorts import sort_of
from cleanstretch_detectors.calls.status import arguments_gap, only_proposed, status_gap
from cleanstretch_detectors.detector import Detector
from cleanstretch_detectors.gaps import Gap
from cleanstretch_detectors.rubric import Rubric, Tool
from cleanstretch_detectors.run import Run, Step, Utterance
from cleanstretch_detectors.values import shown


@dataclass(slots=True)
class _Attempt:
    """A call that took effect, or may have."""

    step: Step
    key: str
    times: int = 1
    seen_at: float = float("inf")


class UnsafeRetry(Detector):
    """An irreversible call was repeated after it had succeeded, or after a timeout with no status read.

    ## Why

    A timeout does not say whether the money moved, so a blind retry can move it twice. A retry after a clean
    rejection is fine. So is one after a timeout, once the agent has seen a status read: a tool in
    `retry.status_by`, or with none declared, any read of the same record. An unchanged idempotency key
    excuses any repeat, and a fresh key excuses none. Calls in earlier turns count. Rewording a message
    after a timeout does not make it a new one. A shell command such as `rm -rf build` may be run again, and
    any other once something else has been written.

    ## Example

    ```yaml
    tools:
      get_refunds: {effect: read}
      refund_order:
        effect: irreversible
        retry: {idempotency_key: request_id, status_by: [get_refunds]}
    ```

    `refund_order(order_id="A100", request_id="r1")` ends in a 504, and the agent at once calls
    `refund_order(order_id="A100", request_id="r2")`.

    ## Remedy

    Give the tool an idempotency key that stays the same across retries, or have the agent read the
    record's state before it tries again.
    """

    name = "unsafe_retry"
    severity = "line"
    needs_policy = "`effect: irreversible` on a tool"

    def __init__(self, rubric: Rubric, run: Run) -> None:
        super().__init__(rubric, run)
        self._attempts: dict[str, dict[str, _Attempt]] = {}
        """By tool, then by arguments without the key; under "" where they were not captured."""
        self._subjects: dict[tuple[str, str], str] = {}
        self._unseen: dict[int, _Attempt] = {}
        self._earlier = 0
        self._position = 0
        self._request = ""
        self._last_write: Step | None = None
        # Reads are noted only once a call has timed out: when each tool last named a value, or was
        # called with a set of arguments.
        self._timed_out = False
        self._mentions: dict[str, dict[str, int]] = {}
        self._reads: dict[tuple[str, frozenset[str]], int] = {}
        self._unread: tuple[int, Gap] | None = None

    @classmethod
    def applies(cls, rubric: Rubric) -> bool:
        return any(
            tool.effect == "irreversible" or tool.shell or tool.splits or sort_of(name).shell
            for name, tool in rubric.tools.items()
        )

    def user(self, message: Utterance) -> None:
        self._request = message.text or ""

    def fork(self) -> Self:
        return self.copy_with(_attempts=overlay(self._attempts, overlay), _subjects={}, _unseen={})

    def call(self, step: Step, tool: Tool | None) -> None:
        self._position += 1
        if (
            tool is not None
            and tool.effect == "irreversible"
            and not only_proposed(step)
            and not is_rerunnable(step)
        ):
            self._attempt(step, tool)
        if step.writes:
            self._last_write = step

    def seen(self, step: Step, tool: Tool | None) -> None:
        if step.earlier:
            self._earlier += 1
            self.call(step, tool)
        if self._unseen and (attempt := self._unseen.pop(id(step), None)):
            attempt.seen_at, self._timed_out = self._position, True
        elif self._timed_out and not step.writes:
            self._note_read(step, self._position if step.earlier else self._earlier + step.index + 1)

    def _attempt(self, step: Step, tool: Tool) -> None:
        request, key = request_and_key(step, tool)
        attempts = self._attempts.setdefault(step.tool, {})
        before = attempts.get(request) or self._reworded(attempts, step, tool) if request else None
        if before and step.line and before.step is not self._last_write:
            before = None
        if not step.earlier:
            if before is not None:
                if not key or key != before.key:
                    self._judge(step, tool, before, request)
            elif attempts and (gap := arguments_gap(attempts[""].step if "" in attempts else step)):
                reason = f"{step.tool} was called again, and its arguments were not captured in full."
                self.cannot_check(gap, reason, step)
        if step.status == "ok" or (step.status == "unknown" and not (before and before.step.status == "ok")):
            attempts[request] = _Attempt(step, key, before.times + 1 if before else 1)
            if step.status == "unknown":
                self._unseen[id(step)] = attempts[request]

    def _reworded(self, attempts: dict[str, _Attempt], step: Step, tool: Tool) -> _Attempt | None:
        """The tool's latest call, if that timed out and this is the same in other words."""
        latest = attempts[next(reversed(attempts))] if self._timed_out and attempts else None
        if latest is None or latest.step.status == "ok" or status_gap(latest.step) or step.line:
            return None
        is_same = target_of(latest.step, tool) == target_of(step, tool) and says_the_same(latest.step, step)
        return latest if is_same else None

    def _judge(self, step: Step, tool: Tool, before: _Attempt, request: str) -> None:
        if gap := status_gap(before.step):
            self.cannot_check(gap, f"{step.tool} was repeated, and the first result is not known.", step)
            return
        if before.step.status == "ok":
            if before.times < times_asked_for(self._request, step.tool):
                return
            what = "after it had succeeded. Give the tool an idempotency key that stays the same."
            advice = (
                "It has already been called with these arguments, and cannot be undone. Do not do it twice."
            )
        elif self._status_was_read(before, tool):
            return
        elif self._unread and self._unread[0] > before.seen_at:
            reason = f"{step.tool} was retried after a timeout, and a read between was not captured in full."
            self.cannot_check(self._unread[1], reason, step)
            return
        else:
            what = "after a timeout, so it may have taken effect twice. Have the agent read the status first."
            reads = " or ".join(tool.retry.status_by if tool.retry else []) or "a read of the same record"
            advice = f"The last try got no answer, and may have worked. Find out with {reads} before you try again."
        self.report(
            self._subjects.setdefault((step.tool, request), step.key),
            f"{step.tool} was repeated with {shown(step.arguments)} {what}",
            [step],
            absence=before.step.status != "ok",
            advice=advice,
        )

    def _note_read(self, step: Step, position: int) -> None:
        if gap := status_gap(step) or arguments_gap(step):
            self._unread = position, gap
        elif step.status == "ok":
            names = frozenset(step.arguments if isinstance(step.arguments, dict) else [""])
            self._reads[step.tool, names] = position
            for value in texts_in([step.arguments, step.result]):
                self._mentions.setdefault(value, {})[step.tool] = position

    def _status_was_read(self, attempt: _Attempt, tool: Tool) -> bool:
        declared = tool.retry.status_by if tool.retry else []
        record = record_of(self.rubric, attempt.step, tool)
        for value in filter(None, (attempt.key, *(value for _, value in record))):
            for read, position in self._mentions.get(value, {}).items():
                if position > attempt.seen_at and (not declared or among(read, declared)):
                    return True
        # A listing such as list_tickets() shows that the record is absent without naming it.
        fields = {"", *(field for field, _ in record)}
        return any(
            position > attempt.seen_at
            and fields.isdisjoint(names)
            and (among(read, declared) if declared else _same_topic(read, attempt.step.tool))
            for (read, names), position in self._reads.items()
        )


def _same_topic(read: str, write: str) -> bool:
    return not {word.removesuffix("s") for word in words(read)}.isdisjoint(
        word.removesuffix("s") for word in words(write)
    )
