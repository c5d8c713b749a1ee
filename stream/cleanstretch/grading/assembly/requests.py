"""The calls that one model response asked for, until spans or later messages account for them."""

from collections import deque
from itertools import islice

from cleanstretch.grading.assembly.merging import fill_call, same_tool
from cleanstretch.model.events import Call, Context, Event, Message
from cleanstretch_detectors.values import without_namespaces

_COMPARED = 64
"""The most requests of one tool whose arguments are compared with those of a call that has no id."""


def _bare(name: str) -> str:
    return name if name.isidentifier() and "__" not in name else list(without_namespaces(name))[-1]


class Requests:
    __slots__ = (
        "_by_id",
        "_by_name",
        "_held",
        "_place",
        "asker",
        "claimed",
        "context",
        "count",
        "open",
        "round",
    )

    def __init__(self, asker: Event, context: Context | None, calls: list[Call], round_number: int) -> None:
        self.asker = asker
        self.context = context
        self.count = len(calls)
        self.round = round_number
        self.open = dict(enumerate(calls))
        self.claimed: Call | None = None
        """The request that `claim` found last, if there was no doubt which it was."""
        self._place = -1
        self._held: dict[int, Call] = {}
        self._by_id: dict[str, int] = {}
        self._by_name: dict[str, deque[int]] = {}
        """The requests by tool name. Filled at the first call that cannot be matched by id."""
        for position, call in self.open.items():
            self._by_id.setdefault(call.id, position)

    def claim(self, call: Call) -> Call | None:
        """If a span's call is one of these, ticks it off and returns it, completed from the request."""
        position = self._by_id.get(call.id, -1) if call.id else -1
        certain = position in self.open
        if not certain:
            for place, asked in () if self._by_name else self.open.items():
                self._by_name.setdefault(_bare(asked.name), deque()).append(place)
            named = self._by_name.get(_bare(call.name), deque())
            while named and named[0] not in self.open:
                named.popleft()
            if not named or not same_tool(self.open[named[0]].name, call.name):
                return None
            position, certain = named[0], len(named) == 1
            for place in islice(named, 0 if certain else _COMPARED):
                if place in self.open and call.has_arguments and self.open[place].arguments == call.arguments:
                    position, certain = place, True
                    break
        request = self.open.pop(position)
        self.claimed, self._place = request if certain else None, position
        whole = call.name and type(call.arguments) is dict and not call.arguments_truncated
        return fill_call(call, request) if certain and not whole else call

    def hold(self) -> None:
        """Keeps the request that was claimed last for `release`: its call only paused, so it may yet run."""
        if self.claimed:
            self._held[self._place] = self.claimed

    def release(self) -> None:
        if self._held:
            self.open, self._held, self._by_name = dict(sorted((self.open | self._held).items())), {}, {}

    def answered_in(self, recent: list[Message]) -> list[Call]:
        """The open requests that a later input carries on from, each with its result if it shows one."""
        by_id: dict[str, Call] = {}
        anonymous: list[Call] = []
        repeated = set()
        for message in recent:
            for call in message.calls:
                if message.role == "assistant":
                    repeated.add((call.id, call.name))
                elif call.id:
                    by_id[call.id] = call
                else:
                    anonymous.append(call)
        answered = []
        for request in reversed(self.open.values()):
            answer = by_id.get(request.id)
            if answer is None and anonymous and same_tool(anonymous[-1].name, request.name):
                answer = anonymous.pop()
            if answer is not None and same_tool(answer.name, request.name):
                answered.append(with_answer(request, answer))
            elif (request.id, request.name) in repeated:
                answered.append(request)
        return answered[::-1]


def with_answer(request: Call, answer: Call) -> Call:
    call = fill_call(request, answer)
    call.failed, call.error, call.rejected = answer.failed, answer.error, answer.rejected
    return call
