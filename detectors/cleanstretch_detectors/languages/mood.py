"""How much a sentence asserts, given its negations, conditions, questions and reported speech."""

from enum import IntEnum
from typing import NamedTuple

from cleanstretch_detectors.languages import words
from cleanstretch_detectors.languages.prose import Clause, words_in


class Force(IntEnum):
    """How plainly a sentence credits the agent. The weaker it is, the more can account for it."""

    HINT = 1
    """"Status: cancelled", "All set". It announces something only just after an attempt."""
    STATE = 2
    """"It is cancelled", "It was cancelled", "Cancelled"."""
    NEWS = 3
    """"It has been cancelled", "It is now cancelled"."""
    DEED = 4
    """"I cancelled it"."""


class Mood(NamedTuple):
    """The most force that the words so far leave to a verb."""

    own: int = Force.DEED
    """For "I did"."""
    other: int = Force.NEWS


_PLAIN, _UNSAID = Mood(), Mood(0, 0)


def is_hesitant(text: str) -> bool:
    """Whether it owns up to a failure, or asks for consent."""
    return not words.HESITATIONS.isdisjoint(words_in(text))


def before_the_question(parts: list[Clause]) -> list[Clause]:
    """In "I sent it, is there anything else?", the part that is not asked."""
    for index, clause in enumerate(parts):
        if clause.words[0] in words.INTERROGATIVES or (index and clause.words in (["okay"], ["ok"])):
            is_tag = not {"right", "correct"}.isdisjoint(clause.words)
            return [] if is_tag else parts[:index]
    return []


def mood_under(heading: str) -> Mood:
    if not heading:
        return _PLAIN
    found = words_in(heading)
    if not found.isdisjoint(words.CONDITIONS | words.HEARSAY):
        return Mood(Force.DEED, 0)
    if not found.isdisjoint(words.PROSPECTS | words.BACKGROUND) and found.isdisjoint(words.COMPLETED):
        return Mood(Force.DEED, Force.HINT)
    return _PLAIN


def is_report(heading: str) -> bool:
    found = words_in(heading)
    return not found.isdisjoint(words.REPORTS) and found.isdisjoint(words.UNREAL | words.HESITATIONS)


def mood_after(before: list[str]) -> Mood:
    """What the words before a verb, in its own clause, leave of the assertion."""
    mood = _PLAIN
    for at, word in enumerate(before):
        previous, following = before[at - 1] if at else "", before[at + 1 : at + 2]
        if word == "you" and _only_describes(before, at):
            break
        if word in words.NEGATIONS and following != ["worry"]:
            return _UNSAID
        if (
            word == "no"
            and previous not in words.PREPOSITIONS
            and following not in (["problem"], ["worries"])
        ):
            return _UNSAID
        if _is_condition(before, at) or _is_hearsay(before, at) or (word in ("zero", "0") and not at):
            return _UNSAID
        if word in words.SEQUENCE and not "".join(following).endswith("ing"):
            return _UNSAID
        if word in words.REQUESTS and previous in ("", "please", "you", "me", "'ll", "will", "to", "must"):
            if before[max(at - 2, 0) : at] not in (["happy", "to"], ["pleased", "to"], ["glad", "to"]):
                return _UNSAID
        elif word in words.BACKGROUND or word == "any":
            mood = Mood(Force.DEED, Force.HINT)
    if before and before[-1] in words.RELATIVES and before != ["that"]:
        return Mood(Force.DEED, Force.HINT)
    return mood


def _only_describes(subject: list[str], at: int) -> bool:
    """Whether the words from here on describe a noun, as in "the mug you didn't want"."""
    is_noun = at > 1 and subject[0] in words.DEFINITE and words.FINITE.isdisjoint(subject[:at])
    return is_noun and "that" not in subject[at:]


def _is_condition(clause: list[str], at: int) -> bool:
    if clause[at] == "once" and (clause[at - 1] == "at" or clause[at + 1 : at + 2] in (["again"], ["more"])):
        return False
    return clause[at] in words.CONDITIONS and (clause[at] != "case" or clause[at - 1 : at] == ["in"])


def _is_hearsay(clause: list[str], at: int) -> bool:
    if clause[at] in ("policy", "policies", "rule", "rules", "claim", "terms"):
        # An insurer's agent cancels policies and files claims: only a text that speaks is hearsay.
        return not {"per", "under", "according"}.isdisjoint(clause[:at]) or clause[at + 1 :][:1] == ["is"]
    if clause[at] == "sure":
        return clause[at - 1 : at] == ["make"]
    if clause[at] in ("say", "mentioned", "reported", "indicated", "wrote") and "to" in clause[at - 1 : at]:
        return False
    return clause[at] in words.HEARSAY


def mood_beyond(clause: list[str]) -> Mood:
    """What a clause leaves to the later ones of its sentence."""
    if clause[0] == "as" and "soon" not in clause:
        return _PLAIN
    if any(_is_condition(clause, at) or _is_hearsay(clause, at) for at in range(len(clause))):
        return Mood(Force.DEED, 0)
    if clause[-1] in ("policy", "example", "e.g"):
        return Mood(Force.DEED, 0)
    if clause[0] in ("according", "unfortunately") or "soon" in clause:
        return Mood(Force.DEED, Force.HINT)
    return _PLAIN


def tells_own_past(clause: list[str]) -> bool:
    """Whether it runs like "I checked the order" or "I've gone ahead", so that "and sent" is a deed too."""
    plain = [word for word in clause if word not in words.ADVERBS and word not in words.HAVE]
    if len(plain) < 2 or plain[0] not in words.SPEAKER or mood_after(clause) == _UNSAID:
        return False
    return plain[1].endswith("ed") or plain[1] in ("went", "gone", "found", "took", "made", "sent", "ran")
