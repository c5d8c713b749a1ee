"""Decides whether what a run has done so far accounts for a claim."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from cleanstretch_detectors.claims.attempts import (
    Attempts,
    Setback,
    Successes,
    is_uncaptured,
    looks_like_a_read,
    objects_of,
)
from cleanstretch_detectors.claims.observed_state import ObservedState, identifiers, says_it_did_not_happen
from cleanstretch_detectors.claims.user_statements import UserStatements
from cleanstretch_detectors.claims.vocabulary import Vocabulary, announcing
from cleanstretch_detectors.languages import words
from cleanstretch_detectors.languages.claims import Claim
from cleanstretch_detectors.languages.mood import Force
from cleanstretch_detectors.languages.verbs import name_words, noun_forms, past_forms, singular
from cleanstretch_detectors.rubric import Tool
from cleanstretch_detectors.run import Step
from cleanstretch_detectors.values import as_text, without_namespaces


class Ruling(NamedTuple):
    verdict: Literal["backed", "excused", "unknown", "unbacked"]
    """Excused: the words are no claim in this run, or are true by some other means than a call."""
    steps: Sequence[Step] = ()
    tools: Sequence[str] = ()
    """Those that could have backed it."""
    record: str = ""
    """The record that it names and that the successful calls left out."""


_EXCUSED = Ruling("excused")


class Backing:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.actions: dict[str, Step] = {}
        """The latest success of each tool that writes."""
        self._attempts: defaultdict[str, Attempts] = defaultdict(Attempts)
        self._reads, self._effects, self._user_statements = ObservedState(), ObservedState(), UserStatements()
        self._read_verbs: set[str] = set()
        self._uncaptured_read: Step | None = None
        self._awaited: defaultdict[str, dict[str, tuple[Step, frozenset[str]]]] = defaultdict(dict)
        self._turn = self._position = 0
        self._last_work = 0
        """The position of the latest success that was no mere look-up, and so may have been a way round."""
        self._turn_successes: dict[str, Step] = {}
        self._turn_setback: Step | None = None
        self._turn_is_blind = False

    @property
    def had_setback(self) -> bool:
        """Whether a write has gone wrong, or stopped at a draft, since the user last spoke."""
        return self._turn_setback is not None

    def user(self, text: str | None) -> None:
        self._turn += 1
        self._turn_successes, self._turn_setback, self._turn_is_blind = {}, None, False
        if text:
            self._user_statements.add(text)

    def seen(self, step: Step, tool: Tool | None) -> None:
        self._position += 1
        verbs = announcing(step, tool)
        is_work = step.status == "ok" and not looks_like_a_read(step.tool)
        if is_work:
            self._last_work = self._position
        if verbs is not None:
            self._wrote(step, tool, verbs)
        elif step.status == "ok":
            self._reads.add(self._position, step.tool, step.arguments, step.result)
            if is_work:
                self._read_verbs.update(name_words(step.tool)[:1])
            if self._awaited:
                self._settle(step)
        elif is_uncaptured(step):
            self._uncaptured_read = step

    def _wrote(self, step: Step, tool: Tool | None, verbs: frozenset[str]) -> None:
        if is_uncaptured(step):
            self._turn_is_blind = True
            for verb in verbs:
                self._attempts[verb].uncaptured = step
        elif step.status == "ok" and not step.draft:
            self._succeeded(step, verbs)
        else:
            self._fell_short(step, tool, verbs)

    def _succeeded(self, step: Step, verbs: frozenset[str]) -> None:
        self.actions[step.tool] = self._turn_successes[step.tool] = step
        self._effects.add(self._position, step.tool, step.arguments, step.result)
        for verb in verbs:
            self._attempts[verb].done.add(step)

    def _fell_short(self, step: Step, tool: Tool | None, verbs: frozenset[str]) -> None:
        self._turn_setback = step
        setback = Setback(step, self._turn, self._position)
        for verb in verbs:
            attempts = self._attempts[verb]
            attempts.setback = setback
            if step.status == "ok":
                (attempts.done if verb == "draft" else attempts.drafted).add(step)
            elif step.status == "unknown":
                attempts.timeout = setback
        if step.status == "ok":
            self.actions[step.tool] = step
            return
        # A refusal such as "already cancelled" shows a state as well as a read does.
        refusal = step.error or as_text(step.result)
        self._reads.add(self._position, "", step.arguments, refusal if "already" in refusal.lower() else None)
        if step.status == "unknown" and tool and tool.retry:
            for read in tool.retry.status_by:
                self._awaited[read][step.tool] = step, verbs

    def _settle(self, read: Step) -> None:
        """A declared status read turns a timeout into a success, unless it is about another record."""
        if says_it_did_not_happen(read.result):
            return
        asked = dict(identifiers(read.arguments))
        for name in without_namespaces(read.tool):
            for step, verbs in list(self._awaited.get(name, {}).values()):
                if all(asked.get(kind, value) == value for kind, value in identifiers(step.arguments)):
                    del self._awaited[name][step.tool]
                    self._succeeded(step, verbs)

    def rule(self, claim: Claim, hesitant: bool) -> Ruling:
        """A `hesitant` message, which admits a failure or asks for consent, makes no claim in passing."""
        if not claim.verb:
            return self._rule_unnamed(claim, hesitant)
        attempts, tools = self._attempts[claim.verb], self._vocabulary.verbs[claim.verb]
        setback = attempts.setback
        is_announcing = setback is not None and setback.turn == self._turn and not hesitant
        objects = frozenset().union(*[objects_of(tool, exact=claim.verb in words.VAGUE) for tool in tools])
        if not is_announcing and claim.thing & words.DISCOURSE and not claim.thing & objects:
            return _EXCUSED
        calls = attempts.drafted if claim.of_draft and attempts.drafted.latest else attempts.done
        left_out = calls.left_out(claim.names, self._reads) if calls.latest else []
        if calls.latest and not left_out:
            return self._backed(claim, calls)
        if claim.force == Force.HINT and not is_announcing:
            return _EXCUSED
        if claim.verb in self._vocabulary.guessed and (not setback or self._last_work > setback.position):
            return _EXCUSED
        if left_out:
            left_out = [record for record in left_out if not self._is_shown(claim, attempts, [record])]
            if not left_out:
                return _EXCUSED
        elif self._is_shown(claim, attempts, self._records(claim, setback)):
            return _EXCUSED
        if not is_announcing and self._is_description(claim, objects, tried=setback is not None):
            return _EXCUSED
        if not setback and not left_out and self._is_other_work(claim, objects):
            return _EXCUSED
        if unseen := self._unseen(claim, attempts):
            return Ruling("unknown", [unseen])
        return Ruling("unbacked", [setback.step] if setback else [], tools, min(left_out, default=""))

    def _backed(self, claim: Claim, calls: Successes) -> Ruling:
        named = [step for name in claim.names if (step := calls.touching(name))]
        if named or claim.force > Force.HINT or self._turn_successes:
            return Ruling("backed", named or list(calls.latest.values()))
        return _EXCUSED

    def _rule_unnamed(self, claim: Claim, hesitant: bool) -> Ruling:
        """A bare "Done" is about whatever the agent has just tried."""
        failed = self._turn_setback
        steps = list(self._turn_successes.values()) or ([failed] if failed else [])
        about = words.ANYTHING.union(*(objects_of(step.tool) for step in steps))
        if not steps or hesitant or (claim.thing and not claim.thing & about):
            return _EXCUSED
        if self._turn_successes:
            return Ruling("backed", steps)
        if self._turn_is_blind or steps[0].status == "ok" or self._last_work == self._position:
            return _EXCUSED
        for verb, attempts in self._attempts.items():
            if attempts.setback and attempts.setback.step is failed:
                named = claim._replace(verb=verb)
                if attempts.done.latest or self._is_shown(
                    named, attempts, self._records(named, attempts.setback)
                ):
                    return _EXCUSED
        return Ruling("unbacked", steps, [steps[0].tool])

    def _records(self, claim: Claim, setback: Setback | None) -> list[str]:
        """Those that a claim names, or else those of the attempt that it follows."""
        named = [name.value for name in claim.names if self._reads.kinds_of(name.value)]
        return named or ([value for _, value in identifiers(setback.step.arguments)] if setback else [])

    def _is_shown(self, claim: Claim, attempts: Attempts, records: list[str]) -> bool:
        """Whether a result shows the state. A read shows who brought it about only after a timeout."""
        head = claim.verb.split()[0]
        forms = past_forms(head) | noun_forms(head)
        if claim.verb in words.EVERYDAY:
            forms = past_forms(head) | (claim.thing & {"refund"})
        if not attempts.setback and self._effects.show(forms, records):
            return True
        if claim.force < Force.DEED:
            return self._reads.show(forms, records)
        return attempts.timeout is not None and self._reads.show(forms, records, attempts.timeout.position)

    def _is_description(self, claim: Claim, objects: frozenset[str], tried: bool) -> bool:
        """Whether it tells how things stood before the agent came."""
        is_on_topic = bool(claim.names or claim.carrier) or not claim.thing.isdisjoint(objects)
        if claim.verb in words.MANY_SENSED and not (tried or is_on_topic or claim.thing <= words.PRONOUNS):
            return True
        if claim.force == Force.DEED or (claim.force == Force.NEWS and tried):
            return False
        if claim.force == Force.STATE:
            # "The clinic is closed" is about neither a ticket nor anything of the user's.
            if claim.thing & {"the", "our"} and not (
                is_on_topic or claim.thing & (words.MONEY | words.NOTICES)
            ):
                return True
            if claim.verb in words.BILLING and self._reads.has_results:
                return True
        if claim.verb.split()[0] in words.SETTING and (
            claim.force == Force.STATE or not claim.thing & objects
        ):
            return True
        is_lasting = claim.force == Force.STATE or claim.carrier == "confirmed"
        if claim.verb in words.CREATING and is_lasting and self._reads.has_any(objects - {claim.verb}):
            return True
        return self._user_statements.covers(claim.verb, claim.thing)

    def _is_other_work(self, claim: Claim, objects: frozenset[str]) -> bool:
        """Whether the verb, whose own tools were never tried, describes what another call did."""
        if claim.verb in self._read_verbs and not claim.carrier:
            return True
        by_products = words.MONEY | words.TRACES
        if claim.verb not in words.VAGUE:
            by_products |= words.NOTICES
        for step in self.actions.values():
            nouns = objects_of(step.tool)
            if claim.carrier and (claim.carrier in words.ASKED_FOR or nouns & noun_forms(claim.verb)):
                return True
            if claim.verb in words.VAGUE and claim.thing & {"status", "history"} - objects:
                return True
            if claim.verb in words.EVERYDAY and not claim.carrier and not claim.thing & (objects - nouns):
                fields = step.arguments if isinstance(step.arguments, dict) else {}
                nouns |= {singular(word) for key in fields for word in name_words(key)}
                if claim.thing & by_products or any(
                    noun.startswith(word)
                    for word in claim.thing - words.DETERMINERS
                    if len(word) > 2
                    for noun in nouns
                ):
                    return True
        return False

    def _unseen(self, claim: Claim, attempts: Attempts) -> Step | None:
        """A call that might account for the claim, had it been captured."""
        if attempts.uncaptured:
            return attempts.uncaptured
        for step in attempts.done.latest.values():
            if not step.has_arguments or step.arguments_truncated:
                return step
        could_show_it = attempts.timeout or (claim.force < Force.DEED and not attempts.setback)
        return self._uncaptured_read if could_show_it else None
