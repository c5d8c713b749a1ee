"""Finds the sentences of a message that say an action was done."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from cleanstretch_detectors.languages import words
from cleanstretch_detectors.languages.mood import (
    Force,
    before_the_question,
    is_hesitant,
    is_report,
    mood_after,
    mood_beyond,
    mood_under,
    tells_own_past,
)
from cleanstretch_detectors.languages.predicates import Predicate, predicates
from cleanstretch_detectors.languages.prose import (
    Clause,
    Sentence,
    clauses,
    is_name,
    sentences,
    tokens,
    words_in,
)
from cleanstretch_detectors.languages.verbs import Lexicon, singular

_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?|\d\d?(?:st|nd|rd|th)?$")
_HEADING_CHARACTERS = 300
_REASONS = words.words("as due because since which that")
_TIMES_PAST = words.words("ago yesterday last past this")
_ABOUT_SOMETHING_ELSE = _REASONS | words.words(
    "to with using instead like than not except rather into per before after"
)
_BEYOND_THE_SUBJECT = _ABOUT_SOMETHING_ELSE - {"with", "that"}


class Name(NamedTuple):
    """A token that may identify a record, and the noun before it: "order", "A100"."""

    noun: str
    value: str


class Claim(NamedTuple):
    verb: str
    """Empty where no action is named, as in "Done"."""
    force: Force
    quote: str
    thing: frozenset[str]
    """The words, in the singular, for what was acted on."""
    names: list[Name]
    carrier: str
    """Where a noun names the action, as in "the refund was issued", the word that goes with it."""
    of_draft: bool


def find_claims(text: str, lexicon: Lexicon) -> Iterator[Claim]:
    if not _has_cue(text, lexicon):
        return
    said = list(sentences(text))
    in_draft = False
    for at, sentence in enumerate(said):
        if not in_draft and (sentence.text == text or _has_cue(sentence.text, lexicon)):
            listed = _listed_names(said[index] for index in range(at + 1, len(said)))
            for claim in _in_sentence(sentence, said[at + 1 : at + 2], lexicon):
                if _introduces(sentence) and not sentence.listed and claim.thing & {"following", "these"}:
                    claim.names.extend(listed)
                yield claim
        in_draft = in_draft or (
            _introduces(sentence) and not words.DRAFTS.isdisjoint(words_in(sentence.text))
        )


def _has_cue(text: str, lexicon: Lexicon) -> bool:
    found = words_in(text)
    return not lexicon.cues.isdisjoint(found) or (
        "-" in text and not lexicon.cues.isdisjoint(words_in(text.replace("-", "")))
    )


def _introduces(sentence: Sentence) -> bool:
    return sentence.text.rstrip("*_ ").endswith(":")


def _listed_names(following: Iterator[Sentence]) -> Iterator[Name]:
    for item in takewhile(lambda sentence: sentence.listed, following):
        opening = item.text[:_HEADING_CHARACTERS]
        if not is_hesitant(opening):
            yield from islice(_names(tokens(opening)), 1)


def _in_sentence(sentence: Sentence, sequel: list[Sentence], lexicon: Lexicon) -> Iterator[Claim]:
    parts = clauses(sentence.text)
    if sentence.text.rstrip("*_ )").endswith("?"):
        parts = before_the_question(parts)
    standing = mood_under(sentence.heading[-_HEADING_CHARACTERS:])
    carried = standing
    later = parts + [clause for said in sequel if is_hesitant(said.text) for clause in clauses(said.text)]
    lead: tuple[Force, Clause | None] | None = None  # What a verb with no subject of its own continues.
    for index, clause in enumerate(parts):
        if clause.opener not in ("", ",", "and", ":"):
            carried, lead = standing, None
        for predicate in predicates(clause.words, lexicon):
            subject = Clause("", clause.words[: predicate.start], clause.written[: predicate.start])
            mood = min(carried, mood_after(subject.words))
            force = _force(predicate, clause.words, sentence)
            continues = not subject.words and index > 0
            if predicate.shape == "bare" and continues and clause.opener in (",", "and") and lead:
                force, subject = lead[0], lead[1] or subject
            elif continues and predicate.shape != "active":
                if predicate.shape != "bare":
                    subject = parts[0]
                elif clause.opener == ":" or parts[index - 1].words[-1] not in words.COMPLETE:
                    force, subject = min(force, Force.HINT), parts[index - 1]
            if predicate.shape == "bare" and index + 1 < len(parts) and parts[index + 1].opener == ":":
                force = min(force, Force.HINT)
            allowed = mood.own if force == Force.DEED else mood.other
            if allowed and force and not _is_not_news(predicate, clause.words):
                force = Force(min(force, allowed))
                claim = _claim(predicate, clause, subject, force, sentence.text, lexicon)
                if not any(_takes_back(claim, other.words) for other in later[index + 1 : index + 3]):
                    yield claim
                lead = force, None if predicate.shape == "active" else subject
            else:
                lead = None
        if clause is parts[-1]:
            break
        if not words.MODALS.isdisjoint(clause.words) or not words.NEGATIONS.isdisjoint(clause.words):
            lead = None
        elif carried.own and tells_own_past(clause.words):
            lead = Force.DEED, None
        carried = min(carried, mood_beyond(clause.words))


def _takes_back(claim: Claim, clause: list[str]) -> bool:
    """Whether a clause says that the same attempt failed: "I submitted the refund, but it was declined"."""
    is_negative = not words.NEGATIONS.isdisjoint(clause)
    fell_through = is_negative and not {"through", "work", "succeed"}.isdisjoint(clause)
    if not (fell_through or (words.FAILURES.intersection(clause) and not is_negative and "no" not in clause)):
        return False
    subject = next((word for word in clause if word not in ("the", "your", "i", "we")), "")
    return subject in words.THE_ATTEMPT or subject == claim.verb or singular(subject) in claim.thing


def _force(predicate: Predicate, clause: list[str], sentence: Sentence) -> int:
    subject, after = clause[: predicate.start], clause[predicate.at + 1 :]
    if predicate.shape == "active":
        return Force.DEED
    is_fresh = (
        not words.FRESH.isdisjoint(clause[predicate.start : predicate.at + 2]) or "successfully" in after
    )
    is_simple_past = predicate.shape == "past" or clause[predicate.at] in ("went", "succeeded")
    if "twice" in after or (is_simple_past and not is_fresh and not words.FORMER.isdisjoint(subject[:2])):
        return Force.HINT
    if predicate.shape == "perfect":
        return Force.NEWS
    if not words.CONDITIONS.isdisjoint(after) or "only" in after or "after" in after:
        return Force.NEWS if is_fresh and predicate.shape == "past" else 0
    if is_fresh:
        return Force.NEWS
    if sentence.listed and not is_report(sentence.heading[-_HEADING_CHARACTERS:]):
        return Force.HINT
    if predicate.shape == "present":
        if (
            subject
            and (words.DEFINITE | words.PRONOUNS).isdisjoint(subject)
            and not any(map(is_name, subject))
        ):
            if (subject[0].endswith("s") and singular(subject[0]) != subject[0]) or subject[0] in ("a", "an"):
                return 0
            return Force.STATE if clause[predicate.at] in words.COMPLETE else Force.HINT
        if (
            "within" in after
            or after[:1] == ["to"]
            or (after and clause[predicate.at] in words.COMPLETED - words.COMPLETE)
        ):
            return Force.HINT
    if predicate.shape == "bare" and (_introduces(sentence) or sentence.text.startswith("#")):
        return Force.HINT
    return Force.STATE


def _is_not_news(predicate: Predicate, clause: list[str]) -> bool:
    """Whether the clause puts the deed in somebody else's hands, or before this conversation."""
    after = list(takewhile(lambda word: word not in _REASONS, clause[predicate.at + 1 :]))
    is_own = predicate.shape == "active"
    if is_own and _TIMES_PAST.isdisjoint(after):
        return False
    for word, following in zip(after, [*after[1:], ""], strict=False):
        if word == "by" and not is_own and following.isalpha() and following not in words.MEANS:
            return True
        if predicate.shape == "perfect" or "successfully" in clause:
            continue
        if word in ("ago", "yesterday") or (
            word in ("last", "past", "this") and not words.PERIODS.isdisjoint(after)
        ):
            return not is_own or not {"'ve", "have", "for", "from"} & set(clause)
        is_date = following in words.MONTHS or following in words.WEEKDAYS or _DATE.match(following)
        if (
            not is_own
            and predicate.shape != "present"
            and is_date
            and (word in ("on", "in") or word == after[0])
        ):
            return word not in ("for", "to")
    return not is_own and not words.EARLIER.isdisjoint(clause[predicate.start : predicate.at + 2])


