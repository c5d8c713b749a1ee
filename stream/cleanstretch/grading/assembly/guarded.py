"""What the guard's spans add to a run: calls and replies that it stopped, and writes that have yet to end."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from cleanstretch.grading.assembly.merging import same_tool
from cleanstretch.model.events import Call, Event, Exchange
from cleanstretch_detectors.calls.stopped import NOT_RUN, is_sent_back
from cleanstretch_detectors.values import as_text, digest

_COMPARED = 64
"""The most unfinished writes that are compared with a call whose id matches none of them."""


def stopped_without_span(decided: Sequence[Event], spanned: Iterable[tuple[Event, Call]]) -> list[Event]:
    """One denial for each stopped call that no tool span reports. A rejection is the approver's, and no denial."""
    denials: dict[tuple[str, ...], Event] = {}
    for span in decided:
        if span.call and span.guard and span.guard.decision == "deny" and span.guard.cause != "rejected":
            # A model may use one id for every call, and an adapter may ask twice about one.
            denials.setdefault((*_identity(span.call), digest(span.call.arguments)), span)
    if not denials:
        return []
    by_id: dict[str, int] = {}
    by_tool = Counter[str]()
    ids = {span.call.id for span in denials.values() if span.call} - {""}
    for span, call in spanned:
        if call.id in ids:
            by_id[call.id] = max(span.end, by_id.get(call.id, 0))
        elif NOT_RUN in call.error or NOT_RUN in as_text(call.result):
            by_tool[call.name] += 1
    left = []
    for span in denials.values():
        call = span.call or Call()
        if by_id.get(call.id, -1) >= span.start:
            continue
        if name := next(
            (name for name, count in by_tool.items() if count and same_tool(name, call.name)), ""
        ):
            by_tool[name] -= 1
        else:
            left.append(span)
    return left


def squeezed(text: str) -> str:
    return "".join(text.split())


class WithheldReplies:
    """Replies that the guard denied, kept until the timeline reaches them."""

    def __init__(self) -> None:
        self._texts: dict[str, list[tuple[str, bool]]] = {}
        """Each with whether the user never saw it. A model may say the same thing again."""

    def note(self, decided: Iterable[Event], exchanges: Iterable[Exchange]) -> None:
        recorded = [
            (span.exchange.output[0].text, span.guard.cause != "streamed")
            for span in decided
            if span.guard and span.guard.decision == "deny" and span.exchange and span.exchange.output
        ]
        for text, unseen in recorded or ((text, True) for text in _sent_back(exchanges)):
            self._texts.setdefault(squeezed(text), []).append((text, unseen))

    def take(self, text: str) -> bool:
        """Whether it was kept from the user."""
        alike = self._texts.get(squeezed(text)) if self._texts else None
        return alike.pop()[1] if alike else False

    def left(self) -> list[str]:
        return [text for alike in self._texts.values() for text, _ in alike]


def _sent_back(exchanges: Iterable[Exchange]) -> Iterable[str]:
    """A guard that is asked over HTTP leaves no span, but its denial shows in the model's next input."""
    for exchange, following in pairwise(exchanges):
        if exchange.output and not exchange.output[-1].calls and following.input:
            said = following.input[-1]
            if said.role == "user" and is_sent_back(said.text):
                yield exchange.output[-1].text


def time_with_approvers(decided: Iterable[Event]) -> int:
    """Nanoseconds from each question to its answer. Waits that overlap count once."""
    asked: dict[tuple[str, ...], int] = {}
    total = counted_until = 0
    for span in decided:
        for record in span.approvals if span.call else ():
            key = _identity(Call(record.tool, record.call_id))
            if record.approval is None:
                asked.setdefault(key, span.start)
            elif key in asked:
                total += max(span.start - max(asked.pop(key), counted_until), 0)
                counted_until = span.start
    return total


class OpenCalls:
    """Follows a run as its spans come: which writes were let through and have not ended, and who waits."""

    def __init__(self) -> None:
        self._begun: dict[tuple[str, ...], Event] = {}
        self._asking: set[tuple[str, ...]] = set()
        self._ended: dict[str, int] = {}

    @property
    def waits(self) -> bool:
        """Whether a call is waiting for a person. The other calls of that response may be waiting with it."""
        return bool(self._asking)

    @property
    def writes(self) -> list[Event]:
        return [] if self._asking else list(self._begun.values())

    def note(self, decided: Sequence[Event], spanned: Sequence[tuple[Event, Call]], last_model: int) -> None:
        """`last_model` is when the model was last called. It had been given every earlier call's result by then."""
        for span in decided:
            if not (span.call and span.guard):
                continue
            key = _identity(span.call)
            (self._asking.add if span.guard.decision == "ask" else self._asking.discard)(key)
            if span.guard.decision != "allow":
                self._begun.pop(key, None)
            elif span.guard.writes and self._ended.get(span.call.id, 0) < span.start:
                self._begun[key] = span
        for span, call in spanned:
            if call.id:
                self._ended[call.id] = span.end
            if ended := self._ended_by(span, call):
                del self._begun[ended]
        if last_model:
            self._begun = {key: span for key, span in self._begun.items() if span.start > last_model}
            if all(span.start < last_model for span in decided):
                self._asking.clear()

    def _ended_by(self, tool: Event, call: Call) -> tuple[str, ...] | None:
        own = self._begun.get(_identity(call))
        if own and own.start <= tool.end:
            return _identity(call)
        alike = [
            (span.call.arguments != call.arguments, span.start, key)
            for (key, span), _ in zip(self._begun.items(), range(_COMPARED), strict=False)
            if span.call and span.start <= tool.end and same_tool(span.call.name, call.name)
        ]
        return min(alike)[2] if alike else None


def _identity(call: Call) -> tuple[str, ...]:
    return (call.name, call.id) if call.id else (call.name, "", digest(call.arguments))
