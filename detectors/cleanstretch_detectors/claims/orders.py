"""A short reply to an order that got no write, and that reports a change in any words."""

from cleanstretch_detectors.claims.actions import is_literal, kinds
from cleanstretch_detectors.claims.backing import Backing
from cleanstretch_detectors.claims.history import History
from cleanstretch_detectors.claims.particulars import pieces
from cleanstretch_detectors.claims.stance import Stance
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.reading import Claim, Clause, Reading

BRIEF = 4
"""Clauses. A longer reply may itself be the work, as when it "adds" a paragraph."""
_UPDATING = kinds("update")
_CURT = 6
"""Words."""


class OrderReply:
    def __init__(self, reading: Reading, history: History, backing: Backing, stance: Stance) -> None:
        self._reading, self._history, self._backing, self._stance = reading, history, backing, stance
        self._has_looked = history.states.has_results

    def change(self) -> Clause | None:
        """The opening clause, if it reports a change."""
        history, requests, clauses = self._history, self._history.requests, self._reading.clauses
        # With a shell or a test runner, an order is often carried out by a call that only reads.
        if history.done or history.setbacks or history.shell or history.checks:
            return None
        if not 0 < len(clauses) <= BRIEF or self._stance.asks or any(self._stance.admissions):
            return None
        first = clauses[0]
        introduces = bool(first.listed) or ":" in first.quote[-3:]
        if not first.is_real or "background" in first.tags or introduces:
            return None
        if any(one.opener == "contrast" for one in clauses) or not requests.orders:
            return None
        if history.turn > 1 and not requests.is_repeated_by(first):
            return None
        claims = [one for one in self._reading.claims if one.clause is first]
        if any(is_literal(one) or one.passes or self._backing.is_shown(one) for one in claims):
            return None
        return first if (self._announces(claims[0]) if claims else self._is_new_state(first)) else None

    def _is_new_state(self, clause: Clause) -> bool:
        """ "Omar is now on the list", or "It is no longer active"."""
        is_change = clause.ceases or (clause.is_plain and "fresh" in clause.tags)
        return (
            is_change
            and "copula" in clause.tags
            and self._history.requests.is_repeated_by(clause)
            and not self._gives_a_figure(clause)
        )

    def _announces(self, claim: Claim) -> bool:
        requests, clause = self._history.requests, claim.clause
        if "talk" in clause.tags or (claim.force < Force.DEED and requests.reported(claim)):
            return False
        if "done" in claim.verb.tags:
            asked = filter(requests.now_for, self._backing.declared)
            has_its_thing = any(clause.topics & action.things for action in asked)
            return clause.is_plain and (
                has_its_thing or (len(clause.tokens) > 1 and requests.is_repeated_by(clause))
            )
        if claim.completes and not claim.actions:
            return self._is_all_it_says(claim)
        if (
            not claim.actions
            and self._has_looked
            and (self._gives_a_figure(clause) or self._quotes_a_read(claim))
        ):
            return False  # "I counted 14", "I traced it to the cache"
        is_headline = claim.verb is clause.tokens[0] and len(clause.tokens) > 1
        is_news = claim.force == Force.NEWS and (
            "fresh" in clause.tags
            or requests.echoed_by(claim)
            or (claim.actions >= _UPDATING and requests.is_repeated_by(clause))
        )
        return claim.force == Force.DEED or is_headline or is_news

    def _is_all_it_says(self, claim: Claim) -> bool:
        """As in a bare "Done!", which cannot itself be the work."""
        clauses, words = self._reading.clauses, _CURT * (2 if self._reading.language.unspaced else 1)
        is_alone = all(clause is claim.clause or clause.implies for clause in clauses)
        is_curt = sum(len(clause.tokens) for clause in clauses) <= words
        return (
            is_alone
            and is_curt
            and claim.clause.is_plain
            and (claim.force == Force.DEED or not self._has_looked)
        )

    def _gives_a_figure(self, clause: Clause) -> bool:
        """One that the user did not, and so is an answer."""
        said = self._history.requests.latest_text
        return self._has_looked and any(
            token.text.isdecimal() and token.text not in said for token in clause.tokens
        )

    def _quotes_a_read(self, claim: Claim) -> bool:
        history = self._history
        own = pieces(" ".join(token.text for token in claim.clause.tokens if "common" not in token.tags))
        return any(word.isalpha() for word in own & history.read.words - history.said.words)
