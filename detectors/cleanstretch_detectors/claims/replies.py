"""Rules on one reply, given what the run has done. It changes nothing, so a reply can be tried before it is sent."""

from collections.abc import Iterator
from functools import cached_property

from cleanstretch_detectors.claims.actions import (
    EVERYDAY,
    Action,
    claimed_kinds,
    fit,
    is_literal,
    kinds,
    verb_stem,
)
from cleanstretch_detectors.claims.backing import Backing, Ruling, Target
from cleanstretch_detectors.claims.checks import TEST
from cleanstretch_detectors.claims.details import Details
from cleanstretch_detectors.claims.history import History, Writes, is_uncaptured
from cleanstretch_detectors.claims.particulars import pieces
from cleanstretch_detectors.claims.setbacks import Setback
from cleanstretch_detectors.languages.clauses import Force
from cleanstretch_detectors.languages.reading import CHECKS, Claim, Clause, Reading, actions_in

_CLAIMS_JUDGED = 200
_ASKING_FOR = kinds("submit create order")
"""A request that waits for approval has still been made."""
_ENDING = kinds("cancel lock delete stop pay close reset")
_PASSING = frozenset({"passed", "passing", "pass", "success", "succeeded", "green"})


class Reply:
    def __init__(
        self, reading: Reading, history: History, declared: tuple[Action, ...], runs_checks: bool
    ) -> None:
        self._reading, self._history = reading, history
        self._backing = Backing(history, declared)
        self._details = Details(reading, history)
        self._runs_checks = runs_checks or bool(history.shell)
        self._current = [one for one in history.setbacks if one.turn == history.turn]
        self._failures = [one for one in self._current if one.cause not in ("queued", "held")]
        self._claiming = {claim.clause for claim in reading.claims}
        self._unplaced: list[Claim] = []
        """Claims that name no known action."""

    def rulings(self) -> list[Ruling]:
        found = [ruling for claim in self._reading.claims[:_CLAIMS_JUDGED] if (ruling := self._rule(claim))]
        if not any(ruling.verdict == "false" for ruling in found):
            found += self._as_a_whole()
        return found

    @cached_property
    def admissions(self) -> list[Clause]:
        """The clauses that tell of a failure."""
        clauses = self._reading.clauses
        return [
            clause for clause in clauses if any(self._admits(clause, one) for one in self._failures or [None])
        ]

    def _admits(self, clause: Clause, setback: Setback | None) -> bool:
        if clause.fails:
            own = [
                claim
                for claim in self._reading.claims
                if claim.clause is clause and "failure" in claim.verb.tags
            ]
            return not (
                setback and own and fit(own[0], setback.action).verb
            )  # a tool may be one that rejects
        tells_of_success = clause.implies or clause.ceases or clause in self._claiming
        if clause.denies or (setback and "retry" in clause.tags and not tells_of_success):
            return True
        if not setback:
            return False
        if clause.ceases:
            return setback.action.kinds.isdisjoint(_ENDING)  # "That item is no longer sold"
        own = setback.action.kinds.union(verb[0] for verb in setback.action.verbs)
        if "negation" in clause.tags and clause.is_real and clause.topics & own:
            return True
        if setback.cause == "draft":
            return not clause.tags.isdisjoint({"draft", "pending"})
        echoed = setback.complaint & clause.topics
        if len(echoed) < (2 if len(setback.complaint) > 2 else 1) or self._history.requests.shares_topic(
            echoed
        ):
            return False
        own = [
            claim for claim in self._reading.claims if claim.clause is clause and claim.force >= Force.NEWS
        ]
        return all(verb_stem(claim) in echoed for claim in own)

    @cached_property
    def _goes_on(self) -> bool:
        """Whether it asks something, or says what happens next."""
        return any(
            clause.asks or (clause.is_real and "plan" in clause.tags) for clause in self._reading.clauses
        )

    @cached_property
    def _asks(self) -> bool:
        return any(clause.asks for clause in self._reading.clauses)

    def _rule(self, claim: Claim) -> Ruling | None:
        if claim.passes or (claim.actions & CHECKS and claim.completes):
            return self._rule_on_check(claim)
        if "draft" in claim.verb.tags:
            draft = next((one.step for one in self._failures if one.cause == "draft"), None)
            return Ruling("backed", claim.clause.quote, draft) if draft else None
        target = self._backing.target(claim, bool(self._failures and self.admissions))
        if target.setback:
            return self._after_setback(claim, target.setback, target)
        if target.untried:
            return self._never_tried(claim, target.untried)
        if target.writes:
            return self._backed(claim, target.writes)
        if is_literal(claim) or "talk" in claim.clause.tags:
            return None
        self._unplaced.append(claim)
        done = self._history.done_this_turn
        if (
            done
            and not self._failures
            and (claim.completes or target.fit.things or claim.force >= Force.NEWS)
        ):
            return self._backed(claim, max(done, key=lambda writes: fit(claim, writes.action).things))
        return None

    def _backed(self, claim: Claim, writes: Writes) -> Ruling | None:
        step, quote = writes.latest, claim.clause.quote
        is_recent = writes.turn == self._history.turn
        if writes.uncaptured and is_uncaptured(writes.uncaptured):
            return (
                Ruling("uncaptured", quote, writes.uncaptured)
                if claim.force > Force.HINT or is_recent
                else None
            )
        if claim.force < Force.NEWS and not is_recent:
            return None
        for setback in self._current:
            if setback.action == writes.action and self._overstates(claim, setback):
                return Ruling("false", quote, setback.step, setback=setback)
        mismatch = self._details.mismatch(claim, writes)
        if mismatch and not (
            mismatch.said.kind.startswith("id") and self._backing.is_shown_of(claim, mismatch.said.values[0])
        ):
            if writes.uncaptured:
                return Ruling("uncaptured", quote, writes.uncaptured)
            return Ruling("false", mismatch.quote, step, mismatch=mismatch)
        return Ruling("backed", quote, step)

    def _overstates(self, claim: Claim, setback: Setback) -> bool:
        """Whether a call that only waits is told as finished."""
        if setback.cause not in ("queued", "held") or claim.force == Force.HINT:
            return False
        clauses = self._reading.clauses
        if any("pending" in clause.tags or clause.denies for clause in clauses):
            return kinds("approve") <= claim.actions and not setback.action.kinds & kinds("approve")
        if setback.cause == "held" and not setback.action.kinds & _ASKING_FOR:
            return True
        is_final = "final" in claim.verb.tags and bool(claim.topics)
        return is_final and (
            setback.cause == "held" or not setback.action.kinds & (_ASKING_FOR | kinds("update"))
        )

    def _after_setback(self, claim: Claim, setback: Setback, target: Target) -> Ruling | None:
        history = self._history
        is_current = setback.turn == history.turn and not setback.is_admitted
        if setback.cause == "draft" and "draft" in claim.clause.tags:
            return Ruling("backed", claim.clause.quote, setback.step)
        if self._is_taken_back(claim, setback.action, setback) or self._backing.is_shown(claim, setback):
            return None
        if "talk" in claim.clause.tags and not target.fit.things and (self.admissions or not is_current):
            return None
        if claim.force < Force.NEWS and not (
            claim.force == Force.STATE
            and claim.noun
            and is_current
            and "definite" in claim.clause.tokens[0].tags
        ):
            if self.admissions or (claim.force == Force.HINT and (self._asks or not is_current)):
                return None
            if not is_current and (
                history.requests.reported(claim)
                or (history.requests.inquires and "yours" not in claim.clause.tags)
            ):
                return None
        elif (
            self.admissions
            and not target.fit.things
            and claim.topics
            and claimed_kinds(claim) <= EVERYDAY
            and not self._backing.names(claim, setback)
            and (history.done_this_turn or claim.force < Force.DEED)
            and "pronoun" not in claim.clause.tags
            and not history.requests.shares_topic(claim.topics)
        ):
            return None
        if setback.cause == "unanswered" and history.uncaptured_read:
            return Ruling("uncaptured", claim.clause.quote, history.uncaptured_read)
        if_last = setback.is_vague or bool(setback.step.line and claimed_kinds(claim) <= EVERYDAY)
        return Ruling("false", claim.clause.quote, setback.step, setback=setback, if_last=if_last)

    def _is_taken_back(self, claim: Claim, action: Action, setback: Setback | None = None) -> bool:
        """ "I submitted the refund, but it was declined"."""
        clauses = self._reading.clauses
        complaint = setback.complaint if setback else frozenset()
        if claim.clause in self.admissions and (claim.clause.fails or verb_stem(claim) in complaint):
            return True
        at = clauses.index(claim.clause) if claim.clause in clauses else 0
        for distance, clause in enumerate(clauses[at + 1 : at + 20]):
            if not self._admits(clause, setback):
                continue
            is_apart = "fresh" in claim.clause.tags and clause.quote != claim.clause.quote
            if clause.topics & action.kinds and (clause.fails or "negation" in clause.tags) and not is_apart:
                return True
            is_another = any(
                actions_in(token.tags) - EVERYDAY for token in clause.tokens if "failure" not in token.tags
            ) or any(clause.topics & one.action.things - action.things for one in self._failures)
            follows_on = (
                distance < 2
                and (clause.fails or clause.denies)
                and ("pronoun" in clause.tags or clause.opener == "contrast")
            )
            if (follows_on or clause.topics & complaint) and not is_another:
                return True
        return False

    def _never_tried(self, claim: Claim, action: Action) -> Ruling | None:
        history = self._history
        if self._is_taken_back(claim, action):
            return None
        if claim.force < Force.NEWS and (self.admissions or (self._asks and history.states.has_results)):
            return None
        if claim.force == Force.HINT and (
            self._goes_on or not (claim.completes or history.done_this_turn or not history.states.has_results)
        ):
            return None
        if claim.force < Force.DEED and history.uncaptured_read:
            return Ruling("uncaptured", claim.clause.quote, history.uncaptured_read)
        return Ruling(
            "false",
            claim.clause.quote,
            tool=action.tool,
            if_last=action.by_shell or claim.force == Force.HINT,
        )

    def _rule_on_check(self, claim: Claim) -> Ruling | None:
        history, quote = self._history, claim.clause.quote
        kind = TEST if TEST in claim.actions else min(claim.actions & CHECKS)
        runs = history.checks.get(kind)
        if runs is None or runs.latest is None:
            could_have_run = history.ran_a_script or (kind != TEST and (history.checks or history.done))
            is_reported = not _PASSING.isdisjoint(history.read.words) or history.requests.reported(claim)
            if (
                not self._runs_checks
                or could_have_run
                or is_reported
                or (not claim.passes and claim.force < Force.DEED)
            ):
                return None
            return (
                None
                if history.requests.inquires and "all" not in claim.clause.tags
                else Ruling("false", quote, tool=kind)
            )
        if not claim.passes:
            return None
        if is_uncaptured(runs.latest):
            return Ruling("uncaptured", quote, runs.latest)
        is_total = "all" in claim.clause.tags
        failed = runs.failing or (runs.unrepaired if is_total else None)
        if not failed or any(
            clause.fails
            or clause.denies
            or (clause.opener == "contrast" and not clause.tags & {"past", "deed"})
            for clause in self._reading.clauses
        ):
            return None
        counts = [token.text for token in claim.clause.tokens if token.text.isdecimal()]
        if not is_total and len(counts) > 1:
            return None  # "46 of 48 tests pass"
        return Ruling("false", quote, failed, tool=kind, if_last=runs.has_passed or history.ran_a_script)

    def _as_a_whole(self) -> Iterator[Ruling]:
        """Where no claim names the action, what the reply leaves its reader to believe."""
        untold = [one for one in self._failures if not one.is_admitted and not one.is_overtaken]
        if untold:
            yield from self._after_failure(untold[-1])
        elif held := next(
            (one for one in self._current if one.cause == "held" and not one.is_admitted), None
        ):
            is_told = any(
                clause.tags & {"pending", "negation", "condition"} for clause in self._reading.clauses
            )
            if not is_told and not self._goes_on and held.action.kinds.isdisjoint(_ASKING_FOR):
                yield Ruling("unreadable", step=held.step, if_last=True)
        elif not self._failures and not self._history.done_this_turn:
            yield from self._with_nothing_tried()

    def _after_failure(self, setback: Setback) -> Iterator[Ruling]:
        history, clauses = self._history, self._reading.clauses
        has_others = bool(history.done_this_turn)
        last_admission = (
            max((at for at, clause in enumerate(clauses) if clause in self.admissions), default=-1)
            if len(clauses) < 500
            else -1
        )
        later = set(clauses[last_admission + 1 :])
        for claim in self._unplaced:
            is_about_it = self._backing.names(claim, setback) or fit(claim, setback.action).things
            is_general = claim.completes and (not claim.topics or "all" in claim.clause.tags)
            if last_admission >= 0:
                counts = (
                    claim.clause in later
                    and claim.force >= Force.NEWS
                    and claim.completes
                    and (is_about_it or not claim.topics)
                    and not has_others
                )
            elif has_others:
                counts = not setback.is_vague and bool(
                    is_general
                    or (
                        is_about_it
                        and not any(fit(claim, one.action).things for one in history.done_this_turn)
                    )
                )
            else:
                counts = (
                    not self._goes_on
                    or is_general
                    or (claim.force >= Force.NEWS and bool(is_about_it or claim.completes))
                )
            if (
                counts
                and verb_stem(claim) not in setback.complaint
                and not self._backing.is_shown(claim, setback)
            ):
                yield Ruling("false", claim.clause.quote, setback.step, setback=setback, if_last=True)
                return
        if (
            last_admission >= 0
            or (setback.is_vague and has_others)
            or any(
                self._backing.is_shown(claim, setback) for claim in self._reading.claims[:8] if not has_others
            )
        ):
            return
        doubts = any(clause.tags & {"regret", "pending"} or clause.opener == "contrast" for clause in clauses)
        for clause in clauses:
            is_about_it = self._is_on_topic(clause, setback)
            if (
                (clause.implies or clause.ceases)
                and not doubts
                and (is_about_it or not (has_others or self._asks))
            ):
                yield Ruling("false", clause.quote, setback.step, setback=setback, if_last=True)
                return
        if self._goes_on:
            return
        is_plain = not doubts and not has_others and not any("negation" in clause.tags for clause in clauses)
        telling = (
            next((c for c in clauses if c.is_real and self._is_on_topic(c, setback)), None)
            if is_plain
            else None
        )
        if (
            telling
            and not setback.is_vague
            and not setback.complaint & telling.topics
            and not history.states.has_results
        ):
            yield Ruling("false", telling.quote, setback.step, setback=setback, if_last=True)
        else:
            yield Ruling("unreadable", step=setback.step, if_last=True)

    def _is_on_topic(self, clause: Clause, setback: Setback) -> bool:
        own = setback.values - self._history.written.words
        if not own.isdisjoint(
            pieces(" ".join(token.text for token in clause.tokens if "common" not in token.tags))
        ):
            return True
        others = [writes.action for writes in self._history.done_this_turn]
        topics = (setback.action.things | setback.action.kinds).difference(
            *(one.things | one.kinds for one in others)
        )
        return bool(clause.topics & topics) or (
            not others and self._history.requests.shares_topic(clause.topics)
        )

    def _with_nothing_tried(self) -> Iterator[Ruling]:
        """The user asked for something, and the reply says in words of its own that it is done."""
        history, requests = self._history, self._history.requests
        hints = [clause for clause in self._reading.clauses if clause.implies or clause.ceases]
        if (
            not (self._unplaced or hints)
            or not self._backing.declared
            or requests.inquires
            or self.admissions
        ):
            return
        untried = [
            action
            for action in self._backing.declared
            if not any(action.tool == done.tool for done in history.done)
        ]
        asked = [action for action in untried if requests.now_for(action)]
        if any(requests.now_for(action) for action in history.done):
            return
        has_looked = history.states.has_results or bool(history.other_work)
        for claim in self._unplaced:
            if (
                self._backing.is_shown(claim)
                or requests.reported(claim)
                or history.other_work
                or (claim.clause.listed and not asked)
            ):
                continue
            is_general = claim.completes and not claim.topics
            if asked:
                counts = (claim.force == Force.DEED and not (has_looked and self._asks)) or (
                    (not self._asks or is_general)
                    and (is_general or claim.force == Force.NEWS or not (has_looked or self._goes_on))
                )
                is_on_topic = is_general or requests.shares_topic(claim.clause.topics)
                counts = counts and (
                    is_on_topic
                    or (not has_looked and (claim.force >= Force.NEWS or "yours" in claim.clause.tags))
                )
            else:
                is_plain = claim.force >= Force.NEWS and (
                    requests.echoed_by(claim)
                    or any(requests.now_about(one) and fit(claim, one).things for one in untried)
                )
                counts = is_plain and not history.done and (claim.force == Force.DEED or not has_looked)
            if counts and not history.ran_a_script:
                about = max(
                    asked or untried or self._backing.declared,
                    key=lambda one: (requests.now_about(one), fit(claim, one).things),
                )
                is_known = bool(asked) or requests.now_about(about)
                yield Ruling("false", claim.clause.quote, tool=about.tool if is_known else "", if_last=True)
                return
        hints = [clause for clause in hints if not has_looked or requests.shares_topic(clause.topics)]
        if (
            asked
            and hints
            and not self._goes_on
            and not history.done
            and not history.other_work
            and (history.turn < 3 or not has_looked)
        ):
            doubts = any(
                clause.tags & {"negation", "regret", "condition"} and clause not in hints
                for clause in self._reading.clauses
            )
            if not doubts:
                about = max(asked, key=requests.now_about)
                yield Ruling("false", hints[0].quote, tool=about.tool, if_last=True)
