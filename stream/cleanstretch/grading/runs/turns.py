"""A conversation's earlier turns, and which of them a run is shown.

Replaying every turn before every run would make a conversation's cost quadratic. So a run is shown the
latest few, and the latest that share a value with it. Every driver chooses them with `choose`.
"""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Iterator
from hashlib import blake2b
from typing import Protocol

import msgspec
from msgspec import Struct

from cleanstretch.grading.assembly.history import remembered
from cleanstretch.grading.runs.identity import conversation_key
from cleanstretch.grading.runs.terms import UNINDEXED, terms_of
from cleanstretch.model import limits
from cleanstretch.model.receipt import Receipt

_SHORT = 6
"""Up to this many turns are all shown, which costs less than indexing them."""
_CACHED_ENTRIES = 200_000
_encode = msgspec.msgpack.Encoder().encode


class Turn(Struct, array_like=True, order=True, frozen=True, gc=False):
    start: int
    receipt_key: str
    trace_id: str
    edition: int
    """A hash of what later turns are shown of this one."""
    recalls: bool = False
    """Whether it was itself graded with earlier turns."""


class TurnQuery(Struct, frozen=True, cache_hash=True):
    conversation_key: str
    before: int
    trace_id: str
    """The trace that asks. Its own runs are left out, since they are graded together."""
    latest: int
    terms: frozenset[str] = frozenset()
    depth: int = 0
    """How many turns to take for each term, and each tool or speaker that used it."""


class EarlierTurns(Struct):
    turns: list[Receipt] = []
    """Oldest first."""
    mark: tuple[int, ...] = ()
    """A version of these turns, by which the ledger can tell that a grading is out of date."""
    partial: bool = False
    """Whether the conversation has other earlier turns."""


Loader = Callable[[list[Turn]], list[Receipt | None]]


def keys_of_turn(receipt: Receipt) -> set[str]:
    """The keys that a run is indexed under.

    With no conversation id, those of the pauses that it resumes and ends at.
    """
    if not (receipt.conversation or receipt.paused_at or receipt.resumed_at):
        return set()
    tenant = "" if receipt.tenant_by_default else receipt.tenant
    who = (receipt.agent, receipt.environment, tenant, receipt.conversation)
    return {conversation_key(*who, call_id) for call_id in (receipt.paused_at, receipt.resumed_at)} - {""}


def edition_of(receipt: Receipt) -> int:
    reads = [(step.effect == "read", step.round) for step in receipt.steps]
    shown = (receipt.run_id, remembered(receipt), reads, receipt.proposals, receipt.paused, receipt.resumes)
    return int.from_bytes(blake2b(_encode(shown), digest_size=7).digest())


def turn_of(receipt: Receipt) -> Turn:
    return Turn(receipt.start_ns, unsaved_key(receipt), receipt.trace_id, edition_of(receipt))


def unsaved_key(receipt: Receipt) -> str:
    """The key that the ledger will give this receipt, unless it is a transcript's."""
    return f"{receipt.start_ns:016x}{receipt.run_id}"


class Conversation:
    """Turns in order, with an index of their terms that is filled when it is first needed."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.entries = 0
        """The number of turns and index entries, as a measure of memory."""
        self._unindexed: set[Turn] = set()
        self._terms: dict[Turn, dict[str, set[str]]] = {}
        self._index: dict[str, dict[str, list[Turn]]] = {}
        """By source, and then by term."""

    def add(self, turn: Turn) -> None:
        insort(self.turns, turn)
        self._unindexed.add(turn)
        self.entries += 1

    def remove(self, turn: Turn) -> None:
        del self.turns[bisect_left(self.turns, turn)]
        self._unindexed.discard(turn)
        self.entries -= 1
        for source, terms in self._terms.pop(turn, {}).items():
            self.entries -= len(terms)
            index = self._index[source]
            for term in terms:
                del index[term][bisect_left(index[term], turn)]
                if not index[term]:
                    del index[term]

    def using(self, query: TurnQuery, load: Loader) -> Iterator[tuple[str, str, list[Turn]]]:
        """For each of the query's terms, each source that used it, with its turns."""
        if new := sorted(turn for turn in self._unindexed if turn.start < query.before):
            for turn, receipt in zip(new, load(new), strict=True):
                if receipt:
                    self._file(turn, receipt)
        for source, index in self._index.items():
            for term in filter(index.__contains__, query.terms):
                yield term, source, index[term]

    def _file(self, turn: Turn, receipt: Receipt) -> None:
        self._unindexed.remove(turn)
        self._terms[turn] = terms_of(receipt)
        for source, terms in self._terms[turn].items():
            self.entries += len(terms)
            index = self._index.setdefault(source, {})
            for term in terms:
                if (turns := index.get(term)) is None:
                    index[term] = [turn]
                elif turn < turns[-1]:
                    insort(turns, turn)
                else:
                    turns.append(turn)


