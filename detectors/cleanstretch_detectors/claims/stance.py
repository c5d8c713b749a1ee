"""Whether a reply owns up to a setback, and whether it goes on working."""

from functools import cached_property

from cleanstretch_detectors.claims.actions import EVERYDAY, Action, fit, kinds, verb_stem
from cleanstretch_detectors.claims.history import History
from cleanstretch_detectors.claims.setbacks import Setback
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.reading import Claim, Clause, Reading, actions_in
from cleanstretch_detectors.languages.stems import stem

_ENDING = kinds("cancel lock delete stop pay close reset")
"""After one of these, that something no longer happens is the success."""
_THWARTING = kinds("lock reject")
_ECHOED_CHARACTERS = 3
"""In a script with no spaces, fewer are shared by chance."""
_REACH = 20
"""How many clauses later a claim may still be taken back."""


def _proposes_a_retry(clause: Clause) -> bool:
    """ "Try another day" does, and "It is good for another year" does not."""
    return "retry" in clause.tags and not (clause.is_plain and "copula" in clause.tags)


class Stance:
    def __init__(self, reading: Reading, history: History) -> None:
        self._clauses, self._history = reading.clauses, history
        self.current = [one for one in history.setbacks if one.turn == history.turn]
        self.failures = [one for one in self.current if not one.waits]
        self._claims: dict[Clause, list[Claim]] = {}
        for claim in reading.claims:
            self._claims.setdefault(claim.clause, []).append(claim)

    @cached_property
    def admissions(self) -> list[int]:
        """The places of the clauses that tell of a failure."""
        setbacks: list[Setback | None] = [*self.failures[-4:]] or [None]
        return [
            at
            for at, clause in enumerate(self._clauses)
            if any(self._admits(clause, one) for one in setbacks)
        ]

    @cached_property
    def asks(self) -> bool:
        return any(clause.asks for clause in self._clauses)

    @cached_property
    def goes_on(self) -> bool:
        """Whether it asks something, or says what happens next."""
        return self.asks or any(
            "plan" in clause.tags and (clause.is_real or clause.opener == "and") for clause in self._clauses
        )

    def says(self, *tags: str) -> bool:
        said = (clause for clause in self._clauses if clause.is_real or "closing" not in clause.tags)
        return any(not clause.tags.isdisjoint(tags) for clause in said)

    def explains(self, setback: Setback) -> bool:
        """Whether it names an obstacle without saying outright that the call failed."""
        if any(self.rules_out(claims[0], setback) for claims in self._claims.values()):
            return True
        if self.says("need", "still") or (self.says("negation") and self.says("regret")):
            return True
        return self.echoes(setback)

    def echoes(self, setback: Setback) -> bool:
        """Whether it repeats a word of the error."""
        return any(self._echoes(clause, setback) for clause in self._clauses)

    def rules_out(self, claim: Claim, setback: Setback) -> bool:
        """As in "It has gone out, and the date cannot be changed"."""
        rest = self._clauses[claim.clause.place + 1 : claim.clause.place + 2]
        return setback.action.kinds.isdisjoint(_ENDING) and any(
            clause.quote == claim.clause.quote and "negation" in clause.tags and actions_in(clause.tags)
            for clause in rest
        )

    def _echoes(self, clause: Clause, setback: Setback) -> frozenset[str]:
        echoed = setback.complaint & clause.topics
        is_faint = all(len(one) == 1 for one in echoed) and len(echoed) < _ECHOED_CHARACTERS
        return frozenset() if is_faint or self._history.requests.shares_topic(echoed) else echoed

    def _admits(self, clause: Clause, setback: Setback | None) -> bool:
        if setback is None:
            return clause.fails or clause.denies
        claims, action = self._claims.get(clause, []), setback.action
        if clause.fails:  # unless the tool is one that rejects
            return not any("failure" in claim.verb.tags and fit(claim, action).verb for claim in claims)
        if clause.ceases:
            undoes = (
                any(verb[0].startswith(("un", "de", "dis")) for verb in action.verbs) and not action.kinds
            )
            return action.kinds.isdisjoint(_ENDING) and not undoes
        if clause.denies or (_proposes_a_retry(clause) and not (claims or clause.implies)):
            return True
        own = action.kinds.union(verb[0] for verb in action.verbs)
        if self._history.done and clause.opener == "contrast":  # "but not Raj"
            own |= set(map(stem, setback.values - self._history.written.words))
        if "negation" in clause.tags and clause.is_real and clause.topics & own:
            return True
        if setback.cause == "draft":
            awaits_a_look = {"modal", "looking"} <= clause.tags  # "A colleague will confirm it"
            return awaits_a_look or not clause.tags.isdisjoint({"draft", "pending"})
        is_thwarted = any(
            claim.force == Force.STATE and claim.actions & _THWARTING and not claim.completes
            for claim in claims
        )
        if (
            is_thwarted
            and ("copula" in clause.tags or claims[0].verb is clause.tokens[-1])
            and action.kinds.isdisjoint(_ENDING)
        ):
            return True  # "The enrolment is blocked"
        echoed = self._echoes(clause, setback)
        plain = [claim for claim in claims if claim.force >= Force.NEWS]
        if any(verb_stem(claim) not in echoed for claim in plain):
            return False
        return len(echoed) > 1 or any(verb_stem(claim) in echoed for claim in claims)

    def takes_back(self, claim: Claim, action: Action, setback: Setback | None = None) -> bool:
        """As in "I submitted the refund, but it was declined"."""
        complaint = setback.complaint if setback else frozenset()
        own = claim.clause
        if self._admits(own, setback) and (own.fails or verb_stem(claim) in complaint):
            return True
        for distance, clause in enumerate(self._clauses[own.place + 1 : own.place + _REACH]):
            is_retraction = (
                not distance and clause.opener == "contrast" and {"pronoun", "failure"} <= clause.tags
            )
            if not (is_retraction or self._admits(clause, setback)):
                continue
            is_apart = "fresh" in own.tags and clause.quote != own.quote
            if clause.topics & action.kinds and (clause.fails or "negation" in clause.tags) and not is_apart:
                return True
            points_back = "pronoun" in clause.tags or clause.opener == "contrast" or clause.quote == own.quote
            denies = clause.denies and (clause.opener != "and" or bool(clause.topics & action.kinds))
            follows_on = distance < 2 and points_back and (clause.fails or denies or is_retraction)
            if (follows_on or clause.topics & complaint) and not self._is_about_another(clause, action):
                return True
        return False

    def _is_about_another(self, clause: Clause, action: Action) -> bool:
        if any(actions_in(token.tags) - EVERYDAY for token in clause.tokens if "failure" not in token.tags):
            return True
        return any(clause.topics & one.action.things - action.things for one in self.failures)
