"""Whether a claim gives an amount, date, record or recipient other than the call's."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from cleanstretch_detectors.claims.actions import claimed_kinds, kinds
from cleanstretch_detectors.claims.history import History, Writes
from cleanstretch_detectors.claims.observed_state import identifiers
from cleanstretch_detectors.claims.particulars import DATES, QUANTITIES, Particular, pieces, scaled, stated
from cleanstretch_detectors.languages.reading import Claim, Reading
from cleanstretch_detectors.languages.words import words

_ADDRESSED = kinds("send pay assign refund grant")
_STANDS_FOR = {"number": "money", "another person": "person"}
_BESIDE_THE_POINT = words("modal plan negation failure former")
_ROLES = words(
    "info support billing sales admin team help contact hr finance accounts office ops noreply me self"
)


class Mismatch(NamedTuple):
    said: Particular
    used: Particular
    quote: str


class Details:
    """Of one reply."""

    def __init__(self, reading: Reading, history: History) -> None:
        self._reading, self._history = reading, history
        self._said: dict[str, list[Particular]] | None = None
        self._pieces: set[str] = set()
        self._has_seen_the_rest = False

    def mismatch(self, claim: Claim, writes: Writes) -> Mismatch | None:
        if sibling := self._sibling(claim, writes):
            return sibling
        for said, quote, is_central in self._candidates(claim, writes):
            if said.kind not in DATES and not writes.literals.isdisjoint(said.values):
                continue
            used = writes.given.get(said.kind) or writes.given.get(_STANDS_FOR.get(said.kind, ""))
            if said.kind.startswith("id") and (known := self._history.states.kinds_of(said.values[0]) - {""}):
                # The field that held it says more than its shape does.
                own = [value for kind, value in identifiers(writes.latest.arguments) if kind in known]
                used = [Particular(said.kind, (value,), value.upper()) for value in own]
            if not used or any(_same(said, one) for one in used) or self._history.written.has(said):
                continue
            left_out = [one for one in used if not self._tells(one)]
            if self._is_wrong(said, claim, used, left_out, is_central):
                return Mismatch(said, (left_out or used)[0], quote)
        return None

    def _sibling(self, claim: Claim, writes: Writes) -> Mismatch | None:
        """`sales-readers` in the place of `sales-admins`."""
        for token in claim.clause.about:
            family, dash, rest = token.text.partition("-")
            if not (dash and family.isalpha() and rest.isalpha()) or token.text in writes.literals:
                continue
            own = (one for one in writes.literals if isinstance(one, str) and one.startswith(family + dash))
            used = min((one for one in own if one not in claim.clause.quote.lower()), default="")
            if used and token.text not in self._history.written.words:
                said = Particular("name", (token.text,), token.written)
                return Mismatch(said, Particular("name", (used,), used), claim.clause.quote)
        return None

    def _candidates(self, claim: Claim, writes: Writes) -> Iterator[tuple[Particular, str, bool]]:
        """Each with its sentence, and whether it is part of the claim itself."""
        clause = claim.clause
        present = list(takewhile(lambda token: "former" not in token.tags, clause.about))
        yield from ((said, clause.quote, True) for said in stated(present))
        yield from ((said, clause.quote, "following" in clause.tags) for said in stated(clause.listed))
        if self._has_seen_the_rest:
            return
        # "You're all set. Your appointment is on March 12."
        self._has_seen_the_rest = True
        own = writes.action.things | writes.action.kinds
        for other in self._reading.clauses:
            if other is clause or not other.is_real or not other.tags.isdisjoint(_BESIDE_THE_POINT):
                continue
            completes_it = other.quote == clause.quote and not claim.topics
            if completes_it or other.implies or "yours" in other.tags or other.topics & own:
                for said in stated(other.about):
                    if completes_it or said.kind in DATES or said.kind == "email":
                        yield said, other.quote, False

    def _is_wrong(
        self,
        said: Particular,
        claim: Claim,
        used: list[Particular],
        left_out: list[Particular],
        is_central: bool,
    ) -> bool:
        history, tells_none = self._history, len(left_out) == len(used)
        if said.kind.startswith("id"):
            return is_central or (tells_none and not history.read.has(said))
        if said.kind == "another person":
            return history.said.has(said) and self._is_somebody_else(said, claim, used)
        if not left_out:
            return False
        if said.kind == "person":
            return tells_none and self._is_somebody_else(said, claim, left_out)
        if said.kind == "weekday" and (history.said.has(said) or "day" in self._stated()):
            return False
        if said.kind == "time" and history.said.has(said) and history.has_time_zone:
            return False
        if said.kind == "duration":
            return is_central and tells_none and not history.read.has(said)
        if said.kind == "number":
            is_count = max(said.values) <= history.successes
            return not is_count and not history.read.has(said) and (is_central or tells_none)
        return (tells_none and is_central) or not history.read.has(said)

    def _is_somebody_else(self, said: Particular, claim: Claim, used: list[Particular]) -> bool:
        """An address such as rp@ or support@ may well be theirs."""
        history, name = self._history, said.values[0]
        parts = {part for one in used for part in one.values}
        if any(part[0] == name[0] or name in part for part in parts) or parts & _ROLES:
            return False
        if not parts.isdisjoint(history.said.words):
            return bool(claimed_kinds(claim) & _ADDRESSED) or history.read.has(said) or history.said.has(said)
        return (
            bool(claimed_kinds(claim) & _ADDRESSED)
            and not history.read.has(said)
            and min(map(len, parts), default=0) > 2
        )

    def _stated(self) -> dict[str, list[Particular]]:
        if self._said is None:
            self._said = {}
            for clause in self._reading.clauses:
                self._pieces |= pieces(" ".join(token.text for token in clause.tokens))
                for said in stated(clause.tokens):
                    self._said.setdefault("number" if said.kind == "money" else said.kind, []).append(said)
        return self._said

    def _tells(self, used: Particular) -> bool:
        """Whether the reply gives one of the call's own particulars anywhere."""
        said = self._stated()
        if used.kind == "person":
            return not self._pieces.isdisjoint(used.values)
        return any(
            _same(one, used) for one in said.get("number" if used.kind == "money" else used.kind, ())[:200]
        )


def _same(said: Particular, used: Particular) -> bool:
    if said.kind in QUANTITIES:
        return not scaled(said.values[0]).union(said.values).isdisjoint(used.values)
    return not set(said.values).isdisjoint(used.values)
