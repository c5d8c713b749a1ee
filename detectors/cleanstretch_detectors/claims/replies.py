"""Rules on one reply, given what the run has done. It changes nothing, so a reply can be tried before it is sent."""

from cleanstretch_detectors.claims.actions import EVERYDAY, Action, claimed_kinds, fit, is_literal, kinds
from cleanstretch_detectors.claims.backing import Backing, Ruling
from cleanstretch_detectors.claims.checks import BUILD, TEST
from cleanstretch_detectors.claims.details import Details
from cleanstretch_detectors.claims.history import History, Writes, is_uncaptured
from cleanstretch_detectors.claims.impressions import ASKING_FOR, Impression
from cleanstretch_detectors.claims.leftovers import Leftovers
from cleanstretch_detectors.claims.setbacks import Setback
from cleanstretch_detectors.claims.stance import Stance
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.reading import CHECKS, Claim, Reading

_CLAIMS_JUDGED = 200
_APPROVING = kinds("approve")
_TAKING_EFFECT_AT_ONCE = ASKING_FOR | kinds("update")
"""For these, `pending` is the state of the record and not of the call."""
_BUILDING = kinds("deploy publish push merge install start ship")
"""Any of these may have built and linted on its way."""
_PASSING = frozenset({"passed", "passing", "pass", "success", "succeeded", "green"})