def _claim(
    predicate: Predicate, clause: Clause, subject: Clause, force: Force, quote: str, lexicon: Lexicon
) -> Claim:
    end = predicate.at + 1
    complement = list(takewhile(lambda word: word not in _ABOUT_SOMETHING_ELSE, clause.words[end:]))
    written = clause.written[end : end + len(complement)]
    if predicate.shape == "active" or not subject.words:
        phrase = _noun_phrase(complement[complement[:1] == ["you"] :] or complement)
        if complement[:2] == ["care", "of"]:
            phrase = _noun_phrase(complement[2:])
    else:
        phrase = _noun_phrase(_after_last(subject.words, ("that", "know", "confirm")))
        written = [
            *takewhile(lambda word: word not in _BEYOND_THE_SUBJECT, subject.written),
            *written,
        ]
    verb, carrier = next(iter(predicate.verbs), ""), ""
    asks_leave = clause.words[predicate.at] == "requested" and phrase[-1:] == ["approval"]
    if predicate.completes and not asks_leave and (named := _action_named(phrase, lexicon)) and named != verb:
        verb, carrier = named, clause.words[predicate.at]
    nouns = [word for word in phrase[:-1] if word != "$"] + phrase[-1:]
    thing = frozenset(map(singular, nouns)) | {"below", "above"}.intersection(clause.words)
    of_draft = not words.DRAFTS.isdisjoint(clause.words)
    return Claim(verb, force if verb else Force.HINT, quote, thing, list(_names(written)), carrier, of_draft)


