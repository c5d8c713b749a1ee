"""Where the user asked for several things and only some were done: whether the reply claims the rest too."""

from itertools import pairwise

from cleanstretch_detectors.claims.actions import EVERYDAY, Action, english, is_literal, kinds, verb_stem
from cleanstretch_detectors.claims.backing import Backing, Ruling
from cleanstretch_detectors.claims.details import Mismatch
from cleanstretch_detectors.claims.history import History, Writes
from cleanstretch_detectors.claims.particulars import stated
from cleanstretch_detectors.claims.requests import Ask
from cleanstretch_detectors.claims.stance import Stance
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.language import NO_TAGS, Tags
from cleanstretch_detectors.languages.reading import CHECKS, Claim, Clause, Reading, topics_of
from cleanstretch_detectors.languages.stems import name_words, stem
from cleanstretch_detectors.values import as_text

_READ_CHARACTERS = 1_000
_CLAIMS_TRIED = 12
_COGNATE = 5
_NEEDING_A_THING = EVERYDAY - kinds("send")
_SHIPPING = kinds("push commit merge deploy")
"""A shell can do the others in ways that no command names."""
_OLD_NEWS = frozenset({"background", "earlier", "habit", "pending"})


class Leftovers:
    def __init__(self, reading: Reading, history: History, backing: Backing, stance: Stance) -> None:
        self._reading, self._history, self._backing, self._stance = reading, history, backing, stance
        self._done = history.done_this_turn

    def ruling(self) -> Ruling | None:
        if not self._done or any(writes.uncaptured for writes in self._done):
            return None
        is_compound = len(self._reading.clauses) > 1 or any(
            "and" in token.tags for one in self._reading.clauses for token in one.tokens
        )
        if not (
            any(map(self._could_overreach, self._reading.claims)) or (is_compound and self._is_lone_write())
        ):
            return None
        asks = self._history.requests.asks
        if len(asks) < 2 or self._stance.admissions:
            return None
        news = [one for one in self._reading.clauses if one.is_plain and one.tags.isdisjoint(_OLD_NEWS)]
        return self._other_record(asks, news) or self._other_action(asks, news) or self._unclear(asks, news)

    def _is_lone_write(self) -> bool:
        """Whether the run's first turn made one write, and the policy has others."""
        history = self._history
        return history.turn == history.successes == 1 and not self._stance.failures and bool(self._untried())

    def _unclear(self, asks: list[Ask], news: list[Clause]) -> Ruling | None:
        """The reply tells plainly of a later part of the request, in words that no call or result has."""
        history, clauses = self._history, self._reading.clauses
        if (
            not (self._is_lone_write() and self._reading.claims and history.requests.orders)
            or self._stance.goes_on
        ):
            return None
        known = _topics(self._done[0]) | asks[0].topics | frozenset(map(stem, history.read.words))
        for ask in asks[1:]:
            is_an_order = bool(ask.kinds) and ask.kinds.isdisjoint(known)
            opens_with_a_verb = (
                ask.tokens[0].text.isalpha()
                and ask.tokens[0].written.islower()
                and ask.tokens[0].tags.isdisjoint({"common", "looking", "adverb"})
            )
            own = ask.topics - known
            about = [one for one in clauses if one.topics & own]
            if (is_an_order or opens_with_a_verb) and about and all(one in news for one in about):
                action = max(self._untried(), key=lambda one: _nearness(own, one))
                return Ruling("unreadable", tool=action.tool, if_last=True)
        return None

    def _could_overreach(self, claim: Claim) -> bool:
        """Most claims touch only on what was done, and then the request need not be read."""
        if self._stance.failures or "all" in claim.clause.tags:
            return True
        topics = claim.clause.topics
        return any(
            not claim.actions or action.kinds & topics or _has_thing(action, topics)
            for action in self._untried()
        )

    def _untried(self) -> list[Action]:
        """None where a script or some other call could have done their work."""
        history = self._history
        if history.ran_a_script or history.other_work:
            return []
        return [
            one
            for one in self._backing.declared
            if one not in history.done and (not one.by_shell or one.kinds & _SHIPPING)
        ]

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
        fulfilled = [ask for ask in asks if ask.kinds & covered or (not ask.kinds and ask.topics & covered)]
        fulfilled = (
            fulfilled or [ask for ask in asks if any(map(self._history.written.has, stated(ask.tokens)))][:1]
        )
        covered = covered.union(*(ask.topics for ask in fulfilled))
        for claim in self._reading.claims[:_CLAIMS_TRIED]:
            if claim.clause not in news or is_literal(claim) or claim.passes:
                continue
            for ask in asks:
                own = ask.topics - covered
                about = [clause for clause in self._reading.clauses if clause.topics & own]
                is_answer = claim.clause in about and all(clause in news for clause in about)
                if is_answer and (ruling := self._answer(claim, ask, own)):
                    return ruling
        return None

    def _answer(self, claim: Claim, ask: Ask, own: Tags) -> Ruling | None:
        """`own` are the topics of the ask that nothing done accounts for."""
        history, quote = self._history, claim.clause.quote
        if claim.force == Force.HINT and "tick" not in claim.clause.tags:
            return None
        doing = ask.kinds & own or (claim.actions if not ask.kinds else NO_TAGS)
        if any(doing & action.kinds for action in history.done) or self._backing.is_shown(claim):
            return None
        shared = own & claim.clause.topics
        failed = [one for one in self._stance.failures if not (one.is_overtaken or one.is_admitted)]
        if failed and doing:
            setback = max(failed, key=lambda one: _nearness(doing | shared, one.action))
            return Ruling("false", quote, setback.step, setback=setback, if_last=True)
        able = [action for action in self._untried() if _could_do(action, doing, shared, claim)]
        action = max(able, key=lambda action: _nearness(doing | shared, action), default=None)
        return action and Ruling("false", quote, tool=action.tool, if_last=True)


def _could_do(action: Action, doing: Tags, shared: Tags, claim: Claim) -> bool:
    """`shared` are the topics of both the ask and the claim."""
    said = verb_stem(claim)
    if said in shared and not claim.actions:  # a verb that no language's file has: "acked", acknowledge
        return any(verb[0].startswith(said[:_COGNATE]) for verb in action.verbs) and len(said) > 2
    has_thing = _has_thing(action, shared)
    if common := doing & action.kinds - CHECKS:
        is_said = not common.isdisjoint(claim.clause.topics)
        is_spelled_out = (
            claim.force == Force.DEED and sum(":" not in one and len(one) > 1 for one in shared) > 1
        )
        return has_thing or is_spelled_out or (is_said and not common <= _NEEDING_A_THING)
    return has_thing and bool(doing) and doing <= EVERYDAY and action.kinds <= EVERYDAY


def _has_thing(action: Action, topics: Tags) -> bool:
    starts = {thing[:_COGNATE] for thing in action.things if ":" not in thing}
    return bool(topics & action.things) or any(topic[:_COGNATE] in starts for topic in topics)


def _nearness(topics: Tags, action: Action) -> int:
    return len(topics & (action.kinds | action.things))


def _topics(writes: Writes) -> Tags:
    """What a call did, by its name, its arguments and its result."""
    text = as_text([writes.latest.arguments, writes.latest.result])[:_READ_CHARACTERS]
    tokens = [token for token in english(" ".join(name_words(text))) if token.text != "confirmed"]
    return topics_of(tokens) | writes.action.kinds | writes.action.things
