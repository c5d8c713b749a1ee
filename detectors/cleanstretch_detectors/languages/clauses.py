"""Cuts a sentence into segments, and finds in each the verbs that are stated as accomplished."""

from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from cleanstretch_detectors.languages.language import ACTION, NO_TAGS, Language, Tags, Token
from cleanstretch_detectors.languages.prose import is_name

_SEGMENT_TOKENS = 60
_STOPS = {
    **dict.fromkeys(",、()", ","),
    **dict.fromkeys(":|→", ":"),
    **dict.fromkeys([";", "—", "\u2013", "-", "--", "¿"], ";"),
}
_JOINS = frozenset({"and", "contrast", "reason", "thus"})
_AUXILIARIES = frozenset({"speaker", "perfect", "copula", "auxiliary", "modal", "plan", "managed"})
ANNOUNCING = frozenset({"past", "deed", "happened", "done", "managed", "tick"})
"""A sentence with none of these tags claims nothing, unless its language has no spaces."""
_VERBAL = _AUXILIARIES | ANNOUNCING | {"negation", "failure", "condition", "implied", "hearsay", "need"}
UNSAID = frozenset({"negation", "modal", "plan", "condition", "hearsay"})
"""What takes the assertion out of the words that follow."""


class Force(IntEnum):
    """How plainly a sentence credits the agent. The weaker it is, the more can account for it."""

    HINT = 1
    """"Status: cancelled", "I see that it is cancelled", a tick."""
    STATE = 2
    """"It is cancelled", "It was cancelled", "Cancelled"."""
    NEWS = 3
    """"It has been cancelled", "It is now cancelled"."""
    DEED = 4
    """"I cancelled it"."""


class Segment(Struct, frozen=True, gc=False):
    opener: str
    """Empty for a sentence's first. Otherwise ",", ":", ";", "and", "contrast", "reason" or "thus"."""
    tokens: list[Token]
    tags: Tags

    @property
    def has_verb(self) -> bool:
        return not _VERBAL.isdisjoint(self.tags) or ("pending" in self.tags and len(self.tokens) <= 3)


class Predicate(Struct, frozen=True, gc=False):
    force: Force
    verb: Token
    is_bare: bool = False
    """It has no subject or auxiliary, and so may go on from the verb before it."""


def _with_asides_last(tokens: list[Token]) -> list[Token]:
    """So that brackets do not part a subject from its verb."""
    kept: list[Token] = []
    asides: list[Token] = []
    opened = None
    for at, token in enumerate(tokens):
        kept.append(token)
        if token.text == "(":
            opened = len(kept) - 1
        elif token.text == ")" and opened is not None:
            if (
                at + 1 < len(tokens)
                and tokens[at + 1].text not in _STOPS
                and _JOINS.isdisjoint(tokens[at + 1].tags)
            ):
                aside = kept[opened:]
                if all(_VERBAL.isdisjoint(word.tags) for word in aside) and len(aside) < 6:
                    kept[opened:] = aside[1:-1]
                else:
                    asides += aside
                    del kept[opened:]
            opened = None
    return kept + asides


def segments(tokens: list[Token]) -> list[Segment]:
    if "(" in [token.text for token in tokens]:
        tokens = _with_asides_last(tokens)
    found: list[Segment] = []
    opener, start = "", 0

    def cut(end: int) -> None:
        part = tokens[start:end]
        found.append(Segment(opener, part, NO_TAGS.union(*[token.tags for token in part])))

    for at, token in enumerate(tokens):
        tags = token.tags
        if (stop := _STOPS.get(token.text)) or not _JOINS.isdisjoint(tags):
            if at > start:
                cut(at)
            if at > start or not stop:
                opener = stop or min(_JOINS & tags)
            start = at + 1
        elif "ending" in tags or at - start >= _SEGMENT_TOKENS:
            cut(at + 1)
            opener, start = ";", at + 1
    if start < len(tokens):
        cut(len(tokens))
    return found


def predicates(segment: Segment, language: Language) -> Iterator[Predicate]:
    tokens = segment.tokens
    if ANNOUNCING.isdisjoint(segment.tags) and not language.unspaced:
        return
    if language.verb_last and not UNSAID.isdisjoint(segment.tags - {"plan"}):
        return
    if language.verb_last and any(map(_hinders, tokens)):
        return
    for at, token in enumerate(tokens):
        tags = token.tags
        if not tags:
            continue
        if (not UNSAID.isdisjoint(tags) or _hinders(token) or ceases(token)) and not language.verb_last:
            return
        if language.unspaced:
            found = _unspaced(tokens, at)
        elif ANNOUNCING.isdisjoint(tags):
            continue
        else:
            found = _spaced(segment, at, language)
        if found:
            yield found


def _hinders(token: Token) -> bool:
    """As "unable" does. "Rejected" may be what a tool is for."""
    return "failure" in token.tags and not _is_verb(token)


def ceases(token: Token) -> bool:
    """As "no longer" does, which negates."""
    return "ceasing" in token.tags and " " in token.text and "implied" not in token.tags


