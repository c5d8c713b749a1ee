"""The terms by which a run finds the earlier turns that bear on it: words, ids, and whole calls."""

import re
from collections.abc import Iterable
from typing import Any

from cleanstretch.model.events import Call
from cleanstretch.model.receipt import Receipt
from cleanstretch_detectors.calls.records import texts_in
from cleanstretch_detectors.values import canonical

ANY_CALL = ""
"""The term of every call that succeeded, which finds the latest use of each tool."""
SETBACK = "!"
"""The term of a call that did not succeed."""
UNINDEXED = " "
"""The term of a turn that has too many terms to index."""

_COMPOUND = re.compile(r"\w++(?:[-.@+]\w++)*+")
_WORD = re.compile(r"[^\W_]++")
_LIKE_AN_ID = re.compile(r"[\d@_.-]")
_PROSE_CHARACTERS = 64
_TERMS_PER_TEXT = 400
_ARGUMENTS = 12


def terms_of(turn: Receipt) -> dict[str, set[str]]:
    """A turn's terms by source: a speaker, or a tool together with its call's status."""
    by_source: dict[str, set[str]] = {}
    for message in turn.messages:
        by_source.setdefault(message.role, set()).update(_all_in(message.text))
    for step in turn.steps:
        terms = by_source.setdefault(
            f"{step.tool} {step.status} {step.draft}", {ANY_CALL if step.status == "ok" else SETBACK}
        )
        terms.update(_all_in(" ".join(texts_in([step.arguments, step.result]))))
        if step.effect != "read":
            terms.update(_near_copies(step.arguments))
    return by_source


def near_terms(writes: list[Call], reads: list[Call]) -> set[str]:
    """Terms that find earlier writes like these, and the records that they name and the run has not itself read."""
    copies = {term for call in writes for term in _near_copies(call.arguments)}
    return {SETBACK} | copies | (_argument_words(writes) - _argument_words(reads) if writes else set())


def wide_terms(calls: list[Call], replies: Iterable[str]) -> set[str]:
    """More terms: each tool's latest calls, the parts of ids, the figures in replies, and turns that are not
    indexed.
    """
    words = _argument_words(calls)
    for text in replies:
        words.update(_telling(_COMPOUND.findall(text.lower()), prose=True))
    copies = {term for call in calls for term in _near_copies(call.arguments)}
    return {ANY_CALL, SETBACK, UNINDEXED, *copies, *words, *_WORD.findall(" ".join(words))}


def _argument_words(calls: list[Call]) -> set[str]:
    return {
        word
        for text in texts_in([call.arguments for call in calls])
        for word in _telling(_COMPOUND.findall(text.lower()), prose=len(text) > _PROSE_CHARACTERS)
    }


def _all_in(text: str) -> set[str]:
    text = text.lower()
    terms = set(_COMPOUND.findall(text))
    terms.update(_WORD.findall(" ".join([term for term in terms if not term.isalnum()])))
    return terms if len(terms) <= _TERMS_PER_TEXT else {UNINDEXED}


def _telling(words: list[str], *, prose: bool) -> Iterable[str]:
    return filter(_LIKE_AN_ID.search, words) if prose else words


def _near_copies(arguments: Any) -> list[str]:
    """Two calls share one of these if they differ in at most one argument, such as an idempotency key."""
    named = arguments if type(arguments) is dict else {"": arguments}
    parts = [hash((name, canonical(value))) for name, value in named.items()]
    whole = sum(parts)
    return [f"={whole - part}" for part in (0, *parts[:_ARGUMENTS])]
