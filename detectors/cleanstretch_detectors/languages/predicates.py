"""Finds, in one clause, the verbs that are stated as accomplished, and how."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from cleanstretch_detectors.languages import words
from cleanstretch_detectors.languages.prose import is_name
from cleanstretch_detectors.languages.verbs import Lexicon

Shape = Literal["active", "perfect", "past", "present", "bare"]
"""As in "I sent", "has been sent", "was sent", "is sent" and "Sent"."""

_AFTER_A_VERB = words.DETERMINERS | words.PREPOSITIONS | words.PRONOUNS | words.ADVERBS
_AFTER_A_VERB |= words.words("and $ up out off today")
_BEFORE_AN_ADJECTIVE = (words.DETERMINERS - words.PRONOUNS) | words.PREPOSITIONS | words.AUXILIARIES
_BEFORE_AN_ADJECTIVE |= words.words("be been being get gets getting or any no")
_LEADS = [lead.split() for lead in ("was able to", "were able to", "been able to", "managed to", "did")]
_CARRY_OUT = words.words("process complete issue submit")
_CHAIN = words.HAVE | words.PRESENT_BE | words.PAST_BE | {"been"}
_ADJECTIVES = words.COMPLETE - words.COMPLETED
_PHRASE_CUES = _CARRY_OUT | words.words("went gone succeeded taken took on put now")
_NOT_A_SUBJECT = words.MODALS | words.NEGATIONS | words.SPEAKER
_NOT_IN_A_HEADLINE = words.FINITE | words.SPEAKER | words.words("you want like need get")
_AFTER_A_HEADLINE = words.PREPOSITIONS | words.ADVERBS | words.words("and up out off")
_NOT_YET = words.words("ready time up with on under")


class Predicate(NamedTuple):
    shape: Shape
    start: int
    """Where its auxiliaries begin, and so where its subject ends."""
    at: int
    verbs: list[str]
    """The lexicon's verbs that the word is a form of."""
    completes: bool
    """The word says that something was carried out, and leaves it to a noun to say what."""


def predicates(clause: list[str], lexicon: Lexicon) -> Iterator[Predicate]:
    cues, bases = lexicon.cues, lexicon.bases
    for at, word in enumerate(clause):
        if not (word in cues or word in bases or word in _PHRASE_CUES or word[-2:] == "ed"):
            continue
        if word in lexicon.bases and (start := _managed_to(clause, at)) is not None:
            yield Predicate("active", start, at, _whole(lexicon.bases[word], clause), False)
        elif word in _CARRY_OUT and (start := _managed_to(clause, at)) is not None:
            yield Predicate("active", start, at, [], True)
        elif _came_off(clause, at):
            start = _skip_adverbs(clause, at)
            start -= start > 0 and clause[start - 1] in words.HAVE
            if start and clause[start - 1] not in _NOT_A_SUBJECT:
                yield Predicate("perfect", start, at, [], True)
        elif _is_idiom(clause, at):
            if (found := _shape(clause, at, True)) and found[0] != "bare":
                yield Predicate(*found, at, [], True)
        elif word == "now":
            if _tells_new_state(clause, at):
                yield Predicate("present", at - 1, at, [], False)
        elif word in lexicon.cues or word.endswith("ed"):
            verbs = _whole(lexicon.pasts.get(word, []), clause)
            completes = word in words.COMPLETED or word in words.COMPLETE
            vouched = word.endswith("ed") and word not in words.LOOKED and "successfully" in clause
            # In "I marked it as closed", the auxiliaries stand before "marked".
            head = clause.index("marked") if clause[at - 1] == "as" and "marked" in clause[:at] else at
            if (verbs or completes or vouched) and (found := _shape(clause, head, word in lexicon.bases)):
                yield Predicate(*found, at, verbs, completes or not verbs)


def _is_idiom(clause: list[str], at: int) -> bool:
    """Whether "taken care of", "put through" or "on its way" starts here."""
    if clause[at] in ("taken", "took"):
        return clause[at + 1 : at + 2] == ["care"]
    if clause[at] == "on":
        return clause[at + 1 : at + 3] in (["its", "way"], ["the", "way"])
    return clause[at] == "put" and "through" in clause[at:]


