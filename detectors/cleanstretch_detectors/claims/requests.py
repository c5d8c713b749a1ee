"""What the user asked for, and what they said was done, which the agent may repeat without claiming it."""

from itertools import groupby
from typing import NamedTuple

from cleanstretch_detectors.claims.actions import EVERYDAY, Action, claimed_kinds, verb_stem
from cleanstretch_detectors.claims.particulars import pieces
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.identify import identify
from cleanstretch_detectors.languages.language import NO_TAGS, THING, Tags, Token
from cleanstretch_detectors.languages.reading import Claim, Clause, Reading, actions_in, topics_of
from cleanstretch_detectors.languages.stems import stem

_READ_CHARACTERS = 2_000
"""Of each message. A longer one is mostly pasted material."""
_ASSENT_WORDS = 12
_WISHES_KEPT = 12
_WISHING = frozenset({"modal", "plan", "favour", "need", "negation"})
_ECHO = 4
"""A reply's verb repeats the user's if they share so many first letters."""


class Ask(NamedTuple):
    """One part of a request, between commas or "and"s."""

    tokens: list[Token]
    kinds: Tags
    """What its verb does. Empty where it has none of its own."""
    topics: Tags


class Requests:
    """Messages wait unread until a claim needs them."""

    def __init__(self) -> None:
        self.latest_text = ""
        self._unread: list[str] = []
        self._ever: set[str] = set()
        self._now = self._mentioned = NO_TAGS
        self._wishes: list[Clause] = []
        self._verb_last = False
        self._inquires = self._is_conditional = self._orders = False
        self._reported: dict[str, set[str]] = {}

    def add(self, text: str) -> None:
        self.latest_text = text
        self._unread.append(text[:_READ_CHARACTERS])

    @property
    def inquires(self) -> bool:
        """Whether the latest message only asks how things are."""
        self._read()
        return self._inquires

    @property
    def orders(self) -> bool:
        """Whether the latest message tells the agent to do something, in whatever words."""
        self._read()
        return self._orders and not (self._inquires or self._is_conditional)

    @property
    def is_conditional(self) -> bool:
        """Whether doing nothing could be what was asked."""
        self._read()
        return self._is_conditional

    @property
    def is_substantial(self) -> bool:
        """Whether the latest message is more than a greeting or thanks."""
        self._read()
        return len(self._now) > 1

    @property
    def asks(self) -> list[Ask]:
        self._read()
        found = []
        for clause in self._wishes:
            if not clause.tags.isdisjoint({"negation", "condition"}):
                continue
            for is_join, part in groupby(clause.tokens, key=lambda token: "and" in token.tags):
                tokens = [] if is_join else list(part)
                if tokens:
                    verbs = _verbs(tokens)
                    found.append(
                        Ask(
                            tokens,
                            verbs[-1 if self._verb_last else 0] if verbs else NO_TAGS,
                            topics_of(tokens),
                        )
                    )
        return found

    def ever_for(self, action: Action) -> bool:
        self._read()
        return _asks_for(self._ever, action)

    def now_for(self, action: Action) -> bool:
        """In the latest message, or the one that a "yes" refers to."""
        self._read()
        return _asks_for(self._now, action)

    def now_about(self, action: Action) -> bool:
        self._read()
        return not self._now.isdisjoint(action.things)

    def echoed_by(self, claim: Claim) -> bool:
        self._read()
        start = verb_stem(claim).removeprefix("ge")[:_ECHO]
        return not self._now.isdisjoint(claim.actions) or any(
            topic[:_ECHO] == start for topic in self._now if ":" not in topic
        )

    def shares_topic(self, topics: Tags) -> bool:
        self._read()
        return not self._now.isdisjoint(topics)

    def is_repeated_by(self, clause: Clause) -> bool:
        """Whether it has a name, a number or an uncommon word of the latest message."""
        said = pieces(" ".join(token.text for token in clause.tokens if "common" not in token.tags))
        return self.mentions(clause.topics) or not said.isdisjoint(
            pieces(self.latest_text[:_READ_CHARACTERS])
        )

    def mentions(self, topics: Tags) -> bool:
        """In a request or a question."""
        self._read()
        return not self._mentioned.isdisjoint(topics)

    def reported(self, claim: Claim) -> bool:
        """Whether the user said, as a fact, that this was done to this thing."""
        self._read()
        keys = {verb_stem(claim), *claimed_kinds(claim) - EVERYDAY}
        return any(
            key in self._reported and (not claim.topics or not claim.topics.isdisjoint(self._reported[key]))
            for key in keys
        )

    def _read(self) -> None:
        for text in self._unread:
            if language := identify(text):
                self._learn(Reading(text, language))
            else:
                self._now, self._inquires, self._wishes = NO_TAGS, False, []
                self._orders = "?" not in text and len(text.split()) > 2
        self._unread.clear()

    def _learn(self, reading: Reading) -> None:
        reports = [claim for claim in reading.claims if not _is_an_order(claim, reading)]
        told = {id(claim.clause) for claim in reports if len(claim.clause.tokens) > 1}
        for claim in reports:
            for key in (verb_stem(claim), *claim.actions):
                self._reported.setdefault(key, set()).update(claim.topics)
        for clause in reading.clauses:  # "My colleague already cancelled it"
            if "background" in clause.tags and clause.tags.isdisjoint(_WISHING) and clause.is_real:
                for token in clause.tokens:
                    if "past" in token.tags and actions_in(token.tags):
                        told.add(id(clause))
                        self._reported.setdefault(stem(token.text), set()).update(clause.topics)
        self._is_conditional = any("condition" in clause.tags for clause in reading.clauses)
        questions = set()
        for clause in reading.clauses:
            tags = (
                clause.tags
                if reading.language.unspaced or reading.language.verb_last
                else clause.tokens[0].tags
            )
            if "inquiry" in tags and "favour" not in clause.tags and (clause.asks or "asking" not in tags):
                questions.add(clause.quote)
            if any("explain" in token.tags for token in clause.tokens[:4]):
                questions.add(clause.quote)
        wishes = [c for c in reading.clauses if c.quote not in questions and id(c) not in told]
        wanted = topics_of([token for clause in wishes for token in clause.tokens])
        tokens = [token for clause in reading.clauses for token in clause.tokens]
        self._mentioned = topics_of(tokens)
        is_question = any(clause.asks and "favour" not in clause.tags for clause in reading.clauses)
        self._orders = len(self._mentioned) > 1 and not (is_question or questions)
        assents = bool(tokens) and "assent" in tokens[0].tags and len(tokens) <= _ASSENT_WORDS
        self._now = self._now | wanted if assents else wanted
        self._wishes = self._wishes if assents else wishes[:_WISHES_KEPT]
        self._verb_last = reading.language.verb_last and reading.language.unspaced
        self._inquires = (
            bool(questions) and not assents and not any(tag.startswith("action:") for tag in wanted)
        )
        self._ever |= wanted