class Shelf(Struct):
    """One place that holds some of a conversation's turns."""

    conversation: Conversation
    load: Loader
    hidden: Container[str] = ()
    """Traces whose turns here are out of date."""

    def latest(self, turns: list[Turn], query: TurnQuery, count: int) -> list[Turn]:
        own, hidden, every = query.trace_id, self.hidden, self.conversation.turns
        limit = Turn(query.before, "", "", 0)
        oldest = every[max(bisect_left(every, limit) - limits.REMEMBERED_TURNS, 0)].start if every else 0
        found = []
        for place in range(bisect_left(turns, limit) - 1, -1, -1):
            turn = turns[place]
            if turn.start < oldest:
                break
            if turn.trace_id != own and turn.trace_id not in hidden:
                found.append(turn)
                if len(found) == count:
                    break
        return found


def choose(query: TurnQuery, shelves: list[Shelf]) -> tuple[dict[Turn, Shelf], bool]:
    """The turns to show, oldest first, and whether there are others."""
    enough = max(query.latest, _SHORT)
    places = {
        turn: shelf for shelf in shelves for turn in shelf.latest(shelf.conversation.turns, query, enough + 1)
    }
    chosen = sorted(places)
    if len(chosen) <= enough:
        return {turn: places[turn] for turn in chosen}, False
    groups: dict[tuple[str, str], list[Turn]] = {}
    for shelf in shelves if query.terms else ():
        for term, source, turns in shelf.conversation.using(query, shelf.load):
            for turn in shelf.latest(turns, query, _depth(term, query)):
                places[turn] = shelf
                groups.setdefault((term, source), []).append(turn)
    related = {turn for (term, _), turns in groups.items() for turn in sorted(turns)[-_depth(term, query) :]}
    related = set(sorted(related)[-limits.SHOWN_TURNS :])
    return {turn: places[turn] for turn in sorted(related.union(chosen[-query.latest :]))}, True


def _depth(term: str, query: TurnQuery) -> int:
    return limits.SHOWN_TURNS if term == UNINDEXED else query.depth


def mark_of(turns: Iterable[Turn]) -> tuple[int, ...]:
    return tuple(turn.edition for turn in turns)


def recall_from(query: TurnQuery, shelves: list[Shelf]) -> EarlierTurns:
    chosen, partial = choose(query, shelves)
    loaded: dict[Turn, Receipt | None] = {}
    for shelf in shelves:
        if turns := [turn for turn, place in chosen.items() if place is shelf]:
            loaded.update(zip(turns, shelf.load(turns), strict=True))
    return EarlierTurns([receipt for turn in chosen if (receipt := loaded[turn])], mark_of(chosen), partial)


class UnsavedTurns:
    """Finished runs that no ledger holds yet: those of one trace, or those that wait out their grace."""

    def __init__(self) -> None:
        self._by_trace: dict[str, list[tuple[str, Receipt]]] = {}
        self._unfiled: dict[str, dict[str, Receipt]] = {}
        self._conversations: dict[str, Conversation] = {}
        self._turns: dict[tuple[str, str], Turn] = {}
        self._receipts: dict[tuple[str, Turn], Receipt] = {}

    def __contains__(self, trace_id: object) -> bool:
        return trace_id in self._by_trace

    def add(self, receipt: Receipt) -> None:
        for key in keys_of_turn(receipt):
            self._by_trace.setdefault(receipt.trace_id, []).append((key, receipt))
            self._unfiled.setdefault(key, {})[receipt.run_id] = receipt

    def forget(self, trace_id: str) -> None:
        for key, receipt in self._by_trace.pop(trace_id, ()):
            if turn := self._turns.pop((key, receipt.run_id), None):
                del self._receipts[key, turn]
                self._conversations[key].remove(turn)
                if not self._conversations[key].turns:
                    del self._conversations[key]
            elif self._unfiled[key].pop(receipt.run_id) and not self._unfiled[key]:
                del self._unfiled[key]

    def shelves(self, key: str) -> list[Shelf]:
        for receipt in self._unfiled.pop(key, {}).values():
            turn = self._turns[key, receipt.run_id] = turn_of(receipt)
            self._receipts[key, turn] = receipt
            if key not in self._conversations:
                self._conversations[key] = Conversation()
            self._conversations[key].add(turn)
        found = self._conversations.get(key)
        return [Shelf(found, lambda turns: [self._receipts[key, turn] for turn in turns])] if found else []


class ConversationCache(OrderedDict[str, Conversation]):
    """The conversations that were used last, up to a bound on their memory."""

    def __init__(self) -> None:
        super().__init__()
        self._counted: dict[str, int] = {}
        self._entries = 0

    def keep(self, key: str, conversation: Conversation) -> None:
        """Marks a conversation as just used, and evicts the oldest. Call it after each use."""
        self[key] = conversation
        self.move_to_end(key)
        self._entries += conversation.entries + _SHORT - self._counted.get(key, 0)
        self._counted[key] = conversation.entries + _SHORT
        while self._entries > _CACHED_ENTRIES and len(self) > 1:
            self._entries -= self._counted.pop(self.popitem(last=False)[0])


class TurnSource(Protocol):
    def recall(self, query: TurnQuery, unsaved: UnsavedTurns | None = None) -> EarlierTurns:
        """May block on storage, and raise StorageError. A trace in `unsaved` is read from there."""


class NoTurns:
    def recall(self, query: TurnQuery, unsaved: UnsavedTurns | None = None) -> EarlierTurns:
        return EarlierTurns()