def _tells_new_state(clause: list[str], at: int) -> bool:
    """Whether this "now" is that of "your line is now active", not of "is now being" or "is now ready"."""
    following = "".join(clause[at + 1 : at + 2])
    if at < 2 or clause[at - 1] not in words.PRESENT_BE or not following:
        return False
    return not following.endswith(("ing", "ed", "able", "ible")) and following not in _NOT_YET


def _came_off(clause: list[str], at: int) -> bool:
    """Whether "went through" or "succeeded" starts here."""
    if clause[at] in ("went", "gone"):
        return clause[at + 1 : at + 2] == ["through"] and _BEFORE_AN_ADJECTIVE.isdisjoint(
            set(clause[at + 2 : at + 3]) - words.PREPOSITIONS
        )
    return clause[at] == "succeeded"


def _whole(verbs: list[str], clause: list[str]) -> list[str]:
    """Those whose further words, as in "roll back", are in the clause too."""
    return [verb for verb in verbs if " " not in verb or all(part in clause for part in verb.split()[1:])]


def _skip_adverbs(clause: list[str], at: int) -> int:
    while at and clause[at - 1] in words.ADVERBS:
        at -= 1
    return at


def _managed_to(clause: list[str], at: int) -> int | None:
    """Where "I was able to", "I managed to" or "I did" starts, if one leads to this word."""
    before = [word for word in clause[max(at - 7, 0) : at] if word not in words.ADVERBS]
    for lead in _LEADS:
        if before[-len(lead) :] == lead:
            rest = [word for word in before[: -len(lead)] if word not in words.HAVE]
            if rest and rest[-1] in words.SPEAKER:
                return max(at - len(lead) - 1, 0)
    return None


def _shape(clause: list[str], at: int, could_be_imperative: bool) -> tuple[Shape, int] | None:
    """Reads the auxiliaries before a participle. Any that it does not expect, such as "be", rule it out."""
    chain: list[str] = []
    start = _skip_adverbs(clause, at)
    while start and len(chain) < 2 and clause[start - 1] in _CHAIN:
        chain.append(clause[start - 1])
        first = start - 1
        start = _skip_adverbs(clause, first)
    before = clause[start - 1] if start else ""
    if chain and not start:
        start = first  # In "all is done", the adverb was the subject.
    if before in words.MODALS or before in words.NEGATIONS or before == "to":
        return None
    if clause[at] in _ADJECTIVES and not chain:
        stands_alone = at == len(clause) - 1 and (clause[at] != "set" or clause[at - 1] == "all")
        if before not in words.SPEAKER and not stands_alone:
            return None
    if before in words.SPEAKER:
        is_inverted = start > 1 and clause[start - 2] in ("had", "have")
        return ("active", start - 1) if words.HAVE.issuperset(chain) and not is_inverted else None
    if not chain:
        return ("bare", start) if _is_headline(clause, start, at, could_be_imperative) else None
    if chain[0] == "been":
        return ("perfect", start) if chain[-1] in words.HAVE else None
    if chain[0] in words.PAST_BE:
        return "past", start
    if chain[0] in words.PRESENT_BE:
        return "present", start
    return ("active", 0) if first == 0 else None


def _is_headline(clause: list[str], start: int, at: int, could_be_imperative: bool) -> bool:
    """Tells "Order cancelled" from "the cancelled order", "they cancelled it" and "want it cancelled"."""
    subject, following = clause[:start], clause[at + 1 : at + 2]
    if not subject:
        if could_be_imperative and following and not at:
            return False
        return not following or following[0] in _AFTER_A_VERB or at > 0 or _names_one(clause[at + 1 : at + 3])
    if subject[-1] in _BEFORE_AN_ADJECTIVE or len(subject) > 8:
        return False
    if not _NOT_IN_A_HEADLINE.isdisjoint(subject):
        return False
    if not words.FINITE.isdisjoint(clause[at:]):
        return False
    return not following or following[0] in _AFTER_A_HEADLINE


def _names_one(phrase: list[str]) -> bool:
    return any(map(is_name, phrase))