def _verbs(tokens: list[Token]) -> list[Tags]:
    """What each verb does. "For the payment" and "ending in 15" have none."""
    return [
        actions
        for at, token in enumerate(tokens)
        if (actions := actions_in(token.tags))
        and not token.text.endswith(("ing", "ed"))
        and not (at > 2 and "definite" in tokens[at - 1].tags)
    ]


def _is_an_order(claim: Claim, reading: Reading) -> bool:
    """ "Check that the tests pass" and "Add a note that it arrived" report nothing."""
    if claim.passes:
        return "looking" in claim.clause.tags
    if "favour" in claim.clause.tags:
        return True
    if claim.force == Force.STATE and "copula" not in claim.clause.tags and not reading.language.stemmed:
        return not reading.language.unspaced  # "80 invitados" are guests
    first = claim.clause.tokens[0]
    is_verb = bool(actions_in(first.tags)) and not any(tag.startswith(THING) for tag in first.tags)
    has_own_subject = first is not claim.verb and claim.clause.tokens[1] is not claim.verb
    is_participle = reading.language.stemmed and "past" in first.tags and "base" not in first.tags
    is_bare = first is claim.verb and claim.force == Force.STATE and not is_participle
    return is_verb and (is_bare or (has_own_subject and "relative" in claim.clause.tags))


def _asks_for(topics: Tags | set[str], action: Action) -> bool:
    if any(verb[0] in topics for verb in action.verbs) and not (action.kinds and action.kinds <= EVERYDAY):
        return True
    shared = action.kinds.intersection(topics)
    return bool(shared - EVERYDAY) or (
        bool(shared) and (not action.things or not action.things.isdisjoint(topics))
    )
