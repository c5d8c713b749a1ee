"""Keeps a conversation's turns in order when several engines grade them.

An engine knows its own turns that wait out their grace, but not another's. Without them it could report a write
as unverified. So it asks the others about each turn that looks back, and they answer once they have stored theirs.
"""

from collections.abc import Iterable
from math import inf

from msgspec import Struct

from cleanstretch.grading.engine.update import Update
from cleanstretch.grading.runs.trace import TraceGrading
from cleanstretch.grading.runs.turns import keys_of_turn


class TurnWait(Struct, array_like=True, frozen=True, gc=False):
    """A turn that waits for those that began before it."""

    conversation_key: str
    before: int
    trace_id: str
    ended: bool
    """A turn asks again when it ends, since more may have arrived by then."""


class TurnOrder:
    """One engine's side. Its driver carries `take_questions` and `take_answers` to the other engines."""

    def __init__(self, peers: Iterable[int]) -> None:
        self._peers = frozenset(peers)
        self._waits: dict[str, dict[TurnWait, tuple[float, set[int]]]] = {}
        """By trace: when each question was asked, and which peers have yet to answer."""
        self._answered_at = -inf
        self._questions: list[TurnWait] = []
        self._unstored: dict[str, dict[str, int]] = {}
        """By conversation, the start of each run that has ended."""
        self._filed: dict[str, dict[str, set[str]]] = {}
        """By trace and run, the conversations in `_unstored` that hold it."""
        self._owed: dict[str, list[tuple[int, TurnWait]]] = {}
        self._changed: set[str] = set()

    def graded(self, trace_id: str, grading: TraceGrading, now: float) -> None:
        known = self._waits.get(trace_id, {})
        self.forget(trace_id)
        ended = [run.finish() for run in grading.runs if run.tree.settled]
        for receipt in ended:
            for key in keys_of_turn(receipt):
                self._unstored.setdefault(key, {})[receipt.run_id] = receipt.start_ns
                self._filed.setdefault(trace_id, {}).setdefault(receipt.run_id, set()).add(key)
        starts = {receipt.start_ns for receipt in ended}
        for query in grading.recalled:
            wait = TurnWait(query.conversation_key, query.before, trace_id, query.before in starts)
            if wait not in known:
                known[wait] = (now, set(self._peers))
                self._questions.append(wait)
            self._waits.setdefault(trace_id, {})[wait] = known[wait]

    def waiting(self, trace_id: str) -> dict[int, float]:
        """The trace's runs that still lack an answer, by start time, each with the time since which none has come."""
        waits = self._waits.get(trace_id, {}).items()
        return {wait.before: max(asked_at, self._answered_at) for wait, (asked_at, peers) in waits if peers}

    def stored(self, update: Update) -> None:
        if not update.open:
            self.forget(update.trace_id)
        for receipt in update.closed or ():
            self._unfile(receipt.run_id, self._filed.get(update.trace_id, {}).pop(receipt.run_id, ()))

    def forget(self, trace_id: str) -> None:
        self._waits.pop(trace_id, None)
        for run_id, keys in self._filed.pop(trace_id, {}).items():
            self._unfile(run_id, keys)

    def take_questions(self) -> list[TurnWait]:
        """Removes and returns the questions to send to every peer."""
        questions, self._questions = self._questions, []
        return questions

    def ask_again(self, peer: int) -> None:
        """Repeats the open questions to a peer that has restarted."""
        for waits in self._waits.values():
            self._questions += [wait for wait, (_, peers) in waits.items() if peer in peers]

    def asked(self, peer: int, wait: TurnWait) -> None:
        self._owed.setdefault(wait.conversation_key, []).append((peer, wait))
        self._changed.add(wait.conversation_key)

    def take_answers(self) -> dict[int, list[TurnWait]]:
        """Removes and returns the answers, by peer.

        Call it only when all that arrived before the questions is graded.
        """
        answers: dict[int, list[TurnWait]] = {}
        for key in self._changed:
            earliest = min(self._unstored.get(key, {}).values(), default=inf)
            for peer, wait in self._owed.pop(key, ()):
                if wait.before <= earliest:
                    answers.setdefault(peer, []).append(wait)
                else:
                    self._owed.setdefault(key, []).append((peer, wait))
        self._changed.clear()
        return answers

    def answered(self, peer: int, wait: TurnWait, now: float) -> bool:
        """Whether that was the last answer that the turn lacked."""
        _, peers = self._waits.get(wait.trace_id, {}).get(wait, (now, set()))
        if peer not in peers:
            return False
        peers.remove(peer)
        if not peers:
            self._answered_at = now
        return not peers

    def _unfile(self, run_id: str, keys: Iterable[str]) -> None:
        for key in keys:
            del self._unstored[key][run_id]
            if not self._unstored[key]:
                del self._unstored[key]
            self._changed.add(key)
