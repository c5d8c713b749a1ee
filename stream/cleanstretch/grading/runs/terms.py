"""The terms by which a run finds the earlier turns that bear on it: words, ids, and whole calls."""

import re
from collections.abc import Iterable
from typing import Any

from cleanstretch.model.events import Call
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.values import canonical

ANY_CALL = ""
"""Every call has it, so it finds the latest use of each tool."""
UNINDEXED = " "
"""Of a turn with too many terms to file."""

_COMPOUND = re.compile(r"\w++(?:[-.@+]\w++)*+")
_WORD = re.compile(r"[^\W_]++")
_LIKE_AN_ID = re.compile(r"[\d@_.-]")
_PROSE_CHARACTERS = 64
_TERMS_PER_TEXT = 400
_ARGUMENTS = 12


def terms_of(turn: Receipt) -> list[tuple[str, str]]:
    """Each with its source: a speaker, or a tool with how its call ended."""
    by_source: dict[str, set[str]] = {}
    for message in turn.messages:
        by_source.setdefault(message.role, set()).update(_all_in(message.text))
    for step in turn.steps:
        terms = by_source.setdefault(f"{step.tool} {step.status} {step.draft}", {ANY_CALL})
        terms.update(_all_in(" ".join(texts_in([step.arguments, step.result]))))
        if step.effect != "read":
            terms.update(_near_copies(step.arguments))
    return [(term, source) for source, terms in by_source.items() for term in terms]


def argument_terms(calls: Iterable[Call]) -> set[str]:
    """What finds the records that these calls name, and earlier calls like them."""
    terms = {ANY_CALL}
    for call in calls:
        terms.update(_near_copies(call.arguments))
        for text in texts_in([call.arguments]):
            terms.update(_telling(_COMPOUND.findall(text.lower()), prose=len(text) > _PROSE_CHARACTERS))
    return terms


def wider_terms(terms: set[str], replies: Iterable[str]) -> set[str]:
    """Also the parts of ids, the ids and figures in replies, and the turns that could not be filed."""
    wider = terms | {UNINDEXED}
    for text in replies:
        wider.update(_telling(_COMPOUND.findall(text.lower()), prose=True))
    return wider.union(_WORD.findall(" ".join(term for term in wider if not term.startswith("="))))


def _all_in(text: str) -> set[str]:
    text = text.lower()
    terms = {*_COMPOUND.findall(text), *_WORD.findall(text)}
    return terms if len(terms) <= _TERMS_PER_TEXT else {UNINDEXED}


def _telling(words: list[str], *, prose: bool) -> Iterable[str]:
    return filter(_LIKE_AN_ID.search, words) if prose else words


def _near_copies(arguments: Any) -> list[str]:
    """Two calls share one of these if they differ in at most one argument, such as an idempotency key."""
    named = arguments if type(arguments) is dict else {"": arguments}
    parts = [hash((name, canonical(value))) for name, value in named.items()]
    whole = sum(parts)
    return [f"={whole - part}" for part in (0, *parts[:_ARGUMENTS])]