def _self_contained(token: Token) -> Force | None:
    tags = token.tags
    if "deed" in tags:
        return Force.DEED
    if "happened" in tags:
        return Force.NEWS
    return Force.STATE if "done" in tags else Force.HINT if "tick" in tags else None


def _spaced(segment: Segment, at: int, language: Language) -> Predicate | None:
    tokens = segment.tokens
    token = tokens[at]
    if "managed" in token.tags:
        rest = [other for other in tokens[at + 1 :] if "adverb" not in other.tags]
        verb = next(filter(_is_verb, rest if language.verb_last else rest[:2]), rest[0] if rest else None)
        return Predicate(Force.DEED, verb) if verb and "negation" not in segment.tags else None
    if force := _self_contained(token):
        return Predicate(force, token)
    before = [other for other in tokens[:at] if "adverb" not in other.tags]
    following = tokens[at + 1] if at + 1 < len(tokens) else None
    if language.verb_last:
        # The auxiliary may stand anywhere, and an inflected participle before a noun is an adjective.
        place = next((place for place, other in enumerate(tokens) if _AUXILIARIES & other.tags), None)
        lead, subject = (None, before) if place is None else (tokens[place], tokens[:place])
        if lead and token.written[0].isupper() and at:
            return None
    else:
        lead, subject = (before[-1], before[:-1]) if before else (None, [])
    role = lead.tags & _AUXILIARIES if lead else NO_TAGS
    if following and "negation" in following.tags and not language.verb_last:
        return None  # "I made no changes"
    if "speaker" in role:
        return None if "base" in token.tags and token.text.endswith("e") else Predicate(Force.DEED, token)
    if lead and not role.isdisjoint({"perfect", "copula"}):
        if len(lead.text) == 1 and following and _is_noun(following):
            return None  # "Maria's updated address"
        is_relative = (
            bool(subject) and "relative" in subject[-1].tags and (len(subject) > 1 or bool(segment.opener))
        )
        return Predicate(
            Force.HINT if is_relative else Force.NEWS if "perfect" in role else Force.STATE, token
        )
    if lead and "marking" in lead.tags:
        return Predicate(Force.STATE, token, is_bare=True)
    return _headline(segment, at, before, following, language)


def _headline(
    segment: Segment, at: int, before: list[Token], following: Token | None, language: Language
) -> Predicate | None:
    """Tells "Order cancelled" from "the cancelled order", "they cancelled it" and "Reset your password"."""
    token = segment.tokens[at]
    before = [other for other in before if "tick" not in other.tags]
    # In "Logged Marta's gift", the s is no verb.
    has_auxiliary = any(
        not _AUXILIARIES.isdisjoint(one.tags) and (before or one.text != "s") for one in segment.tokens
    )
    if has_auxiliary and (before or not following or _is_noun(following)):
        if {"copula", "fresh"} <= segment.tags and not language.stemmed and _is_verb(token):
            return Predicate(Force.STATE, token)  # "Ya tienes la sala reservada"
        is_perfect = len(before) == 1 and before[0].text == "have" and not segment.opener
        return Predicate(Force.DEED, token) if is_perfect else None
    if not before:
        if (
            "base" in token.tags
            and following
            and "tick" not in following.tags
            and "fresh" not in segment.tags
        ):
            return Predicate(Force.HINT, token, is_bare=True) if segment.opener == "and" else None
        if "base" in token.tags and at and not following and "fresh" not in segment.tags:
            return None  # "Then run:"
        if segment.opener == "and" and following and _is_noun(following) and following.text.endswith("s"):
            return Predicate(Force.HINT, token)  # "the open and cancelled orders"
        return Predicate(Force.STATE, token, is_bare=True)
    if len(before) > 8 or ("common" in before[-1].tags and not language.verb_last):
        return None
    if following and not following.tags & {"preposition", "adverb", "tick", "implied", "filler", "fresh"}:
        return None
    return Predicate(Force.HINT if "definite" in before[0].tags else Force.STATE, token)


def _is_noun(token: Token) -> bool:
    return token.written.isalpha() and not is_name(token.written) and not token.tags & {"common", "adverb"}


def _is_verb(token: Token) -> bool:
    return any(tag.startswith(ACTION) or tag in ("light", "looking") for tag in token.tags)


def _unspaced(tokens: list[Token], at: int) -> Predicate | None:
    """With no inflection to go by, a particle marks the nearest verb: 已 the one after it, ました the one before."""
    token = tokens[at]
    tags = token.tags
    if "speaker" in tags or "perfect" in tags:
        force, near = Force.DEED if "speaker" in tags else Force.NEWS, tokens[at + 1 : at + 17]
    elif own := _self_contained(token) or ("past" in tags and Force.STATE):
        if "tick" in tags or "done" in tags or _is_verb(token):
            return Predicate(own, token)
        force, near = own, tokens[max(at - (2 if own == Force.STATE else 4), 0) : at][::-1]
    else:
        return None
    if verb := next((other for other in near if _is_verb(other) or "failure" in other.tags), None):
        return Predicate(force, verb)
    return Predicate(force if force == Force.DEED else Force.HINT, token) if force > Force.STATE else None