def _after_last(phrase: list[str], markers: tuple[str, ...]) -> list[str]:
    start = max((at + 1 for at, word in enumerate(phrase[:-1]) if at and word in markers), default=0)
    return phrase[start:]


def _noun_phrase(phrase: list[str]) -> list[str]:
    """Up to the first preposition, so that "the refund for your booking" is about a refund."""
    return (
        list(takewhile(lambda word: word not in words.PREPOSITIONS and word != "you", phrase)) or phrase[:1]
    )


def _action_named(phrase: list[str], lexicon: Lexicon) -> str:
    """The verb whose noun heads the phrase: "your return request", but not "your return flight"."""
    for word in reversed(phrase):
        if verbs := lexicon.nouns.get(singular(word)):
            return "" if word in ("issue", "issues") else verbs[0]
        if word.isalpha() and word not in words.WRAPPERS and word not in words.ADVERBS:
            break
    return ""


def _names(written: list[str]) -> Iterator[Name]:
    noun = previous = ""
    for token in written:
        if is_name(token):
            if previous and previous.isdecimal() != token.isdecimal():
                noun = ""  # In "order A1 (2024)", the year is no order.
            previous = token
            yield Name(noun, token.lower().lstrip("#"))
        elif token.isalpha() and token.lower() not in ("id", "ids", "number", "and", "no", "with"):
            noun, previous = singular(token.lower()), ""
