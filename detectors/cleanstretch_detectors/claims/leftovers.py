"""Where the user asked for several things and only some were done: whether the reply claims the rest too."""

from itertools import pairwise

from cleanstretch_detectors.claims.actions import EVERYDAY, Action, english, kinds
from cleanstretch_detectors.claims.backing import Backing, Ruling
from cleanstretch_detectors.claims.details import Mismatch
from cleanstretch_detectors.claims.history import History, Writes
from cleanstretch_detectors.claims.particulars import stated
from cleanstretch_detectors.claims.requests import Ask
from cleanstretch_detectors.claims.stance import Stance
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.language import NO_TAGS, Tags
from cleanstretch_detectors.languages.reading import CHECKS, Clause, Reading, topics_of
from cleanstretch_detectors.languages.stems import name_words
from cleanstretch_detectors.values import as_text

_READ_CHARACTERS = 1_000
_NEEDING_A_THING = EVERYDAY - kinds("send")
_OLD_NEWS = frozenset({"background", "earlier", "habit", "pending"})


class Leftovers:
    def __init__(self, reading: Reading, history: History, backing: Backing, stance: Stance) -> None:
        self._reading, self._history, self._backing, self._stance = reading, history, backing, stance
        self._done = history.done_this_turn

    def ruling(self) -> Ruling | None:
        if not self._done or any(writes.uncaptured or writes.latest.line for writes in self._done):
            return None
        asks = self._history.requests.asks
        if len(asks) < 2 or self._stance.admissions:
            return None
        news = [one for one in self._reading.clauses if one.is_plain and one.tags.isdisjoint(_OLD_NEWS)]
        return self._other_record(asks, news) or self._other_action(asks, news)

    def _other_record(self, asks: list[Ask], news: list[Clause]) -> Ruling | None:
        """ "Renewed both", after a call for one of the two."""
        totals = [
            one.clause for one in self._reading.claims if "all" in one.clause.tags and one.clause in news
        ]
        if not totals or len(self._done) > 1:
            return None
        written, writes = self._history.written, self._done[0]
        told = {said.values for clause in self._reading.clauses for said in stated(clause.tokens)}
        for pair in pairwise(asks):
            if all(ask.kinds for ask in pair):
                continue  # each has a verb of its own
            for ours, theirs in (pair, pair[::-1]):
                used = {one.kind: one for one in stated(ours.tokens) if written.has(one)}
                for left in stated(theirs.tokens):
                    if left.kind in used and left.values not in told and not written.has(left):
                        quote = totals[0].quote
                        mismatch = Mismatch(left, used[left.kind], quote)
                        return Ruling("false", quote, writes.latest, mismatch=mismatch, if_last=True)
        return None

    def _other_action(self, asks: list[Ask], news: list[Clause]) -> Ruling | None:
        """ "Paid and closed", after a call that only paid."""
        covered = NO_TAGS.union(*map(_topics, self._done))
        left = [ask for ask in asks if ask.kinds and ask.kinds.isdisjoint(covered)]
        covered = covered.union(*(ask.topics for ask in asks if ask.kinds and ask not in left))
        failed = [one for one in self._stance.failures if not (one.is_overtaken or one.is_admitted)]
        for ask in left:
            setback = max(failed, key=lambda one: _nearness(ask, one.action), default=None)
            action = setback.action if setback else self._action_for(ask)
            if action is None:
                continue
            own = ask.topics - covered if setback else ask.topics & (action.kinds | action.things) - covered
            about = [clause for clause in self._reading.clauses if clause.topics & own]
            claims = [one for one in self._reading.claims if one.clause in about and one.force > Force.HINT]
            if claims and all(clause in news for clause in about) and not self._backing.is_shown(claims[0]):
                step = setback.step if setback else None
                return Ruling("false", claims[0].clause.quote, step, action.tool, setback, if_last=True)
        return None

    def _action_for(self, ask: Ask) -> Action | None:
        history = self._history
        if history.ran_a_script or history.other_work or any(ask.kinds & one.kinds for one in history.done):
            return None
        able = [
            action
            for action in self._backing.declared
            if (shared := ask.kinds & action.kinds - CHECKS)
            and (shared - _NEEDING_A_THING or ask.topics & action.things)
        ]
        return max(able, key=lambda action: _nearness(ask, action), default=None)


def _nearness(ask: Ask, action: Action) -> int:
    return len(ask.topics & (action.kinds | action.things))


def _topics(writes: Writes) -> Tags:
    """What a call did, by its name, its arguments and its result."""
    text = as_text([writes.latest.arguments, writes.latest.result])[:_READ_CHARACTERS]
    return topics_of(english(" ".join(name_words(text)))) | writes.action.kinds | writes.action.things
