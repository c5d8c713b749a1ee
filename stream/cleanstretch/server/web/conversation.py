"""A conversation: its turns in order, and beside each write the earlier read of the same record."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from cleanstretch.model.receipt import Receipt, ReceiptMessage, ReceiptStep
from cleanstretch.server.api.conversation import ConversationQuery, get_conversation
from cleanstretch.server.web.page import View, Visit, page
from cleanstretch.server.web.runs import gravest_first
from cleanstretch_detectors.finding import Finding

_ITEMS_PER_TURN = 60
_VALUES_PER_CALL = 2000
_NAMES_A_RECORD = re.compile(r"(?=\S*[\d@])(?![\d.]{1,3}$|\d+\.\d+$)\S{2,200}")
"""An id or an address, and not a word or a small amount that two calls could share by chance."""


class Read(NamedTuple):
    turn: int
    run: Receipt
    step: ReceiptStep


class Call(NamedTuple):
    step: ReceiptStep
    ran: bool
    after: tuple[str, Read] | None
    """For a write: a value that it was given, and the latest read before it that had that value."""


class Turn(NamedTuple):
    number: int
    run: Receipt
    items: list[ReceiptMessage | Call]
    left_out: int
    findings: list[Finding]
    waited: float | None
    """Seconds since the pause that it goes on from, if that is on the page."""


@page("/conversation")
def conversation_page(visit: Visit, query: ConversationQuery) -> View:
    conversation = get_conversation.handle(visit.caller, query)
    reads: dict[str, Read] = {}
    ends = {run.run_id: run.end_ns for run in conversation.turns}
    turns = []
    for number, run in enumerate(conversation.turns, 1):
        items = _in_order(run, list(_calls(number, run, reads)))
        waited = max(run.start_ns - ends[run.resumes], 0) / 1e9 if ends.get(run.resumes) else None
        left_out = max(len(items) - _ITEMS_PER_TURN, 0)
        shown = items[: _ITEMS_PER_TURN - 1] + items[-1:] if left_out else items
        turns.append(Turn(number, run, shown, left_out, gravest_first(run.findings), waited))
    return View("conversation.html", {"conversation": conversation, "turns": turns, "query": query})


def _calls(number: int, run: Receipt, reads: dict[str, Read]) -> Iterator[Call]:
    """Adds the run's reads to `reads`. One counts from the next round on, when the model has seen its result."""
    unseen: list[ReceiptStep] = []

    def see() -> None:
        for read in unseen:
            reads.update(dict.fromkeys(_values([read.result, read.arguments]), Read(number, run, read)))
        unseen.clear()

    for place, step in enumerate((*run.steps, *run.proposals)):
        ran = place < len(run.steps)
        if unseen and (unseen[0].round != step.round or not ran):
            see()
        given = _values(step.arguments) if step.effect in ("write", "irreversible") else ()
        yield Call(step, ran, next(((value, reads[value]) for value in given if value in reads), None))
        if ran and step.effect == "read" and step.status == "ok":
            unseen.append(step)
    see()


def _values(value: Any) -> Iterator[str]:
    waiting = [value]
    for _, one in zip(range(_VALUES_PER_CALL), waiting, strict=False):
        if isinstance(one, dict | list):
            waiting += one.values() if isinstance(one, dict) else one
        elif isinstance(one, str | int) and _NAMES_A_RECORD.fullmatch(str(one)):
            yield str(one)


def _in_order(run: Receipt, calls: list[Call]) -> list[ReceiptMessage | Call]:
    places: list[tuple[int, ReceiptMessage | Call]] = [(said.before_step, said) for said in run.messages]
    places += enumerate(calls)
    return [item for _, item in sorted(places, key=lambda pair: pair[0])]
