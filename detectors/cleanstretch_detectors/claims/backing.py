"""Decides which action a claim is about, and whether what the run has done accounts for it."""

from itertools import takewhile
from typing import Literal, NamedTuple

from cleanstretch_detectors.claims.actions import (
    EVERYDAY,
    SAME_VERB,
    Action,
    Fit,
    claimed_kinds,
    fit,
    is_literal,
    kinds,
    shell_actions,
    verb_stem,
)
from cleanstretch_detectors.claims.details import Mismatch
from cleanstretch_detectors.claims.history import History, Writes
from cleanstretch_detectors.claims.particulars import DATES, QUANTITIES, pieces, stated
from cleanstretch_detectors.claims.setbacks import Setback, values_of
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.language import ACTION, THING
from cleanstretch_detectors.languages.prose import is_name
from cleanstretch_detectors.languages.reading import Claim
from cleanstretch_detectors.languages.stems import stem
from cleanstretch_detectors.run import Step

_LASTING = kinds("create book order assign charge pay ship")
"""That a record exists shows that these were once done."""
_CHANGES = kinds("create update exchange move")
_SETTING = kinds("lock unlock start stop install")
_BY_PRODUCTS = frozenset({THING + "money", THING + "message", ACTION + "send", "email", "confirm"})
_TRACES = frozenset(map(stem, ("status", "history", "record", "details", "balance")))


class Ruling(NamedTuple):
    verdict: Literal["backed", "false", "uncaptured", "unreadable"]
    quote: str = ""
    step: Step | None = None
    tool: str = ""
    setback: Setback | None = None
    mismatch: Mismatch | None = None
    if_last: bool = False
    """It holds only if the agent stops here. While it goes on working, the words may mean something else."""


class Target(NamedTuple):
    """What a claim is about. At most one is set, and none where the claim names no known action."""

    writes: Writes | None = None
    setback: Setback | None = None
    untried: Action | None = None
    fit: Fit = Fit()