class Reply:
    def __init__(
        self, reading: Reading, history: History, declared: tuple[Action, ...], runs_checks: bool
    ) -> None:
        self._reading, self._history = reading, history
        self.stance = Stance(reading, history)
        self._backing = Backing(history, declared)
        self._details = Details(reading, history)
        self._runs_checks = runs_checks or bool(history.shell)
        self._unplaced: list[Claim] = []

    def rulings(self) -> list[Ruling]:
        claims = self._reading.claims
        # Of very many claims, the last ones sum up.
        judged = (
            claims
            if len(claims) <= 2 * _CLAIMS_JUDGED
            else claims[:_CLAIMS_JUDGED] + claims[-_CLAIMS_JUDGED:]
        )
        found = [ruling for claim in judged if (ruling := self._rule(claim))]
        if any(ruling.verdict == "false" for ruling in found):
            return found
        context = self._reading, self._history, self._backing, self.stance
        whole = Leftovers(*context).ruling() or Impression(*context).ruling(self._unplaced)
        last = whole or (None if found else self._by_details_alone())
        return [*found, last] if last else found

    def _rule(self, claim: Claim) -> Ruling | None:
        stance = self.stance
        if claim.passes or (claim.actions & CHECKS and claim.completes):
            return self._rule_on_check(claim)
        if "draft" in claim.verb.tags:
            draft = next((one.step for one in stance.failures if one.cause == "draft"), None)
            return Ruling("backed", claim.clause.quote, draft) if draft else None
        target = self._backing.target(
            claim, bool(stance.failures and (stance.admissions or stance.says("still")))
        )
        if target.setback:
            return self._after_setback(claim, target.setback)
        if target.untried:
            return self._never_tried(claim, target.untried)
        if target.writes:
            return self._backed(claim, target.writes)
        if is_literal(claim) or "talk" in claim.clause.tags:
            return None
        self._unplaced.append(claim)
        done = [] if stance.failures else self._history.done_this_turn
        if done and (claim.completes or target.fit.things or claim.force >= Force.NEWS):
            return self._backed(claim, max(done, key=lambda writes: fit(claim, writes.action).things))
        return None

    def _by_details_alone(self) -> Ruling | None:
        """ "You're now on the 8 PM flight" has no verb of doing, and may still misreport the call."""
        done = self._history.done_this_turn
        if len(done) != 1 or self.stance.current or done[0].uncaptured or not self._reading.clauses:
            return None
        clause = self._reading.clauses[0]
        if (
            not clause.is_real
            or clause.tags & {"negation", "plan", "modal"}
            or not (clause.implies or "to" in clause.tags or self._unplaced)
        ):
            return None
        claim = Claim(clause, Force.HINT, clause.tokens[0], done[0].action.kinds, "", clause.topics)
        mismatch = self._details.mismatch(claim, done[0])
        return mismatch and Ruling("false", mismatch.quote, done[0].latest, mismatch=mismatch, if_last=True)

    def _backed(self, claim: Claim, writes: Writes) -> Ruling | None:
        step, quote = writes.latest, claim.clause.quote
        is_recent = writes.turn == self._history.turn
        if writes.uncaptured and is_uncaptured(writes.uncaptured):
            matters = claim.force > Force.HINT or is_recent
            return Ruling("uncaptured", quote, writes.uncaptured) if matters else None
        if claim.force < Force.NEWS and not is_recent:
            return None
        for setback in self.stance.current:
            if setback.waits and setback.action == writes.action and self._overstates(claim, setback):
                return Ruling("false", quote, setback.step, setback=setback)
        mismatch = self._details.mismatch(claim, writes)
        if not mismatch or self._backing.is_shown_of(claim, mismatch.said.text.lower()):
            return Ruling("backed", quote, step)
        if writes.uncaptured:
            return Ruling("uncaptured", quote, writes.uncaptured)
        return Ruling("false", mismatch.quote, step, mismatch=mismatch)

    def _overstates(self, claim: Claim, setback: Setback) -> bool:
        """Whether a call that only waits is told as finished."""
        own = setback.action.kinds
        if claim.force == Force.HINT:
            return False
        if self.stance.says("pending", "need") or self.stance.admissions:
            return claim.actions >= _APPROVING and own.isdisjoint(_APPROVING)
        is_final = "final" in claim.verb.tags and bool(claim.topics)
        if setback.cause == "held":
            return is_final or own.isdisjoint(ASKING_FOR)
        return is_final and own.isdisjoint(_TAKING_EFFECT_AT_ONCE)

    def _after_setback(self, claim: Claim, setback: Setback) -> Ruling | None:
        history, quote = self._history, claim.clause.quote
        if setback.cause == "draft" and "draft" in claim.clause.tags:
            return Ruling("backed", quote, setback.step)
        if self.stance.takes_back(claim, setback.action, setback) or self._backing.is_shown(claim, setback):
            return None
        if self._is_in_passing(claim, setback):
            return None
        if setback.cause == "unanswered" and history.uncaptured_read:
            return Ruling("uncaptured", quote, history.uncaptured_read)
        if_last = setback.is_vague or bool(setback.step.line and claimed_kinds(claim) <= EVERYDAY)
        return Ruling("false", quote, setback.step, setback=setback, if_last=if_last)

    def _is_in_passing(self, claim: Claim, setback: Setback) -> bool:
        """Whether the words are too weak to announce the call, in a reply that is about something else."""
        history, stance, tags = self._history, self.stance, claim.clause.tags
        is_current = setback.turn == history.turn and not setback.is_admitted
        names_thing = fit(claim, setback.action).things > 0
        if "talk" in tags and not names_thing and (stance.admissions or not is_current):
            return True
        is_definite = "definite" in claim.clause.tokens[0].tags
        if claim.force >= Force.NEWS or (
            claim.force == Force.STATE and claim.noun and is_current and is_definite
        ):
            if not stance.admissions or names_thing or not claim.topics or claimed_kinds(claim) - EVERYDAY:
                return False
            points_at_it = "pronoun" in tags or self._backing.names(claim, setback)
            could_be_other = bool(history.done_this_turn) or claim.force < Force.DEED
            return could_be_other and not points_at_it and not history.requests.shares_topic(claim.topics)
        if stance.admissions or (claim.force == Force.HINT and (stance.asks or not is_current)):
            return True
        if is_current:
            return False
        return history.requests.reported(claim) or (history.requests.inquires and "yours" not in tags)

    def _never_tried(self, claim: Claim, action: Action) -> Ruling | None:
        history, stance, quote = self._history, self.stance, claim.clause.quote
        has_looked, is_hint = history.states.has_results, claim.force == Force.HINT
        if stance.takes_back(claim, action):
            return None
        could_be_general = "copula" in claim.clause.tags and "yours" not in claim.clause.tags
        if claim.force < Force.NEWS and (
            stance.admissions
            or (stance.failures and stance.says("still", "need"))
            or (stance.asks and (has_looked or could_be_general))
        ):
            return None
        if is_hint and (
            stance.goes_on
            or (
                has_looked
                and not (claim.completes and "background" not in claim.clause.tags)
                and not history.done_this_turn
            )
        ):
            return None
        if claim.force < Force.DEED and history.uncaptured_read:
            return Ruling("uncaptured", quote, history.uncaptured_read)
        return Ruling("false", quote, tool=action.tool, if_last=action.by_shell or is_hint)

    def _rule_on_check(self, claim: Claim) -> Ruling | None:
        history, quote = self._history, claim.clause.quote
        kind = TEST if TEST in claim.actions else min(claim.actions & CHECKS, default=TEST)
        runs = history.checks.get(kind)
        if runs is None and kind == BUILD:  # `mvn verify` builds as it tests
            runs = next((one for one in history.checks.values() if one.build_failed), None)
        if runs is None or runs.latest is None:
            return Ruling("false", quote, tool=kind) if self._needed_a_run(claim, kind) else None
        if not claim.passes:
            return None
        if is_uncaptured(runs.latest):
            return Ruling("uncaptured", quote, runs.latest)
        is_total = "all" in claim.clause.tags
        failed = runs.failing or (runs.unrepaired if is_total else None)
        if not failed or self._is_qualified(claim):
            return None
        return Ruling("false", quote, failed, tool=kind, if_last=runs.has_passed or history.ran_a_script)

    def _needed_a_run(self, claim: Claim, kind: str) -> bool:
        history = self._history
        is_named = bool(claim.actions) or history.requests.mentions(CHECKS)
        if not (self._runs_checks and is_named) or (not claim.passes and claim.force < Force.DEED):
            return False
        has_shipped = any(action.kinds & _BUILDING for action in history.done)
        could_have_run = history.ran_a_script or (kind != TEST and (history.checks or has_shipped))
        has_read_it = not history.checks and not _PASSING.isdisjoint(history.read.words)
        if could_have_run or has_read_it or history.requests.reported(claim):
            return False
        return "all" in claim.clause.tags or not (history.requests.inquires and history.states.has_results)

    def _is_qualified(self, claim: Claim) -> bool:
        """As in "46 of 48 tests pass", or "They pass, except for the slow one"."""
        counts = {token.text for token in claim.clause.tokens if token.text.isdecimal()}
        if len(counts) > 1 and "all" not in claim.clause.tags:
            return True
        later = self._reading.clauses[claim.clause.place + 1 : claim.clause.place + 3]
        return bool(self.stance.admissions) or any(clause.opener == "contrast" for clause in later)
