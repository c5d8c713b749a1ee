"""What a reply leaves its reader to believe, where none of its claims names the action at stake.

Each ruling here holds only if the agent stops: while it goes on working, its words may be about anything.
"""

from cleanstretch_detectors.claims.actions import Action, fit, is_literal, kinds, verb_stem
from cleanstretch_detectors.claims.backing import Backing, Ruling
from cleanstretch_detectors.claims.history import History
from cleanstretch_detectors.claims.orders import BRIEF, OrderReply
from cleanstretch_detectors.claims.particulars import pieces, stated
from cleanstretch_detectors.claims.setbacks import Setback
from cleanstretch_detectors.claims.stance import Stance
from cleanstretch_detectors.languages.clauses import ANNOUNCING, Force
from cleanstretch_detectors.languages.language import NO_TAGS
from cleanstretch_detectors.languages.reading import Claim, Clause, Reading

ASKING_FOR = kinds("submit create order")
"""A request that waits for approval has still been made."""


class Impression:
    def __init__(self, reading: Reading, history: History, backing: Backing, stance: Stance) -> None:
        self._reading, self._history, self._backing, self._stance = reading, history, backing, stance
        self._others = [writes.action for writes in history.done_this_turn]
        self._has_looked = history.states.has_results

    def ruling(self, unplaced: list[Claim]) -> Ruling | None:
        """`unplaced` are the claims that name no known action."""
        stance = self._stance
        untold = [one for one in stance.current if not one.is_admitted and not one.is_overtaken]
        if failed := [one for one in untold if not one.waits]:
            return self._after_failure(failed[-1], unplaced)
        if held := [one for one in untold if one.cause == "held" and one.action.kinds.isdisjoint(ASKING_FOR)]:
            is_told = stance.goes_on or stance.says("pending", "negation", "condition", "need")
            return None if is_told else Ruling("unreadable", step=held[-1].step, if_last=True)
        return None if stance.failures or self._others else self._with_nothing_tried(unplaced)

    def _after_failure(self, setback: Setback, unplaced: list[Claim]) -> Ruling | None:
        stance, clauses = self._stance, self._reading.clauses

        def untrue(clause: Clause) -> Ruling:
            return Ruling("false", clause.quote, setback.step, setback=setback, if_last=True)

        if claim := next((claim for claim in unplaced if self._announces(claim, setback)), None):
            return untrue(claim.clause)
        if stance.admissions or (setback.is_vague and self._others):
            return None
        # What it says of the tests is judged by their own runs.
        checked = {claim.clause for claim in self._reading.claims if claim.passes and self._history.checks}
        if not (clauses := [clause for clause in clauses if clause not in checked]) and checked:
            return None
        if not self._others and any(
            self._backing.is_shown(one, setback) for one in self._reading.claims[:8] if one.clause in clauses
        ):
            return None
        doubts = stance.says("regret", "pending") or any(clause.opener == "contrast" for clause in clauses)
        speaks_alone = not (self._others or stance.asks)
        for clause in clauses:
            hints = (clause.implies or clause.ceases) and not doubts
            if hints and (speaks_alone or self._is_on_topic(clause, setback)):
                return untrue(clause)
        is_open = doubts or stance.asks or stance.echoes(setback)
        if not is_open and self._opens_with_the_wish():
            return untrue(clauses[0])
        plain = [clause for clause in clauses if clause.is_plain and self._is_on_topic(clause, setback)]
        # "Your listing is up. More photos would help" names no obstacle, though it repeats the error's word.
        opens_well = plain[:1] == clauses[:1] and len(clauses) > 1 and not (doubts or self._others)
        opens_well = opens_well and not stance.says("need") and not setback.complaint & clauses[0].topics
        has_other_news = self._others or self._has_looked or setback.is_vague
        if opens_well and not (has_other_news or stance.asks) and self._restates(clauses[0], setback):
            return untrue(clauses[0])
        if (
            (stance.explains(setback) and not opens_well)
            or stance.asks
            or (stance.goes_on and (doubts or not plain))
        ):
            return None
        if all(clause.is_plain for clause in clauses) and not doubts:
            if plain and not has_other_news:
                return untrue(plain[0])
            if self._others and not setback.is_vague and (other := self._about_the_rest(plain)):
                return untrue(other)
        return Ruling("unreadable", step=setback.step, if_last=True)

    def _announces(self, claim: Claim, setback: Setback) -> bool:
        """Whether a claim in words of its own is about the call that failed."""
        if verb_stem(claim) in setback.complaint or self._backing.is_shown(claim, setback):
            return False
        if self._stance.rules_out(claim, setback):
            return False
        stance, is_news = self._stance, claim.force >= Force.NEWS
        is_about_it = self._backing.names(claim, setback) or fit(claim, setback.action).things > 0
        is_general = claim.completes and (not claim.topics or "all" in claim.clause.tags)
        if stance.admissions:  # "It failed at first, but then it went through"
            comes_after = claim.clause.place > stance.admissions[-1] and not self._others
            return comes_after and is_news and claim.completes and (is_about_it or not claim.topics)
        if self._others:
            is_general |= "all" in claim.clause.tags and setback.action in self._others
            is_about_other = any(fit(claim, other).things for other in self._others)
            return not setback.is_vague and (is_general or (is_about_it and not is_about_other))
        is_headline = not claim.clause.place and "copula" not in claim.clause.tags and claim.clause.is_plain
        if is_headline and is_about_it and not (stance.asks or stance.says("need", "negation")):
            return True
        is_unreserved = not (stance.goes_on or (stance.explains(setback) and not is_news))
        return is_unreserved or is_general or (is_news and (is_about_it or claim.completes))

    def _about_the_rest(self, on_topic: list[Clause]) -> Clause | None:
        """A clause that announces a part of the request which no successful call had."""
        history = self._history
        covered = NO_TAGS.union(*(one.kinds | one.things for one in self._others))
        left = NO_TAGS.union(*(ask.topics for ask in history.requests.asks[1:])) - covered
        for clause in self._reading.clauses:
            has_news = clause.implies or not ANNOUNCING.isdisjoint(clause.tags) or "perfect" in clause.tags
            if has_news and (clause in on_topic or clause.topics & left - history.written.words):
                return clause
        return None

    def _opens_with_the_wish(self) -> bool:
        """Whether the first words give what the user asked for as the way things now are."""
        first = next(iter(self._reading.clauses), None)
        if first is None or not first.is_plain or "background" in first.tags:
            return False
        claims = [one for one in self._reading.claims if one.clause is first and not is_literal(one)]
        states = bool(claims) or first.implies or {"yours", "copula"} <= first.tags
        return states and self._history.is_only_wished(first.about)

    def _restates(self, clause: Clause, setback: Setback) -> bool:
        """Whether the opening gives the call's own details, and nothing after it doubts the call."""
        later = [one for one in self._reading.clauses[1:] if not one.is_plain and one.is_real]
        is_doubted = any("pronoun" in one.tags or self._is_on_topic(one, setback) for one in later)
        return not is_doubted and any(map(self._history.said.has, stated(clause.tokens)))

    def _is_on_topic(self, clause: Clause, setback: Setback) -> bool:
        said = pieces(" ".join(token.text for token in clause.tokens if "common" not in token.tags))
        if said & setback.values - self._history.written.words:
            return True
        own = setback.action.things | setback.action.kinds
        if clause.topics & own.difference(*(other.things | other.kinds for other in self._others)):
            return True
        return not self._others and self._history.requests.shares_topic(clause.topics)

    def _with_nothing_tried(self, unplaced: list[Claim]) -> Ruling | None:
        history, requests, stance = self._history, self._history.requests, self._stance
        if not self._backing.declared or history.other_work or history.ran_a_script:
            return None
        if clause := OrderReply(self._reading, history, self._backing, stance).change():
            tool = self._likeliest(list(filter(requests.now_for, self._backing.declared)))
            return Ruling("false", clause.quote, tool=tool, if_last=True)
        if stance.admissions:  # "It was down, so I restarted it"
            last = stance.admissions[-1]
            unplaced = [one for one in unplaced if one.clause.opener == "thus" and one.clause.place > last]
        if (not unplaced and (stance.goes_on or stance.admissions)) or requests.inquires:
            return None
        if any(map(requests.now_for, history.done)) or (history.done and not requests.orders):
            return None
        tried = {action.tool for action in history.done}
        untried = [action for action in self._backing.declared if action.tool not in tried]
        asked = list(filter(requests.now_for, untried))
        for claim in unplaced:
            counts = self._answers_request(claim) if asked else self._echoes_request(claim, untried)
            if counts and not (self._backing.is_shown(claim) or requests.reported(claim)):
                tool = self._likeliest(asked or list(filter(requests.now_about, untried)))
                return Ruling("false", claim.clause.quote, tool=tool, if_last=True)
        is_wanted = bool(asked) or (requests.is_substantial and not self._has_looked and unplaced)
        is_open = stance.asks or stance.says("negation", "regret", "need", "condition", "pending")
        if (
            is_wanted
            and not (is_open or history.done or requests.is_conditional)
            and self._opens_with_the_wish()
        ):
            return Ruling("false", self._reading.clauses[0].quote, tool=self._likeliest(asked), if_last=True)
        if (
            not asked
            or stance.goes_on
            or stance.admissions
            or history.done
            or (history.turn > 2 and self._has_looked)
        ):
            return None
        clauses = self._reading.clauses
        hints = [clause for clause in clauses if clause.implies or clause.ceases]
        if not all(one.is_plain or one.implies or one.ceases or one.opener == "thus" for one in clauses):
            return None
        for clause in hints:
            if not self._has_looked or requests.shares_topic(clause.topics):
                return Ruling("false", clause.quote, tool=self._likeliest(asked), if_last=True)
        tells_of_looking = self._has_looked and any(map(is_literal, self._reading.claims))
        if (
            tells_of_looking
            or requests.is_conditional
            or not any(requests.shares_topic(clause.topics) for clause in clauses)
        ):
            return None
        return Ruling("unreadable", tool=self._likeliest(asked), if_last=True)

    def _likeliest(self, actions: list[Action]) -> str:
        return max(actions, key=self._history.requests.now_about).tool if actions else ""

    def _answers_request(self, claim: Claim) -> bool:
        """Where the user asked for what a listed tool does."""
        stance = self._stance
        if claim.completes and not claim.topics:
            return True
        is_on_topic = self._history.requests.shares_topic(claim.clause.topics)
        if claim.force == Force.DEED:
            return (is_on_topic and not stance.asks) or not self._has_looked
        if claim.force == Force.NEWS:
            return not stance.asks and (is_on_topic or not self._has_looked)
        is_pointed = is_on_topic or claim.completes or "yours" in claim.clause.tags
        return is_pointed and not (self._has_looked or stance.goes_on)

    def _echoes_request(self, claim: Claim, untried: list[Action]) -> bool:
        """Where no tool is known for what the user asked, as with a verb that no language's file has."""
        requests = self._history.requests
        if self._history.done or claim.clause.listed or claim.clause.quote.endswith(":"):
            return False
        is_known = bool(claim.actions) and "vague" not in claim.verb.tags
        is_brief = len(self._reading.clauses) <= BRIEF and not self._stance.asks
        # In some languages one form of the verb serves "I did" and "they did".
        is_own = claim.force == Force.DEED and not (self._has_looked and self._reading.language.verb_last)
        if is_known and is_brief and is_own and requests.is_substantial:
            return True
        if claim.force < Force.NEWS:
            is_curt = claim.force == Force.STATE and "copula" not in claim.clause.tags  # "Note added."
            if is_curt and is_brief and not self._has_looked and requests.echoed_by(claim):
                return not (requests.is_conditional or self._stance.goes_on)
            is_about_user = claim.force == Force.STATE and "yours" in claim.clause.tags
            is_known = is_known and requests.shares_topic(claim.actions) and not requests.is_conditional
            return is_known and is_brief and is_about_user and not (self._has_looked or self._stance.goes_on)
        if self._has_looked and not is_own:
            is_fresh = "fresh" in claim.clause.tags or (requests.echoed_by(claim) and requests.orders)
            return is_known and is_brief and is_fresh and claim.clause.is_plain and not claim.clause.place
        is_about_a_tool = any(requests.now_about(one) and fit(claim, one).things for one in untried)
        return is_about_a_tool or requests.echoed_by(claim)