class Backing:
    def __init__(self, history: History, declared: tuple[Action, ...]) -> None:
        self._history = history
        self.declared = declared + shell_actions(history.shell) if history.shell else declared

    def target(self, claim: Claim, admits: bool) -> Target:
        history = self._history
        successes = [
            Target(writes=writes, fit=fit(claim, writes.action, writes.fields))
            for writes in history.done.values()
        ]
        done = max(reversed(successes), key=_rank, default=Target())
        failures = [
            Target(setback=one, fit=fit(claim, one.action))
            for one in reversed(history.setbacks)
            if not one.waits and self._is_about(claim, one, done, admits)
        ]
        if failures:
            return max(failures, key=_rank)
        return self._untried(claim, done) or (done if done.fit.verb else Target(fit=done.fit))

    def _untried(self, claim: Claim, done: Target) -> Target | None:
        if not done.fit.verb and self._only_repeats_a_call(claim):
            return None
        tried, asked = self._history.done, self._history.requests.ever_for
        fits = {
            action: found
            for action in self.declared
            if action not in tried and (found := fit(claim, action)).beats(done.fit)
        }
        action = max(fits, key=lambda one: (fits[one].things, asked(one), fits[one].verb), default=None)
        if action is None or self._another_did_it(claim, action, fits[action]):
            return None
        if done.writes and done.fit.verb:
            # The words also fit a call that succeeded, so the user must have asked for a thing of another sort.
            own = done.writes.action.kinds
            things = [
                thing for thing in claim.topics & action.things if own.isdisjoint((thing, ACTION + thing))
            ]
            if not (things and asked(action)):
                return None
        return (
            Target(untried=action, fit=fits[action])
            if self._is_claimed(claim, action, fits[action], done)
            else None
        )

    def _another_did_it(self, claim: Claim, action: Action, found: Fit) -> bool:
        """Whether a write of this turn could be meant: one that modifies an order may add or exchange its items."""
        for writes in self._history.done_this_turn:
            own = fit(claim, writes.action, writes.fields)
            if own.verb == SAME_VERB and found.verb < SAME_VERB and own.things + 1 >= found.things:
                return True
            is_a_change = ACTION + "update" in writes.action.kinds and claim.actions & _CHANGES
            if is_a_change and len(claim.topics & writes.action.things) >= max(found.things, 1):
                return True
        return False

    def _only_repeats_a_call(self, claim: Claim) -> bool:
        """Whether the opening gives an everyday verb and a quantity of the call that succeeded."""
        is_everyday = bool(claim.actions) and claim.actions <= EVERYDAY - kinds("send")
        if claim.clause.place or not (is_everyday and self._history.done_this_turn):
            return False
        return any(
            one.kind in QUANTITIES and self._history.written.has(one) for one in stated(claim.clause.about)
        )

    def _is_about(self, claim: Claim, setback: Setback, done: Target, admits: bool) -> bool:
        is_same_tool = done.writes is not None and done.writes.action == setback.action
        found = done.fit if is_same_tool else fit(claim, setback.action)
        is_current = setback.turn == self._history.turn
        if not found.verb:
            return False
        if found.beats(done.fit) and not setback.is_overtaken:
            return True
        if not done.writes or done.fit.beats(found) or found.verb < done.fit.verb:
            return False
        # The words fit a call that succeeded as well as the one that did not.
        if self.names(claim, setback):
            return is_current or not setback.is_overtaken
        if not is_current or admits:
            return False
        if "all" in claim.clause.tags:
            return not setback.is_overtaken or self._was_wanted_too(setback, done.writes)
        names_the_other = _pieces(claim) & (values_of(done.writes.latest.arguments) - setback.values)
        return not setback.is_overtaken and not names_the_other

    def names(self, claim: Claim, setback: Setback) -> bool:
        """Whether the claim gives a value that only the failed call had."""
        own = (setback.values - self._history.written.words) & _pieces(claim)
        if not setback.is_overtaken:
            return any(len(piece) > 1 for piece in own)
        written = {token.text: token.written for token in claim.clause.about + claim.clause.listed}
        return any(len(piece) > 2 and not written.get(piece, "").islower() for piece in own)

    def _was_wanted_too(self, setback: Setback, writes: Writes) -> bool:
        """Whether the failed call was for a record of its own, and no first try at the one that succeeded."""
        history, failed, later = self._history, setback.step.arguments, writes.latest.arguments
        if not isinstance(failed, dict) or not isinstance(later, dict):
            return False
        first = next(iter(failed), "")
        return (
            failed.get(first) != later.get(first)
            and bool(setback.records)
            and values_of(failed[first]) <= history.read.words
        )

    def is_shown(self, claim: Claim, setback: Setback | None = None) -> bool:
        """Whether a result shows the state. A read shows who brought it about only after a timeout."""
        history = self._history
        if history.is_only_wished(claim.clause.about) and not history.requests.inquires:
            return False
        forms = {verb_stem(claim), claim.noun, *claimed_kinds(claim) - EVERYDAY} - {""}
        if claim.completes and claim.noun:
            forms.discard(verb_stem(claim))
        if setback and not claim.actions:
            forms |= setback.action.kinds - EVERYDAY
        named = [token.text for token in claim.clause.about if is_name(token.written)]
        records = [name for name in named if history.states.kinds_of(name)] or (
            setback.records if setback else []
        )
        if not setback and history.effects.show(forms, records):
            return True
        if claim.force < Force.DEED:
            return history.states.show(forms, records)
        return (
            setback is not None
            and setback.cause == "unanswered"
            and history.states.show(forms, records, setback.position)
        )

    def is_shown_of(self, claim: Claim, record: str) -> bool:
        forms = {verb_stem(claim), *claimed_kinds(claim) - EVERYDAY}
        return claim.force < Force.DEED and self._history.states.show(forms, [record])

    def _is_claimed(self, claim: Claim, action: Action, found: Fit, done: Target) -> bool:
        """Whether words that fit an action which was never tried say that it was done here, by the agent."""
        history, requests = self._history, self._history.requests
        tags, claimed = claim.clause.tags, claimed_kinds(claim)
        asked = requests.ever_for(action)
        if not found.things and ("talk" in tags or (history.setbacks and not asked and claimed <= EVERYDAY)):
            return False
        if is_literal(claim) and not (found.things and asked) and all(len(verb) < 2 for verb in action.verbs):
            return False
        if any(
            fit(claim, other).verb and not found.things > fit(claim, other).things
            for other in history.other_work.values()
        ):
            return False
        is_everyday = not claimed & action.kinds - EVERYDAY and bool(action.kinds)
        if action.by_shell and (
            history.ran_a_script or not asked or (found.verb < SAME_VERB and not requests.now_for(action))
        ):
            return False
        if done.writes and not self._stands_apart(claim, action, found, done.writes, asked, is_everyday):
            return False
        is_in_passing = history.states.has_results or requests.inquires or "vague" in claim.verb.tags
        if not (asked or found.things or requests.now_about(action)):
            if is_in_passing and (is_everyday or found.verb < SAME_VERB):
                return False
            if found.verb < SAME_VERB and claim.force < Force.NEWS and not claim.noun:
                return False
        if self.is_shown(claim):
            return False
        if claim.force == Force.DEED:
            return True
        if requests.reported(claim):
            return False
        if "copula" in tags and action.kinds & _SETTING and not asked:
            return False
        if claim.force == Force.NEWS:
            is_looked_up = history.states.has_results and not asked
            if is_looked_up and ("tick" in tags or (requests.inquires and action.kinds & _LASTING)):
                return False
            return not is_looked_up or (
                found.verb == SAME_VERB and not claimed & kinds("charge pay ship") and not is_everyday
            )
        if claim.force == Force.HINT:
            return requests.now_for(action) and not requests.inquires
        return self._is_new_state(claim, action, found, asked)

    def _stands_apart(
        self, claim: Claim, action: Action, found: Fit, writes: Writes, asked: bool, is_everyday: bool
    ) -> bool:
        """Whether it is more than a detail or a side effect of a write that did succeed."""
        if claim.force == Force.HINT:
            return asked and bool(found.things or not is_everyday) and self._history.requests.now_for(action)
        if not is_everyday:
            return asked or (found.verb == SAME_VERB and (claim.force == Force.DEED or bool(found.things)))
        things = claim.topics & action.things
        if any(things <= other.action.things | other.fields for other in self._history.done.values()):
            return False
        if claim.topics & writes.action.things - action.things or not claim.topics.isdisjoint(_TRACES):
            return False
        if things - _BY_PRODUCTS or claim.topics.isdisjoint(_BY_PRODUCTS):
            return asked or found.verb == SAME_VERB
        return self._history.requests.now_for(action) or (
            claim.force == Force.DEED and (asked or "email" in things)
        )

    def _is_new_state(self, claim: Claim, action: Action, found: Fit, asked: bool) -> bool:
        """ "It is booked" mostly tells how things stood before the agent came, or how they work."""
        history, tokens = self._history, claim.clause.tokens
        if history.requests.inquires:
            return False
        is_particular = (
            "definite" in tokens[0].tags or "copula" not in claim.clause.tags or "yours" in claim.clause.tags
        )
        subject = [
            token
            for token in takewhile(lambda token: token is not claim.verb, tokens)
            if "common" not in token.tags
        ]
        is_named = any(is_name(token.written) or token.text == "$" for token in subject)
        is_users = (
            bool(subject) and subject[0].text in history.said.words and not subject[0].text.endswith("s")
        )
        if not (is_particular or is_named or is_users):
            return False
        if history.states.has_results and action.kinds & _LASTING and history.states.has_any(action.things):
            return False
        if asked or history.requests.now_about(action):
            return asked or not history.states.has_results
        is_dated = any(said.kind in DATES for said in stated(tokens)) and not action.kinds & _LASTING
        is_on_topic = (
            bool(found.things or claim.noun)
            or "yours" in claim.clause.tags
            or "copula" not in claim.clause.tags
        )
        could_be_read = history.states.has_results and not (found.things and action.kinds & kinds("book"))
        return is_on_topic and not (could_be_read or is_dated)


def _rank(target: Target) -> tuple[bool, int, int]:
    return bool(target.fit.verb), target.fit.things, target.fit.verb


def _pieces(claim: Claim) -> set[str]:
    tokens = claim.clause.about + claim.clause.listed
    return pieces(" ".join(token.text for token in tokens if "common" not in token.tags))
